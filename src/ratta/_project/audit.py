"""Which images an audit asks for, and which of them count.

All images lie in one random order that nobody chooses. Any prefix of it, without the taught images,
is a simple random sample of the untaught ones. The parts of one file are spaced evenly along the order,
so a prefix holds a second part of a file only if that file's share of the archive calls for one.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._ledger.state import State
from ratta._project.images import Images
from ratta._project.snapshot import Snapshot

_KEY_DIGITS = 16
"""Of an id's hexadecimal digits: 64 bits."""
# SplitMix64's finaliser. Stored audits depend on the order, so none of this may change.
_MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_KEY_RANGE = 2.0**64


class Sampled(NamedTuple):
    """Rows of untaught images."""

    population: Array
    answered: Array
    unanswered: Array
    """Those before the last answered one that have no answer: skipped, or indexed since."""


def audit_order(image_ids: Sequence[str], salt: int) -> Array:
    """[images]: rows. Two images keep their order whatever other files the index gains or loses."""
    # The parts of a file begin their ids alike, and end them differently.
    file_keys = _keys((each[:_KEY_DIGITS] for each in image_ids), salt)
    order = np.argsort(file_keys, kind="stable")
    if np.diff(file_keys[order]).all():
        return order
    by_file = np.lexsort((_keys((each[-_KEY_DIGITS:] for each in image_ids), salt), file_keys))
    file_keys = file_keys[by_file]
    _, starts, sizes = np.unique(file_keys, return_index=True, return_counts=True)
    turns = np.arange(len(by_file)) - starts.repeat(sizes)
    # Each place is uniform from 0 to 1, as the file's key and the part's turn are.
    places = (turns + file_keys / _KEY_RANGE) / sizes.repeat(sizes)
    return by_file[np.argsort(places, kind="stable")]


def _keys(digits: Iterable[str], salt: int) -> Array:
    keys = np.frombuffer(bytes.fromhex("".join(digits)), ">u8") ^ np.uint64(salt)
    for shift, factor in _MIXING_ROUNDS:
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(_LAST_SHIFT))


def next_rows(state: State, images: Images, order: Array, count: int) -> list[int]:
    def is_open(row: int) -> bool:
        return state.label_of(images.ids[row]) is None and images.ids[row] not in state.skipped

    return list(islice(filter(is_open, map(int, order)), min(count, len(order))))


def sampled(snapshot: Snapshot) -> Sampled:
    population = snapshot.order[~np.isin(snapshot.order, snapshot.taught.rows)]
    is_answered = snapshot.given[population] != UNLABELLED
    end = np.flatnonzero(is_answered).max(initial=-1) + 1
    return Sampled(population, population[is_answered], population[:end][~is_answered[:end]])
