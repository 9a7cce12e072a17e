"""Features from the named columns that an index holds beside the embedding.

The embedding was trained to match captions, and drops what captions never mention. The tower's middle layers
still have it. Each column gives one or more *blocks* of features, which the labels then weigh.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ratta._core.arrays import DETAIL, LAYERS, TINY, Array, Columns, blocks, unit
from ratta._core.learning import recipe
from ratta._core.learning.space import Space, learn_space

_MOST_FOR_AXES = 1024
"""Anchors: enough to find the leading axes of a layer."""
_LEAST_SPREAD = 1e-3
"""Of the mean spread: a value that hardly varies is not blown up."""


class Reduction(NamedTuple):
    """A linear map that standardises some values, and may keep only their leading axes."""

    centre: Array
    """[width]."""
    axes: Array
    """[width, reduced]."""

    def __call__(self, values: Array) -> Array:
        return (values.astype(np.float32) - self.centre) @ self.axes


class Layer(NamedTuple):
    reduction: Reduction
    space: Space

    def features(self, values: Array) -> Array:
        """[images, 2 × reduced]: the own and the smoothed ones, as one unit vector."""
        reduced = unit(self.reduction(values))
        return np.hstack(self.space.features(reduced, self.space.locate(reduced))) * np.float32(0.5**0.5)


@dataclass(frozen=True)
class ColumnSpace:
    layers: tuple[Layer, ...] = ()
    """One for each equal part of the column `layers`."""
    detail: Reduction | None = None
    """The few distances of the column `detail` are used as they are, since their size is what tells."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*[LAYERS] * bool(self.layers), *[DETAIL] * (self.detail is not None))

    @property
    def widths(self) -> list[int]:
        """The number of features in each block."""
        of_layers = [2 * layer.reduction.axes.shape[1] for layer in self.layers]
        return of_layers + ([] if self.detail is None else [self.detail.axes.shape[1]])

    @property
    def first_shares(self) -> Array:
        """[1 + blocks]: the shares of the kernel that the embedding and each block have before any label."""
        equal = np.full(1 + len(self.layers), 1 / (1 + len(self.layers)))
        if self.detail is None:
            return equal
        return np.append((1 - recipe.DETAIL_SHARE) * equal, recipe.DETAIL_SHARE)

    def group_means(self, classes: int) -> Array:
        """[classes, features]: the mean features of the anchors with each answer of the prior."""
        means = np.hstack([np.empty((classes, 0)), *(0.5**0.5 * each.space.groups for each in self.layers)])
        return np.pad(means, [(0, 0), (0, sum(self.widths) - means.shape[1])]).astype(np.float32)

    def features(self, columns: Columns, images: int) -> Array:
        """[images, features]: the blocks side by side."""
        features = np.empty((images, sum(self.widths)), np.float32)
        for block in blocks(images if self.names else 0):
            parts = np.array_split(columns[LAYERS][block], len(self.layers), axis=1) if self.layers else []
            found = [layer.features(part) for layer, part in zip(self.layers, parts, strict=True)]
            found += [] if self.detail is None else [self.detail(columns[DETAIL][block])]
            features[block] = np.hstack(found)
        return features

    def to_arrays(self) -> dict[str, Array]:
        arrays = {} if self.detail is None else _named(DETAIL, self.detail._asdict())
        for number, (reduction, space) in enumerate(self.layers):
            arrays |= _named(f"layer{number}", reduction._asdict()) | space.to_arrays(f"layer{number}.space")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "ColumnSpace":
        def reduction(name: str) -> Reduction:
            return Reduction(*(arrays[f"{name}.{field}"] for field in Reduction._fields))

        names = [f"layer{number}" for number in range(recipe.LAYER_BLOCKS)] if "layer0.axes" in arrays else []
        layers = tuple(Layer(reduction(name), Space.from_arrays(arrays, f"{name}.space")) for name in names)
        return cls(layers, reduction(DETAIL) if f"{DETAIL}.axes" in arrays else None)


@dataclass(frozen=True)
class FeatureSpace(Space):
    """The space of the embedding, with those of the other columns."""

    columns: ColumnSpace = ColumnSpace()

    @property
    def without_columns(self) -> "FeatureSpace":
        return replace(self, columns=ColumnSpace())


def learn_columns(anchors: Columns, prior: Array, agreement: Array, smoothing: float) -> ColumnSpace:
    """Learn from the anchors' columns, and from the prior [anchors, classes]. A few anchors teach nothing."""
    if len(prior) < recipe.FEWEST_FOR_COLUMNS:
        return ColumnSpace()
    layers = []
    for values in np.array_split(anchors[LAYERS], recipe.LAYER_BLOCKS, axis=1) if LAYERS in anchors else ():
        reduction = _leading_axes(values.astype(np.float32))
        layers.append(Layer(reduction, learn_space(unit(reduction(values)), prior, agreement, smoothing)))
    detail = None
    if DETAIL in anchors:
        values = anchors[DETAIL].astype(np.float32)
        detail = Reduction(values.mean(0), np.diag(1 / (_spread(values) * values.shape[1] ** 0.5)))
    return ColumnSpace(tuple(layers), detail)


def _leading_axes(values: Array) -> Reduction:
    """Find the principal axes of the standardised values, through the smaller matrix of image pairs."""
    centre = values.mean(0)
    spread = _spread(values)
    sample = (values[:: 1 + (len(values) - 1) // _MOST_FOR_AXES] - centre) / spread
    count = min(recipe.LAYER_AXES, len(sample) - 1, values.shape[1])
    _, loadings = eigh(sample @ sample.T, subset_by_index=(len(sample) - count, len(sample) - 1))
    return Reduction(centre, np.ascontiguousarray(unit(loadings.T @ sample).T / spread[:, None]))


def _spread(values: Array) -> Array:
    spread = values.std(0)
    return spread.clip(min=max(_LEAST_SPREAD * float(spread.mean()), TINY**0.5))


def _named(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
