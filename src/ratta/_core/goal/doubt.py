"""The chance that each of the model's answers is wrong, corrected by how its earlier answers turned out.

Nothing that is proven rests on these chances. They only decide what is asked, and when.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ratta._core.arrays import TINY, UNLABELLED, Array
from ratta._core.learning.learner import Learner
from ratta._core.learning.survey import Seen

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
    random_labels: int
    """How many random images have tested them."""

    def filling(self, answers: Array) -> Array:
        """Return `answers` [images] on the sample, with the model's own in place of `UNLABELLED`."""
        return np.where(answers[self.rows] == UNLABELLED, self.answers, answers[self.rows])


def judge(learner: Learner, scores: Array, seen: Seen) -> tuple[Array, Array]:
    """Return the answers [images] and the probabilities [images, outputs] that their doubts come from.

    Until someone has said "none of these", a poor fit to every name is no reason for doubt.
    """
    if learner.rejects:
        probabilities = learner.probabilities(scores, seen)
    else:
        probabilities = np.pad(learner.among_classes(scores), [(0, 0), (0, 1)])
    return learner.answers(probabilities), probabilities


def beliefs_of(rows: Array, answers: Array, probabilities: Array, outcomes: Outcomes) -> Beliefs:
    offset, slope = _fit(outcomes)
    own = (np.arange(len(rows)), answers)
    doubts = expit(offset + slope * _log_odds(1 - probabilities[own]))
    chances = probabilities.clip(min=TINY)
    chances[own] = 0
    chances *= (doubts / chances.sum(1))[:, None]
    chances[own] = 1 - doubts
    return Beliefs(rows, answers, chances, int(outcomes.is_random.sum()))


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
