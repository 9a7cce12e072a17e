"""From the learner's scores to probabilities."""

import numpy as np
from scipy.special import expit, log_softmax, softmax

from ratta._core.arrays import TINY, Array
from ratta._core.learning import recipe

_POWERS_TRIED = np.geomspace(1 / 3, 3, 45)
"""Multiples of the usual power, 5% apart."""
_MOST_SCORES = 50_000
"""Of left-out labels, for fitting the power: more would not move it."""
_LEAST_CHANCE = 1e-4
_NEWTON_STEPS = 5


def maturity_of(labels: int, classes: int) -> Array:
    """[]: from 0 with no label towards 1 with many."""
    return np.array(labels / (labels + recipe.HALFWAY_LABELS * classes), np.float32)


def shares_of(scores: Array, maturity: Array, power: Array) -> Array:
    """With no label the scores are the label-free answer times its weight, so this gives that answer."""
    return np.exp(log_softmax(power * _log_scores(scores, maturity), axis=1))


def fit_power(left_out: Array, labels: Array, maturity: Array) -> Array:
    """Return the power [] under which the left-out answers are as sure as they are right, near the usual one.

    Only the answer is judged. Chosen labels are often the first of their kind, and the slight chance that
    the others give such a label would flatten every probability.
    """
    usual = 1 + maturity * (recipe.POWER - 1)
    some = slice(None, None, 1 + left_out.size // _MOST_SCORES)
    logs = _log_scores(left_out[some], maturity)
    is_right = logs.argmax(1) == labels[some]
    sureness = np.array([softmax(usual * times * logs, axis=1).max(1) for times in _POWERS_TRIED])
    likelihoods = np.log(np.where(is_right, sureness, 1 - sureness).clip(min=_LEAST_CHANCE)).sum(1)
    posterior = likelihoods - (np.log(_POWERS_TRIED) / recipe.POWER_SPREAD) ** 2 / 2
    return np.array(usual * _POWERS_TRIED[posterior.argmax()], np.float32)


def presence_of(scores: Array, maturity: Array, power: Array, bias: Array) -> Array:
    """[images, classes]: each class's own probability. The last of `scores` is a yes and a no together."""
    return expit(power * _log_odds(scores, maturity) + bias)


def fit_presence(left_out: Array, members: Array, maturity: Array) -> tuple[Array, Array]:
    """Return the power [] and each class's bias [classes] that best explain `members` [labels, classes]."""
    pairs = np.stack([left_out[:, -1:] - left_out[:, :-1], left_out[:, :-1]], axis=2).reshape(-1, 2)
    power = fit_power(pairs, members.ravel().astype(np.int64), maturity)
    odds = power * _log_odds(left_out, maturity)
    bias = np.zeros(members.shape[1], np.float32)
    for _ in range(_NEWTON_STEPS):
        chances = expit(odds + bias)
        slope = (members - chances).sum(0) - bias / recipe.BIAS_SPREAD**2
        bias += (slope / ((chances * (1 - chances)).sum(0) + recipe.BIAS_SPREAD**-2)).clip(-1, 1)
    return power, bias


def lift_for(odds: Array) -> Array:
    """[]: from the label-free log-odds [labels] of being of some class, for images that are known to be."""
    if not len(odds):
        return np.array(0, np.float32)
    low = np.quantile(odds.clip(max=recipe.PRESENT_ODDS), recipe.PRESENT_QUANTILE)
    return np.array((recipe.PRESENT_ODDS - low) * len(odds) / (len(odds) + 1), np.float32)


def _log_scores(scores: Array, maturity: Array) -> Array:
    """Scores are made positive by a smooth floor, which is 0 before any label."""
    floor = maturity * recipe.SCORE_FLOOR
    return np.log(((scores + np.hypot(scores, 2 * floor)) / 2).clip(min=TINY))


def _log_odds(scores: Array, maturity: Array) -> Array:
    return _log_scores(scores[:, :-1], maturity) - _log_scores(scores[:, -1:] - scores[:, :-1], maturity)
