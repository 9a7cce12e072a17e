"""Stored audit rounds, placed in the rows of the index as it is now."""

from collections.abc import Iterable, Sequence

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.rounds import GONE, Round, count_exits
from ratta._index.view import IndexView
from ratta._ledger.rounds import Population, StoredRound
from ratta._project.grading import Grading

_KEY_DIGITS = 16
"""Of an id's hexadecimal digits: 64 bits."""
# SplitMix64's finaliser. The audits of format 1 depend on the order, so none of this may change.
_MIXING_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
_KEY_RANGE = 2.0**64


def place_round(
    stored: StoredRound, grading: Grading, images: IndexView, labels: Array, is_open: bool
) -> Round:
    """`labels` [images] are the checked ones. Only in a round that `is_open` may draws still be waiting."""
    population, state = stored.population, grading.state
    rows = _rows_now(population, images)
    own_labels = np.append(labels, UNLABELLED)[rows]
    if len(gone := np.flatnonzero(rows == GONE)):
        checked = {
            key: label for key, label in {**state.taught, **state.audited}.items() if state.is_checked(key)
        }
        codes = np.append(grading.codes_of(checked.values()), UNLABELLED)
        own_labels[gone] = codes[_find(population.keys[gone], keys_of(list(checked)))]
    counted = len(stored.exits)
    if is_open:
        settled = keys_of([*state.audited, *(state.skipped & state.drawn)])
        is_settled = np.isin(population.keys[stored.exits], settled)
        counted = count_exits(stored.is_draw, own_labels[stored.exits] != UNLABELLED, is_settled)
    answers = grading.restored(population.answers[grading.place], population.sets)
    return Round(rows, answers, own_labels, stored.exits, stored.is_draw, counted)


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


def _rows_now(population: Population, images: IndexView) -> Array:
    if images.version == population.index_version:
        return population.rows
    if (rows := population.later_rows.get(images.version)) is None:
        rows = _find(population.keys, keys_of(images.ids))
        population.later_rows.clear()
        population.later_rows[images.version] = rows
    return rows


def _find(keys: Array, among: Array) -> Array:
    """Return each key's place among some others, or `GONE`."""
    if not len(among):
        return np.full(len(keys), GONE)
    order = among.argsort()
    places = order[np.searchsorted(among[order], keys).clip(max=len(among) - 1)]
    return np.where(among[places] == keys, places, GONE)
