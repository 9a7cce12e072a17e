"""An index as the methods see it: one fixed version, searched exactly.

It gives arrays. Only a search that is large, or on a GPU, loads torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ratta._base.samples import Sample, group_key
from ratta._core.arrays import Array, Found, nearest, unit
from ratta._encoders.devices.hardware import CPU

if TYPE_CHECKING:
    from torch import Tensor

    from ratta._core.search import Neighbours

SAME_IMAGE = 0.998
"""A cosine. An input that came as pixels has no id, and a stored image this near is taken to be itself."""
SAME_AS_IMPORTED = 0.99
"""A cosine. Another tool's vector has no file's id, and differs by that tool's resizing and precision."""
_OWN_OF_A_WHOLE_FILE = 2
"""Rows: one by its id, and one by its vector."""
_DEEPENING = 32
"""A factor. Each search of a streamed pile is a pass over all of it, so there should be few."""
BLOCK = 8192


def search_depths(count: int, size: int) -> Iterator[int]:
    """How many of `size` rows to fetch, try after try, until `count` of them are not a query's own."""
    depth = count + _OWN_OF_A_WHOLE_FILE
    while depth < size:
        yield depth
        depth *= _DEEPENING
    yield size


class Pile(ABC):
    """Unit vectors of unlabelled images, known by their row.

    An image's own rows are itself and every other frame, tile or box of its file.
    """

    dimension: int
    device = CPU
    version: str | None = None
    """Changes whenever the content does. Work on a pile that has one is cached."""
    searchable = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def vectors(self, rows: Array) -> Array:
        """[...] to [..., dim]."""

    @abstractmethod
    def samples(self, rows: Iterable[int]) -> list[Sample]: ...

    @abstractmethod
    def blocks(self) -> Iterable["Tensor"]:
        """Every vector, in the order of the rows, for `search`."""

    @abstractmethod
    def captions(self) -> Iterable[str | None]:
        """Every caption, in the order of the rows."""

    @abstractmethod
    def rows_in(self, groups: Iterable[str]) -> Array:
        """In rising order, among the rows that are held."""

    @abstractmethod
    def stored_vector(self, image_id: str) -> Array | None: ...

    @abstractmethod
    def at_hand(self) -> "MemoryPile":
        """The part that is in memory."""

    def hold(self, cited: Array, shown: Array) -> None:  # noqa: B027
        """A method may cite some rows, and mostly shows a few. A pile in memory holds them already."""

    def nearest(self, queries: Array, count: int) -> Found:
        """The `count` nearest images to each of `queries` [queries, dim], or all if there are fewer."""
        import torch

        scores, rows = self.search(torch.tensor(queries), count)
        return Found(scores.numpy(), rows.numpy())

    def search(self, queries: "Tensor", count: int) -> "Neighbours":
        """`nearest` in torch, a block at a time, on the pile's device."""
        from ratta._core.search import nearest_in_blocks

        return nearest_in_blocks(queries.to(self.device), self.blocks(), min(count, len(self)))

    def embeddings(self, rows: Array) -> Array:
        return self.vectors(rows)

    def own_rows(self, image_id: str | None, vector: Array) -> Array:
        """Among the rows that are held."""
        return self.rows_in(map(group_key, self.at_hand().known_as(image_id, vector)))

    def others(self, rows: Array, image_id: str | None, vector: Array) -> Array:
        """Which of a few `rows`, held or not, are not that image's own."""
        return ~np.isin(rows, self.own_rows(image_id, vector))

    def subset(self, rows: Array) -> "MemoryPile":
        return MemoryPile(self.vectors(rows), self.samples(rows.tolist()))


