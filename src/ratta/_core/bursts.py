"""Grouping the photos that one camera took seconds apart."""

import numpy as np

from ratta._core.arrays import Array

USUAL_GAP_SECONDS = 10.0
MOST_IN_A_BURST = 20
"""A camera that never pauses would otherwise give one burst, and no person can check that at one look."""


def burst_numbers(cameras: Array, seconds: Array, gap: float = USUAL_GAP_SECONDS) -> Array:
    """Number the burst of each image from 0, by camera and then by time.

    An image joins the one before it from the same camera, if that is at most `gap` seconds earlier. One whose
    time is NaN stands alone.
    """
    order = np.lexsort((seconds, cameras))
    follows = np.zeros(len(order), bool)
    follows[1:] = (np.diff(cameras[order]) == 0) & (np.diff(seconds[order]) <= gap)
    places = np.arange(len(order))
    since_a_pause = places - np.maximum.accumulate(np.where(follows, 0, places))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(since_a_pause % MOST_IN_A_BURST == 0) - 1
    return numbers
