"""What a random audit says of the images that it was drawn from.

An audit is a uniform draw without replacement from a population of images. An image that was drawn but
not answered may have been skipped because it was hard, so each bound assumes the worst of it.

A draw that is `spread` over files gives every image the same chance too, but takes a file's parts in turn.
It may gain nothing from being without replacement, so its bounds are those of a draw with replacement.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.codes import Codebook

_TAIL = 0.025
"""Probability: of missing on each side, for a 95% interval."""
_EXACT = 1.0
"""Weight: of the observed outcome in its own tail. Coverage is then never under 95%."""
_NEARLY_EXACT = 0.75
"""Weight: the same, halfway to mid-p. The slack of two exact bounds adds up to more than the model saves."""
_REACH = 3.5
"""Roots of the number drawn: outcomes further from the mean have a chance under 1e-10 (Hoeffding)."""
_UNKNOWN_ACCURACY = 0.5
_COPIES = 100
"""Of each image: to draw from so many is as good as to draw with replacement."""


class Interval(NamedTuple):
    """An estimate with its 95% bounds."""

    estimate: float
    low: float
    high: float


class Strata(NamedTuple):
    """Each class splits the population in two: the images that the model gives it, and the rest.

    Each field counts images, as [2, classes].
    """

    size: Array
    audited: Array
    unanswered: Array
    hits: Array
    """The audited images that are truly of the class."""


class _Draws(NamedTuple):
    """Draws without replacement from several groups of images. Each field is [groups]."""

    size: Array
    drawn: Array
    hits: Array


def accuracy_interval(
    population: int, audited: int, right: int, unanswered: int = 0, spread: bool = False
) -> Interval:
    """Return the share of the population that the model has right, with exact hypergeometric bounds.

    `audited` does not count the `unanswered`. With no audit, this is one half, between 0 and 1.
    """
    drawn = audited + unanswered
    if not 0 <= right <= audited <= drawn <= population:
        raise ValueError("an audit needs 0 <= right <= audited <= audited + unanswered <= population")
    if not drawn:
        return Interval(_UNKNOWN_ACCURACY, 0.0, 1.0)
    size = population * (_COPIES if spread else 1)
    worst = _Draws(np.array([size]), np.array([drawn]), np.array([right]))
    best = worst._replace(hits=worst.hits + unanswered)
    low = max(_fewest(worst, _EXACT).item() / size, right / population)
    high = min(_most(best, _EXACT).item() / size, (population - audited + right) / population)
    share = right / audited if audited else _UNKNOWN_ACCURACY
    return Interval(min(max(share, low), high), low, high)


def strata_of(population: Array, places: Array, labels: Array, book: Codebook) -> Strata:
    """Count the draws at `places` among the answers of a `population`. Their `labels` may be `UNLABELLED`."""
    answers, seen = population[places], labels != UNLABELLED
    agreed = book.tally_shared(answers[seen], labels[seen])
    return Strata(
        size=sizes_of(population, book),
        audited=sizes_of(answers[seen], book),
        unanswered=sizes_of(answers[~seen], book),
        hits=np.stack([agreed, book.tally(labels[seen]) - agreed]),
    )


def sizes_of(answers: Array, book: Codebook) -> Array:
    """Return [2, outputs]: how many of the answers have each output, and how many do not."""
    counts = book.tally(answers)
    return np.stack([counts, len(answers) - counts])


def count_bounds(strata: Strata, spread: bool = False) -> Array:
    """Return [3, classes]: how many images are truly of each class, with the low bounds and the high ones.

    The audit is a uniform draw within each stratum, so each has hypergeometric bounds, and the distances
    to them add in squares (the method of variance estimates recovery).
    """
    size, audited, unanswered, hits = strata
    drawn = audited + unanswered
    if (drawn > size).any():
        raise ValueError("the audit holds more of an answer than the population does")
    copies = _COPIES if spread else 1
    low = np.floor(_bound_on_sum(_Draws(size * copies, drawn, hits), _fewest) / copies)
    high = np.ceil(_bound_on_sum(_Draws(size * copies, drawn, hits + unanswered), _most) / copies)
    if spread:  # What the audit has seen is certain.
        low = np.maximum(low, hits.sum(0))
        high = np.minimum(high, (size - audited + hits).sum(0))
    estimate = _scaled_up(_Draws(size, audited, hits)).sum(0).clip(low, high)
    return np.stack([estimate, low, high])


def stratum_bounds(strata: Strata, spread: bool = False) -> Array:
    """Return [3, 2, classes]: the estimates, low bounds and high bounds of the hits in each stratum alone."""
    size, audited, unanswered, hits = strata
    copies = _COPIES if spread else 1
    worst = _Draws(*map(np.ravel, (size * copies, audited + unanswered, hits)))
    best = worst._replace(hits=(hits + unanswered).ravel())
    low = np.maximum(np.floor(_fewest(worst, _EXACT) / copies).reshape(size.shape), hits)
    high = np.minimum(np.ceil(_most(best, _EXACT) / copies).reshape(size.shape), size - audited + hits)
    return np.stack([_scaled_up(_Draws(size, audited, hits)).clip(low, high), low, high])


def audits_needed(population: int, audited: int, right: int, margin: float, spread: bool = False) -> int:
    """Return about how many more audits bring both bounds within `margin`, a share, of the estimate.

    Those to come are taken to be right as often as Laplace's rule of succession expects: half the time
    before any audit, which needs the most, and never always.
    """
    expected = (right + 1) / (audited + 2)

    def is_enough(more: int) -> bool:
        right_then = right + round(more * expected)
        estimate, low, high = accuracy_interval(population, audited + more, right_then, spread=spread)
        return max(estimate - low, high - estimate) <= margin

    return 0 if is_enough(0) else bisect_left(range(population - audited), True, key=is_enough)


def stands_out(audited: Array, wrong: Array) -> Array:
    """Return [groups]: whether each has too many of the errors for chance, by Fisher's exact test.

    The chance that any group stands out, when all are alike, is at most 5%.
    """
    draws = _Draws(np.full(len(audited), audited.sum()), audited, wrong)
    as_many = 1 - _chance_of_fewer(draws, np.full(len(audited), wrong.sum()), 0)
    return as_many <= 2 * _TAIL / max(1, int(np.count_nonzero(audited)))


def _scaled_up(strata: _Draws) -> Array:
    """The hits in the whole of each of [strata, outputs]. Where none was drawn, the model is believed."""
    believed = strata.size * np.array([[1], [0]])
    return np.where(strata.drawn > 0, strata.size * strata.hits / strata.drawn.clip(min=1), believed)


def _bound_on_sum(strata: _Draws, bound: Callable[[_Draws, float], Array]) -> Array:
    """One side's bound [outputs] on the hits in both of [strata, outputs] together."""
    bounds = bound(_Draws(*map(np.ravel, strata)), _NEARLY_EXACT).reshape(strata.size.shape)
    keep_within = np.maximum if bound is _fewest else np.minimum
    # A stratum with no draw has no chance error that might cancel the other's, so its bound adds in full.
    centres = np.where(strata.drawn > 0, keep_within(_scaled_up(strata), bounds), bounds)
    distances = bounds - centres
    total = centres.sum(0) + np.sign(distances.sum(0)) * np.hypot(*distances)
    return total.round(6)  # Or 3 + 1e-15 would be rounded up to 4.


