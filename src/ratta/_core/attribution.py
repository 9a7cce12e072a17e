"""From the answers for many windows of an image to what each cell of a grid adds to the answer."""

import numpy as np

from ratta._core.arrays import TINY, Array

# How far, in shares of a side, a cell's effect is taken to resemble its neighbours'.
_SMOOTHNESS = 0.12
_RIDGE = 0.05
_LEAST_PROBABILITY = 1e-30


def log_odds(probabilities: Array, wanted: Array, several: bool) -> Array:
    """Return the log-odds [images] of the `wanted` outputs. With `several`, each has a chance of its own."""
    chances = probabilities.astype(np.float64)
    if several:
        chosen = chances[:, wanted].clip(_LEAST_PROBABILITY, 1 - np.finfo(np.float32).eps)
        return (np.log(chosen) - np.log1p(-chosen)).sum(1)
    inside = chances[:, wanted].sum(1)
    outside = np.delete(chances, wanted, 1).sum(1)
    return np.log(inside + _LEAST_PROBABILITY) - np.log(outside + _LEAST_PROBABILITY)


def cell_effects(overlaps: Array, scores: Array) -> Array:
    """Return the smooth map [side, side] whose mean over each window best explains the window's score.

    `overlaps` [windows, side × side] is the share of each cell in each window. This is the posterior mean
    of a Gaussian process, with a free constant.
    """
    side = round(overlaps.shape[1] ** 0.5)
    places = (np.arange(side) + 0.5) / side
    along = np.exp(-0.5 * ((places[:, None] - places) / _SMOOTHNESS) ** 2)
    prior = np.kron(along, along)
    means = overlaps / overlaps.sum(1, keepdims=True)
    means = means - means.mean(0)
    kernel = means @ prior @ means.T
    kernel += (_RIDGE * np.trace(kernel) / len(kernel) + TINY) * np.eye(len(kernel))
    return (prior @ means.T @ np.linalg.solve(kernel, scores - scores.mean())).reshape(side, side)


def as_heat(values: Array) -> Array:
    """Scale a map so that its median and less are 0, and its peak is 1. A flat map stays 0."""
    excess = (values - np.median(values)).clip(min=0)
    return (excess / max(float(excess.max()), TINY**0.5)).astype(np.float32)
