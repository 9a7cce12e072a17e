"""From the answers for many windows of an image to what each cell of a grid adds to the answer."""

import numpy as np

from ratta._core.arrays import TINY, Array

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
    """Share each window's score, less the mean, among its cells, as in RISE (Petsiuk et al., 2018).

    `overlaps` [windows, side × side] is the share of each cell in each window. A regression on them would
    be sharper, but it puts false peaks at the edges, which few windows reach.
    """
    side = round(overlaps.shape[1] ** 0.5)
    return ((scores - scores.mean()) @ (overlaps / overlaps.sum(1, keepdims=True))).reshape(side, side)


def as_heat(values: Array) -> Array:
    """Scale a map so that its median and less are 0, and its peak is 1. A flat map stays 0."""
    excess = (values - np.median(values)).clip(min=0)
    return (excess / max(float(excess.max()), TINY**0.5)).astype(np.float32)
