"""The chance that each of the model's answers is wrong, corrected by how its earlier answers turned out.

Nothing that is proven rests on these chances. They only decide what is asked, and when.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ratta._core.arrays import TINY, UNLABELLED, Array
from ratta._core.goal.codes import Codebook
from ratta._core.learning.learner import Learner
from ratta._core.learning.survey import ImageFeatures

_LEAST_DOUBT = 1e-4
"""Probability: a model that is surer than this is no more often right."""
_USUAL = np.array([-0.3, 1.0])
"""The offset and the slope from the model's log-odds of an error to the true ones, before any outcome."""
_SPREAD = np.array([0.7, 0.3])
"""Their standard deviations."""
_MEMORY = 0.3
"""The share of the chosen questions over which an outcome's weight falls by e, since the model moves on."""
_LEAST_MEMORY = 30
"""Questions."""
_NEWTON_STEPS = 12


class Outcomes(NamedTuple):
    """Questions that have been answered, the oldest first. Each field is [questions]."""

    doubts: Array
    """The chance of an error that the model gave its answer when the question was asked."""
    is_wrong: Array
    is_random: Array


class Beliefs(NamedTuple):
    """What the model holds of a uniform sample of the archive, which is all of a small one."""

    rows: Array
    """[sample]."""
    answers: Array
    """[sample]."""
    chances: Array
    """[sample, outputs]."""
    book: Codebook
    random_labels: int
    """How many random images have tested them."""
    random_errors: int

    def filling(self, answers: Array) -> Array:
        """Return `answers` [images] on the sample, with the model's own in place of `UNLABELLED`."""
        return np.where(answers[self.rows] == UNLABELLED, self.answers, answers[self.rows])


def chances_of(learner: Learner, scores: Array, seen: ImageFeatures) -> Array:
    """Return the probabilities [images, outputs] that doubts come from.

    Until someone has said "none of these", a poor fit to every name is no reason for doubt.
    """
    if learner.rejects:
        return learner.probabilities(scores, seen)
    return np.pad(learner.among_classes(scores), [(0, 0), (0, 1)])


def beliefs_of(rows: Array, chances: Array, book: Codebook, outcomes: Outcomes) -> Beliefs:
    """Correct the `chances` [sample, outputs] of all that is not the answer by one factor for each image."""
    offset, slope = _fit(outcomes)
    answers = book.best(chances)
    own_doubts = (1 - book.chance_of(answers, chances)).clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
    doubts = expit(offset + slope * _log_odds(own_doubts))
    is_in = book.members(answers)
    if book.several:
        powers = np.log1p(-doubts) / np.log1p(-own_doubts)
        kept = np.where(is_in, chances, 1 - chances) ** powers[:, None]
        corrected = np.where(is_in, kept, 1 - kept)
    else:
        others = np.where(is_in, 0, chances.clip(min=TINY))
        corrected = np.where(is_in, 1 - doubts[:, None], others * (doubts / others.sum(1))[:, None])
    of_random = outcomes.is_wrong[outcomes.is_random]
    return Beliefs(rows, answers, corrected, book, len(of_random), int(of_random.sum()))


def _log_odds(doubts: Array) -> Array:
    return logit(doubts.astype(np.float64).clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT))


def _fit(outcomes: Outcomes) -> Array:
    """Return the most probable offset and slope of a logistic regression."""
    is_chosen = ~outcomes.is_random
    ages = is_chosen.sum() - is_chosen.cumsum()
    weights = np.exp(-ages * is_chosen / max(_LEAST_MEMORY, _MEMORY * is_chosen.sum()))
    inputs = np.column_stack([np.ones(len(weights)), _log_odds(outcomes.doubts)])
    fitted = _USUAL
    for _ in range(_NEWTON_STEPS):
        chances = expit(inputs @ fitted)
        slope = inputs.T @ (weights * (outcomes.is_wrong - chances)) - (fitted - _USUAL) / _SPREAD**2
        curvature = (inputs.T * weights * chances * (1 - chances)) @ inputs + np.diag(_SPREAD**-2)
        step = np.linalg.solve(curvature, slope)
        fitted = fitted + step / max(1, 2 * np.abs(step).max())
    return fitted