def _fewest(draws: _Draws, weight: float) -> Array:
    """The lowest total of hits in each group under which so many drawn is no surprise."""
    return _first_total(draws, lambda totals: 1 - _chance_of_fewer(draws, totals, 1 - weight) > _TAIL)


def _most(draws: _Draws, weight: float) -> Array:
    """The highest total of hits in each group under which so few drawn is no surprise."""
    return _first_total(draws, lambda totals: _chance_of_fewer(draws, totals + 1, weight) <= _TAIL)


def _first_total(draws: _Draws, holds: Callable[[Array], Array]) -> Array:
    """Bisect the totals that the draws allow, for all groups at once. The last, if `holds` never does."""
    low = draws.hits
    high = draws.hits + draws.size - draws.drawn
    while (low < high).any():
        middle = (low + high) // 2
        found = holds(middle) | (low == high)
        high = np.where(found, middle, high)
        low = np.where(found, low, middle + 1)
    return low


def _chance_of_fewer(draws: _Draws, totals: Array, weight: float) -> Array:
    """P(X < hits) + weight * P(X = hits), were there `totals` [groups] hits in the whole of each group."""
    totals = np.minimum(totals, draws.size)
    mean = draws.drawn * totals / draws.size.clip(min=1)
    reach = _REACH * np.sqrt(draws.drawn)
    first = (mean - reach).clip(min=0).astype(np.int64)
    last = np.minimum(draws.hits, np.ceil(mean + reach).astype(np.int64))
    lengths = (last - first + 1).clip(min=0)

    # The outcomes of every group lie end to end, so that one large group does not pad all the others.
    group = np.repeat(np.arange(len(totals)), lengths)
    outcomes = np.arange(len(group)) + (first + lengths - lengths.cumsum())[group]
    ways_to_hit = _log_choose(totals[group], outcomes)
    ways_to_miss = _log_choose((draws.size - totals)[group], draws.drawn[group] - outcomes)
    chances = np.exp(ways_to_hit + ways_to_miss - _log_choose(draws.size, draws.drawn)[group])
    weights = np.where(outcomes == draws.hits[group], weight, 1)
    return np.bincount(group, chances * weights, minlength=len(totals))


def _log_choose(count: Array, chosen: Array) -> Array:
    """Minus infinity where more are chosen than there are."""
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