class MemoryPile(Pile):
    def __init__(
        self,
        vectors: Array,
        samples: Sequence[Sample] | None = None,
        version: str | None = None,
        device: str = CPU,
    ) -> None:
        """With no `samples`, a row's number is its id."""
        self._vectors = unit(np.asarray(vectors, np.float32))
        self._samples = samples or [Sample(str(row), str(row)) for row in range(len(vectors))]
        self.dimension = vectors.shape[1]
        self.version = version
        self.device = device

    def __len__(self) -> int:
        return len(self._vectors)

    def vectors(self, rows: Array) -> Array:
        return self._vectors[rows]

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        return [self._samples[row] for row in rows]

    def blocks(self) -> Iterable["Tensor"]:
        return self._on_device.split(BLOCK)

    def nearest(self, queries: Array, count: int) -> Found:
        if self.device == CPU and len(self) <= BLOCK:
            return nearest(queries, self._vectors, count)
        return super().nearest(queries, count)

    def captions(self) -> Iterable[str | None]:
        return (sample.caption for sample in self._samples)

    def rows_in(self, groups: Iterable[str]) -> Array:
        return _rows_in(groups, self._rows_by_group)

    def known_as(self, image_id: str | None, vector: Array) -> set[str]:
        """An image's id, if it has one, and that of the row which has its vector."""
        ids = set() if image_id is None else {image_id}
        row = self.row_by_vector(image_id, vector)
        return ids if row is None else ids | {self._samples[row].id}

    def row_by_vector(self, image_id: str | None, vector: Array) -> int | None:
        """Where an image is itself, though no id can tell: it came as pixels, or the row as a vector."""
        if not len(self) or (image_id is not None and not self.has_imports):
            return None
        cosines = self._vectors @ vector
        bars = np.where(self._imported, SAME_AS_IMPORTED, SAME_IMAGE if image_id is None else np.inf)
        same = cosines > bars
        return int(np.where(same, cosines, -1).argmax()) if same.any() else None

    def stored_vector(self, image_id: str) -> Array | None:
        row = self._rows_by_id.get(image_id)
        return None if row is None else self._vectors[row]

    def at_hand(self) -> "MemoryPile":
        return self

    @cached_property
    def has_imports(self) -> bool:
        return bool(self._imported.any())

    @property
    def has_parts(self) -> bool:
        return len(self._rows_by_group) < len(self)

    @cached_property
    def _imported(self) -> Array:
        return np.array([sample.imported for sample in self._samples], bool)

    @cached_property
    def _on_device(self) -> "Tensor":
        import torch

        return torch.from_numpy(self._vectors).to(self.device)

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return {sample.id: row for row, sample in enumerate(self._samples)}

    @cached_property
    def _rows_by_group(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        _enter(enumerate(self._samples), groups)
        return groups


class Excerpt(Pile):
    """The part of a large pile that methods cite. An image is recognised as itself only among those."""

    searchable = False

    def __init__(self, size: int, cited: Mapping[int, Sample], shown: Array, shown_vectors: Array) -> None:
        """`shown` are the rows, sorted, of those that have a vector."""
        self.dimension = shown_vectors.shape[1]
        self._size = size
        self._cited: dict[int, Sample] = {}
        self._rows_by_group: dict[str, list[int]] = {}
        self._cite(cited)
        self._show(shown, shown_vectors)

    def __len__(self) -> int:
        return self._size

    def vectors(self, rows: Array) -> Array:
        return self._shown.vectors(np.searchsorted(self._shown_rows, rows))

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        return [self._cited[row] for row in rows]

    def blocks(self) -> Iterable["Tensor"]:
        raise TypeError("an excerpt cannot be searched")

    def captions(self) -> Iterable[str | None]:
        raise TypeError("an excerpt cannot be searched")

    def rows_in(self, groups: Iterable[str]) -> Array:
        return _rows_in(groups, self._rows_by_group)

    def stored_vector(self, image_id: str) -> Array | None:
        return self._shown.stored_vector(image_id)

    def at_hand(self) -> MemoryPile:
        return self._shown

    def _cite(self, samples: Mapping[int, Sample]) -> None:
        _enter(((row, each) for row, each in samples.items() if row not in self._cited), self._rows_by_group)
        self._cited |= samples

    def _show(self, rows: Array, vectors: Array) -> None:
        self._shown = MemoryPile(vectors, self.samples(rows.tolist()))
        self._shown_rows = rows


def _enter(samples: Iterable[tuple[int, Sample]], rows_by_group: dict[str, list[int]]) -> None:
    for row, sample in samples:
        rows_by_group.setdefault(group_key(sample.id), []).append(row)


def _rows_in(groups: Iterable[str], rows_by_group: Mapping[str, list[int]]) -> Array:
    rows = {row for group in groups for row in rows_by_group.get(group, ())}
    return np.array(sorted(rows), np.int64)
