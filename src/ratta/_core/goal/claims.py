"""What a goal claims of the exported labels, as a limit on a sum of losses, each from 0 to 1."""

from math import floor
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import Array
from ratta._core.goal.codes import Codebook

_ROUNDING = 1e-9
"""Any unit: without it, 5% of 400 could come to just under 20."""


class Accuracy(NamedTuple):
    """At least `share` of the labels are right. A wrong answer loses 1."""

    share: float

    def losses(self, answers: Array, labels: Array) -> Array:
        return (answers != labels).astype(np.float32)

    def worst_losses(self, answers: Array) -> Array:
        return np.ones(len(answers), np.float32)

    def expected_losses(self, answers: Array, chances: Array, book: Codebook) -> Array:
        """`chances` [images, outputs] are the probabilities of the outputs."""
        return 1 - book.chance_of(answers, chances)

    def allowed(self, images: int, counts: Array) -> float:
        """Return the loss that a bound must stay under, if the outputs have about `counts` images."""
        return floor((1 - self.share) * images + _ROUNDING) + 1

    def least_share(self, loss: float, exported: Array, unseen: Array) -> float:
        """Return the share that is certain if the `unseen` [images] lose at most `loss`."""
        return 1 - floor(loss) / len(exported)

    def true_share(self, exported: Array, truth: Array) -> float:
        return float((exported == truth).mean())


class Recall(NamedTuple):
    """At least `share` of the images that are truly of a class are labelled so.

    A missed image loses 1. One that is wrongly given the class loses `weight`, since it swells the number
    that seem to have been found.
    """

    share: float
    output: int
    weight: float
    """Any weight gives a valid bound, if it is fixed before the audit. `weight_for` gives the tightest."""
    book: Codebook

    def losses(self, answers: Array, labels: Array) -> Array:
        return self.worst_losses(answers) * (self._has(answers) != self._has(labels))

    def worst_losses(self, answers: Array) -> Array:
        return np.where(self._has(answers), self.weight, 1).astype(np.float32)

    def expected_losses(self, answers: Array, chances: Array, book: Codebook) -> Array:
        chance = chances[:, self.output]
        return np.where(self._has(answers), self.weight * (1 - chance), chance)

    def allowed(self, images: int, counts: Array) -> float:
        return max(1, min(self.weight, weight_for(self.share)) * float(counts[self.output]))

    def least_share(self, loss: float, exported: Array, unseen: Array) -> float:
        is_given = self._has(exported)
        missed = np.arange(1, min(floor(loss), int((unseen & ~is_given).sum())) + 1)
        false = np.full(len(missed), (unseen & is_given).sum())
        if self.weight:
            false = np.minimum(false, (loss - missed) // self.weight)
        found = is_given.sum() - false
        return float((found / (found + missed)).min(initial=1))

    def true_share(self, exported: Array, truth: Array) -> float:
        is_of_class = self._has(truth)
        return float(self._has(exported)[is_of_class].mean()) if is_of_class.any() else 1

    def _has(self, codes: Array) -> Array:
        return self.book.holds(codes, self.output)


Claim = Accuracy | Recall


def weight_for(share: float) -> float:
    """Return how many images may be missed for each one found, at a recall of `share`, up to 1."""
    return min(1, (1 - share) / share)


def is_reached(claim: Claim, share: float) -> bool:
    return share >= claim.share - _ROUNDING
