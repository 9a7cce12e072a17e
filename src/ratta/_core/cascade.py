"""A whole archive from few passes of the full model.

Every image has cheap features. A Gaussian process learns, from the images that the full model has seen,
to turn those into the model's own vectors. Round by round, the model then sees the images whose answer is
least sure, until it stops changing them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ratta._core.arrays import Array, unit

FEWEST_IMAGES = 200
"""Images: with fewer, so many need the full model that the first stage costs more than it saves."""
_DECAY = 0.3
"""Of the kernel, for each unit of cosine. It is nearly linear, which extrapolates best from few images."""
_NOISE = 0.02
"""A variance, beside the kernel's 1: what the cheap features cannot tell of a vector."""
_FIRST_SHARE = 0.05
"""Of the images: chosen for their variety, before there is any answer to be unsure of."""
_FEWEST_FIRST = 32
"""Images."""
_ROUND_SHARE = 0.025
"""Of the images: seen between two fits."""
_SMALLEST_ROUND = 16
"""Images."""
_ROUNDS_JUDGED = 2
"""Rounds: one alone may be quiet by chance."""
_LEAST_REGRET = 0.08
"""Probability an image. Below this, the least sure estimates are about as good as the model's own answers."""
_LEAST_PROBABILITY = 1e-30


class Settled(NamedTuple):
    vectors: Array
    """[images, dim]: unit vectors."""
    estimated: Array
    """[images]: whether the full model was never asked."""


def joined_features(parts: Array, weights: Array) -> Array:
    """[images, parts, width] to unit vectors [images, features], in which each part counts by its weight."""
    directions = unit(parts - parts.mean(0)) * np.sqrt(weights)[:, None]
    return unit(directions.reshape(len(parts), -1)).astype(np.float32)


def settle(
    features: Array, encode: Callable[[Array], Array], answer: Callable[[Array], Array], most_share: float = 1
) -> Settled:
    """`features` [images, features] are unit vectors, and the model sees at most `most_share` of the images.

    `encode` gives the model's vectors for some rows, with NaN for an image that it could not read.
    `answer` turns vectors [images, dim] into probabilities [images, outputs].
    """
    images = len(features)
    kernel = np.exp(_DECAY * (features @ features.T - 1))
    first = _most_varied(kernel, min(images, max(_FEWEST_FIRST, int(_FIRST_SHARE * images))))
    found = encode(first)
    vectors = np.full((images, found.shape[1]), np.nan, np.float32)
    vectors[first] = found
    estimated = np.ones(images, bool)
    estimated[first] = False
    regrets: list[float] = []
    while estimated.any():
        rest = np.flatnonzero(estimated)
        seen = np.flatnonzero(~estimated & np.isfinite(vectors[:, 0]))
        if not len(seen):
            vectors[rest] = encode(rest)
            return Settled(vectors, np.zeros(images, bool))
        vectors[rest], variances = _estimates(kernel, seen, vectors[seen], rest)
        room = int(most_share * images) - (images - len(rest))
        if room <= 0 or _is_quiet(regrets):
            break
        guesses = answer(vectors[rest])
        count = min(room, max(_SMALLEST_ROUND, int(_ROUND_SHARE * images)))
        unsure = np.argsort(_margins(guesses) / np.sqrt(variances), kind="stable")[:count]
        rows = rest[unsure]
        vectors[rows] = encode(rows)
        estimated[rows] = False
        regrets.append(_regret(answer(np.nan_to_num(vectors[rows])), guesses[unsure].argmax(1)))
    return Settled(vectors, estimated)


def _most_varied(kernel: Array, count: int) -> Array:
    """[count] rows, each the one that those before it say least about: a pivoted Cholesky factor."""
    variances = kernel.diagonal().copy()
    factor = np.zeros((count, len(kernel)), kernel.dtype)
    rows = np.zeros(count, np.int64)
    for step in range(count):
        row = rows[step] = variances.argmax()
        factor[step] = (kernel[row] - factor[:step, row] @ factor[:step]) / np.sqrt(variances[row] + _NOISE)
        variances -= factor[step] ** 2
        variances[row] = -np.inf
    return rows


def _estimates(kernel: Array, seen: Array, vectors: Array, rest: Array) -> tuple[Array, Array]:
    """Unit vectors [rest, dim] and their variances [rest], from the `vectors` of the rows `seen`."""
    centre = vectors.mean(0)
    root = np.linalg.cholesky(kernel[np.ix_(seen, seen)] + _NOISE * np.eye(len(seen), dtype=kernel.dtype))
    explained = solve_triangular(root, kernel[np.ix_(seen, rest)], lower=True, check_finite=False)
    weights = solve_triangular(root, vectors - centre, lower=True, check_finite=False)
    unexplained = kernel.diagonal()[rest] - np.einsum("sr,sr->r", explained, explained)
    return unit(centre + explained.T @ weights), unexplained.clip(min=0) + _NOISE


def _margins(probabilities: Array) -> Array:
    """[images]: the log-odds of the best output against the next."""
    padded = np.pad(probabilities, [(0, 0), (1, 0)])  # A lone output has no rival.
    second, first = np.log(np.partition(padded, -2)[:, -2:].clip(min=_LEAST_PROBABILITY)).T
    return first - second


def _regret(probabilities: Array, guessed: Array) -> float:
    """Return the accuracy that the outputs `guessed` [images] would have lost, as the model sees it."""
    return float((probabilities.max(1) - probabilities[np.arange(len(guessed)), guessed]).mean())


def _is_quiet(regrets: list[float]) -> bool:
    return len(regrets) >= _ROUNDS_JUDGED and bool(np.mean(regrets[-_ROUNDS_JUDGED:]) < _LEAST_REGRET)
