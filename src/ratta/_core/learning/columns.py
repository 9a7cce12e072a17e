"""Features from the named columns that an index holds beside the embedding.

The embedding was trained to match captions, and drops what captions never mention. The tower's middle layers
still have it. Each column gives one or more *blocks* of features, which the labels then weigh.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import DETAIL, LAYERS, Array, Columns, blocks, unit
from ratta._core.learning import recipe
from ratta._core.learning.space import Space, learn_space
from ratta._core.reduction import (
    FEWEST_IMAGES,
    LAYER_BLOCKS,
    Reduction,
    layers_in,
    leading_axes,
    standardising,
)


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
            parts = layers_in(columns[LAYERS][block]) if self.layers else []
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

        names = [f"layer{number}" for number in range(LAYER_BLOCKS)] if "layer0.axes" in arrays else []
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
    if len(prior) < FEWEST_IMAGES:
        return ColumnSpace()
    layers = []
    for values in layers_in(anchors[LAYERS]) if LAYERS in anchors else ():
        reduction = leading_axes(values)
        layers.append(Layer(reduction, learn_space(unit(reduction(values)), prior, agreement, smoothing)))
    return ColumnSpace(tuple(layers), standardising(anchors[DETAIL]) if DETAIL in anchors else None)


def _named(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
