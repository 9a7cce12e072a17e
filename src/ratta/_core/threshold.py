"""The score at which to flag images, so that a stated share of the positives is caught."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtr

from ratta._core.arrays import Array

RISK = 0.05
_ROUNDING = 1e-9

Standing = Literal["proved", "estimated", "too few"]


class Threshold(NamedTuple):
    positives: tuple[int, ...]
    """The places of the classes that are to be caught."""
    score: float
    """An image is flagged if its probabilities of those classes come to this."""


def positive_scores(probabilities: Array, positives: tuple[int, ...]) -> Array:
    """[..., classes] to [...]."""
    return probabilities[..., list(positives)].sum(-1)


def operating_point(scores: Array, recall: float, can_prove: bool = True) -> tuple[float | None, Standing]:
    """Choose among the scores [positives] of known positives, none of which was made with its own label.

    If new positives are like these, the share of them that scores under the k-th lowest of n follows a
    Beta(k, n + 1 - k) law, whatever the model. It is proved small if its upper 95% bound is, and estimated to
    be if its mean is.
    """
    count = len(scores)
    missed = 1 - recall
    proved = int((bdtr(np.arange(count), count, missed) <= RISK).sum()) if can_prove else 0
    estimated = min(count, int((count + 1) * missed + _ROUNDING))
    if rank := proved or estimated:
        return float(np.sort(scores)[rank - 1]), "proved" if proved else "estimated"
    return None, "too few"


def positives_to_prove(recall: float) -> int:
    return math.ceil(math.log(RISK) / math.log(recall))


def positives_to_estimate(recall: float) -> int:
    return max(1, math.ceil(recall / (1 - recall) - _ROUNDING))
