"""Small functions on NumPy arrays that the rest of the core shares."""

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

import numpy as np

Array = np.ndarray
Columns = Mapping[str, Array]
"""The features that an index holds beside the embedding, by name. Each is [images, width]."""
NO_COLUMNS: Columns = MappingProxyType({})
LAYERS = "layers"
"""The column of the means and deviations of the tokens of the tower's middle layers."""
DETAIL = "detail"
"""The column of the distances of an image's oddest patches from the archive's usual ones."""

UNLABELLED = -1
"""In an array of classes, an image that no person has labelled."""
TINY = 1e-12
"""Any unit: the least divisor, so that an empty sum gives 0 and not NaN."""
_ROWS_AT_ONCE = 1024
"""Images: bounds the memory of a product with every class."""
_SCORES_AT_ONCE = 2**24
"""Cosines: bounds the memory of a search, at 64 MB."""
_FEW_NEIGHBOURS = 16
"""Images: up to this many, repeated maxima are quicker than a partial sort."""


class Found(NamedTuple):
    scores: Array
    """[queries, neighbours], best first."""
    rows: Array
    """[queries, neighbours]."""


class Searchable(Protocol):
    """Unit vectors, known by their row, which need not all be in memory."""

    def nearest(self, queries: Array, count: int) -> Found: ...

    def embeddings(self, rows: Array) -> Array: ...


class InMemory(NamedTuple):
    images: Array
    """[images, dim]."""

    def nearest(self, queries: Array, count: int) -> Found:
        return nearest(queries, self.images, count)

    def embeddings(self, rows: Array) -> Array:
        return self.images[rows]


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=TINY)


def best(scores: Array, count: int) -> Array:
    """The positions of the highest scores on the last axis. Ties go to the earlier one."""
    return np.argsort(-scores, axis=-1, kind="stable")[..., :count]


def blocks(count: int, size: int = _ROWS_AT_ONCE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def nearest(queries: Array, images: Array, count: int) -> Found:
    """For each of [queries, dim], the `count` of [images, dim] with the largest product, or all of them."""
    shape = (len(queries), min(count, len(images)))
    found = Found(np.empty(shape, queries.dtype), np.empty(shape, np.int64))
    for block in blocks(len(queries), max(1, _SCORES_AT_ONCE // max(1, len(images)))):
        found.scores[block], found.rows[block] = _take_highest(queries[block] @ images.T, shape[1])
    return found


def nearest_in_blocks(queries: Array, image_blocks: Iterable[Array], count: int) -> Found:
    """Search as `nearest` does, among images that come a block at a time."""
    found = Found(np.empty((len(queries), 0), queries.dtype), np.empty((len(queries), 0), np.int64))
    start = 0
    for images in image_blocks:
        more = nearest(queries, images, count)
        scores = np.hstack([found.scores, more.scores])
        rows = np.hstack([found.rows, more.rows + start])
        kept = best(scores, count)
        found = Found(np.take_along_axis(scores, kept, 1), np.take_along_axis(rows, kept, 1))
        start += len(images)
    return found


def _take_highest(scores: Array, count: int) -> Found:
    """`scores` [queries, images] is used up."""
    if count > _FEW_NEIGHBOURS:
        rows = np.argpartition(-scores, count - 1)[:, :count]
        rows = np.take_along_axis(rows, best(np.take_along_axis(scores, rows, 1), count), 1)
        return Found(np.take_along_axis(scores, rows, 1), rows)
    queries = np.arange(len(scores))
    found = Found(np.empty((len(scores), count), scores.dtype), np.empty((len(scores), count), np.int64))
    for rank in range(count):
        rows = found.rows[:, rank] = scores.argmax(1)
        found.scores[:, rank] = scores[queries, rows]
        scores[queries, rows] = -np.inf
    return found
