"""Numbers made from images' ids: to find an image again in an audit round, and to order a plain audit."""

from collections.abc import Iterable, Sequence

import numpy as np

from ratta._core.arrays import Array
from ratta._core.goal.rounds import GONE

_KEY_DIGITS = 16
"""Of an id's hexadecimal digits: 64 bits."""
# SplitMix64's finaliser. The audits of format 1 depend on the order, so none of this may change.
_MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_KEY_RANGE = 2.0**64


def keys_of(image_ids: Sequence[str]) -> Array:
    """Return 64 bits for each id, which are enough to find it again in another version of the index."""
    starts = _numbers(each[:_KEY_DIGITS] for each in image_ids)
    return starts * np.uint64(_MIXING_ROUNDS[0][1]) + _numbers(each[-_KEY_DIGITS:] for each in image_ids)


def audit_order(image_ids: Sequence[str], salt: int) -> Array:
    """Return the rows [images] in the order of a plain audit.

    The parts of one file are spaced evenly along it, so a prefix holds a second part of a file only if that
    file's share of the archive calls for one. Other files do not change the order of two images.
    """
    # The parts of a file begin their ids alike, and end them differently.
    file_keys = _mixed((each[:_KEY_DIGITS] for each in image_ids), salt)
    order = np.argsort(file_keys, kind="stable")
    if np.diff(file_keys[order]).all():
        return order
    by_file = np.lexsort((_mixed((each[-_KEY_DIGITS:] for each in image_ids), salt), file_keys))
    file_keys = file_keys[by_file]
    _, starts, sizes = np.unique(file_keys, return_index=True, return_counts=True)
    turns = np.arange(len(by_file)) - starts.repeat(sizes)
    # Each place is uniform from 0 to 1, as the file's key and the part's turn are.
    places = (turns + file_keys / _KEY_RANGE) / sizes.repeat(sizes)
    return by_file[np.argsort(places, kind="stable")]


def _mixed(digits: Iterable[str], salt: int) -> Array:
    keys = _numbers(digits) ^ np.uint64(salt)
    for shift, factor in _MIXING_ROUNDS:
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(_LAST_SHIFT))


def _numbers(digits: Iterable[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(digits)), ">u8").astype(np.uint64)


def find_keys(keys: Array, among: Array) -> Array:
    """Return each key's place among some others, or `GONE`."""
    if not len(among):
        return np.full(len(keys), GONE)
    order = among.argsort()
    places = order[np.searchsorted(among[order], keys).clip(max=len(among) - 1)]
    return np.where(among[places] == keys, places, GONE)
