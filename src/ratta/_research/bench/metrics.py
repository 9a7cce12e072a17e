"""Accuracy, calibration and their 95% intervals. Results are in percent."""

import math
from collections.abc import Callable

import numpy as np

BINS = 20
_Z = 1.96
"""Standard errors on each side of a 95% interval."""
_TAILS = (2.5, 97.5)
"""Percentiles: the ends of a 95% interval."""
_RESAMPLES = 1000
Interval = tuple[float, float]


def wilson(hits: np.ndarray) -> Interval:
    count = len(hits)
    share = hits.mean()
    centre = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    divisor = 1 + _Z**2 / count
    low = 100 * float(centre - spread) / divisor
    high = 100 * float(centre + spread) / divisor
    return max(0, low), min(100, high)


def paired_interval(gains: np.ndarray) -> Interval:
    """Bound a difference in top-1 from each image's gain of -1, 0 or 1, by Bonett and Price (2012).

    Resampling would be too sure of itself when two methods differ on a handful of images.
    """
    count = len(gains) + 2
    wins = (int((gains > 0).sum()) + 1) / count
    losses = (int((gains < 0).sum()) + 1) / count
    centre = wins - losses
    spread = _Z * math.sqrt((wins + losses - centre**2) / count)
    return max(-100, 100 * (centre - spread)), min(100, 100 * (centre + spread))


def bootstrap(statistic: Callable[..., float], *columns: np.ndarray) -> Interval:
    """Resample the images. The columns are resampled together."""
    random = np.random.default_rng(0)
    count = len(columns[0])
    values = []
    for _ in range(_RESAMPLES):
        drawn = random.integers(count, size=count)
        values.append(statistic(*(column[drawn] for column in columns)))
    low, high = np.percentile(values, _TAILS)
    return float(low), float(high)


def percent(values: np.ndarray) -> float:
    return 100 * float(values.mean())


def mean_class_recall(hits: np.ndarray, labels: np.ndarray) -> float:
    """Over the classes that have an image."""
    counts = np.bincount(labels)
    used = counts > 0
    return percent(np.bincount(labels, hits)[used] / counts[used])


def reliability(hits: np.ndarray, scores: np.ndarray, bins: int = BINS) -> tuple[np.ndarray, ...]:
    """Return the count, the mean score and the share that is right, for each bin that has an image."""
    places = np.minimum((scores * bins).astype(int), bins - 1)
    counts = np.bincount(places)
    used = counts > 0
    confidence = np.bincount(places, scores)[used] / counts[used]
    accuracy = np.bincount(places, hits)[used] / counts[used]
    return counts[used], confidence, accuracy


def calibration_error(hits: np.ndarray, scores: np.ndarray) -> float:
    counts, confidence, accuracy = reliability(hits, scores)
    return 100 * float(counts @ np.abs(confidence - accuracy)) / len(hits)
