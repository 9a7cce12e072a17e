"""The wide columns of an index, reduced to a few standardised values."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ratta._core.arrays import TINY, Array, unit

LAYER_BLOCKS = 3
"""Parts of the column `layers`, one for each layer. The best layer differs between archives."""
LAYER_AXES = 128
"""Principal axes kept of each layer: twice as many gained nothing."""
FEWEST_IMAGES = 16
"""Images: fewer have no axes to find."""
_MOST_FOR_AXES = 1024
"""Images: enough to find the leading axes of a layer."""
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


def layers_in(column: Array) -> list[Array]:
    """Split the column `layers` [images, width] into the values of each layer."""
    return np.array_split(column, LAYER_BLOCKS, axis=1)


def standardising(values: Array) -> Reduction:
    """Keep every axis of [images, width], at a scale that gives a typical row a length of 1."""
    values = values.astype(np.float32)
    return Reduction(values.mean(0), np.diag(1 / (_spread(values) * values.shape[1] ** 0.5)))


def leading_axes(values: Array) -> Reduction:
    """Find the principal axes of the standardised values, through the smaller matrix of image pairs."""
    values = values.astype(np.float32)
    centre = values.mean(0)
    spread = _spread(values)
    sample = (values[:: 1 + (len(values) - 1) // _MOST_FOR_AXES] - centre) / spread
    count = min(LAYER_AXES, len(sample) - 1, values.shape[1])
    _, loadings = eigh(sample @ sample.T, subset_by_index=(len(sample) - count, len(sample) - 1))
    return Reduction(centre, np.ascontiguousarray(unit(loadings.T @ sample).T / spread[:, None]))


def _spread(values: Array) -> Array:
    spread = values.std(0)
    return spread.clip(min=max(_LEAST_SPREAD * float(spread.mean()), TINY**0.5))
