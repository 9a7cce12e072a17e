"""Whether the classes' names agree with the pictures, judged without labels.

Where names fit, the text draws its borders between the groups of like images, and the pool changes few of
its answers. Where they do not, the borders run through the groups, and the pool changes many. Or else no name
stands out for most images. Two names that are cleanly swapped leave the borders where they were, so only a
label can show them.
"""

import numpy as np

from ratta._core.arrays import Array
from ratta._core.learning.survey import SurveyedArchive

_SAMPLE = 4096
"""Images: enough to know a share within about a point."""
_LEAST_AGREEMENT = 0.75
"""Cohen's kappa: the customary bar for two judges who agree very well."""
_PRIOR_AGREEMENTS = 5
"""Images, added to those that agree beyond chance, so that a few strays cannot decide."""


def names_disagree(archive: SurveyedArchive) -> bool:
    """True if the label-free answers should not be trusted. False is no promise that they are right."""
    pool = archive.survey.pool
    if pool and not pool.clarity:
        return True
    size = len(archive.seen.vectors)
    rows = np.random.default_rng(0).choice(size, min(size, _SAMPLE), replace=False)
    text = archive.seen.vectors[rows] @ archive.survey.names.weights.T
    return answers_disagree(text.argmax(1), archive.seen.prior[rows].argmax(1))


def answers_disagree(text: Array, pooled: Array) -> bool:
    """From the classes [images] that the text alone gives, and those with the pool's evidence."""
    return len(text) > 0 and _kappa(text, pooled) < _LEAST_AGREEMENT


def _kappa(first: Array, second: Array) -> float:
    """1 if two lists of answers are the same, and about 0 if they agree only by chance."""
    by_chance = np.bincount(first, minlength=second.max() + 1)[second].sum() / len(first)
    return float(1 - (first != second).sum() / (len(first) - by_chance + _PRIOR_AGREEMENTS))
