"""The score at which to flag images, so that a stated share of the positives is caught."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtr, kolmogorov

from ratta._core.arrays import Array

RISK = 0.05
_UNFAIR = 0.01
"""A p-value, below which the labelled images are not taken for a random sample."""
_LIKELY = 0.5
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
    proved = int((bdtr(np.arange(count), count, missed) <= RISK).sum())
    estimated = min(count, int((count + 1) * missed + _ROUNDING))
    if rank := proved or estimated:
        return float(np.sort(scores)[rank - 1]), "proved" if proved and can_prove else "estimated"
    return None, "too few"


def look_random(labelled: Array, unlabelled: Array) -> bool:
    """Say whether the labelled images score as the others do, by Kolmogorov and Smirnov's test.

    Labels that were picked for being doubtful or obvious do not, and prove nothing of new images. Likely
    positives and likely negatives are tested apart, so that one may label more of a rare class.
    """
    for is_likely in (True, False):
        ours, theirs = (np.sort(each[(each > _LIKELY) == is_likely]) for each in (labelled, unlabelled))
        if len(ours) and len(theirs):
            both = np.concatenate([ours, theirs])
            gaps = ours.searchsorted(both, "right") / len(ours) - theirs.searchsorted(both, "right") / len(
                theirs
            )
            if kolmogorov(np.abs(gaps).max() * math.sqrt(len(ours) * len(theirs) / len(both))) < _UNFAIR:
                return False
    return True


def positives_to_prove(recall: float) -> int:
    return math.ceil(math.log(RISK) / math.log(recall))


def positives_to_estimate(recall: float) -> int:
    return max(1, math.ceil(recall / (1 - recall) - _ROUNDING))
