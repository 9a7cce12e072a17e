"""An audit round: a population of images with frozen answers, from which images are drawn at random.

The images that can still be drawn are the round's *urn*. An image leaves it when it is drawn, or when a
draw finds that a person has dealt with it meanwhile. Nothing returns to the urn.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array

GONE = -1
"""In place of a row, for an image that has left the archive."""


class Inverse(NamedTuple):
    """A round by the rows of the archive. Both are [images], and negative outside its population."""

    places: Array
    answers: Array


def inverse_of(rows: Array, answers: Array, images: int) -> Inverse:
    places = np.full(images + 1, GONE, np.int32)
    places[rows] = np.arange(len(rows))
    return Inverse(places[:-1], np.append(answers, UNLABELLED).astype(np.int32)[places[:-1]])


@dataclass(frozen=True)
class Round:
    """An image is known by its *place* in the round's secret random order."""

    rows: Array
    """[population]: each image's row in the archive, or `GONE`."""
    answers: Array
    """[population]: the frozen outputs."""
    labels: Array
    """[population]: the outputs that a person has given by now, or `UNLABELLED`."""
    exits: Array
    """[exits]: the places that have left the urn, in turn."""
    is_draw: Array
    """[exits]."""
    counted: int
    """How many of the exits count. The draws after those are still waiting for their answers."""
    inverse: "Inverse | None" = None
    """It is slow to work out for a large archive, so whoever has it from an earlier moment may give it."""

    @classmethod
    def new(cls, rows: Array, answers: Array) -> "Round":
        return cls(rows, answers, np.full(len(rows), UNLABELLED), rows[:0], np.empty(0, bool), 0)

    @cached_property
    def draws(self) -> Array:
        """The places of the draws that count."""
        return self.exits[: self.counted][self.is_draw[: self.counted]]

    @cached_property
    def answered(self) -> Array:
        return self.draws[self.labels[self.draws] != UNLABELLED]

    @cached_property
    def unanswered(self) -> Array:
        """The places of all the draws that have no label and could still get one, counted or not."""
        draws = self.exits[self.is_draw]
        return draws[(self.labels[draws] == UNLABELLED) & (self.rows[draws] != GONE)]

    @cached_property
    def exposures(self) -> Array:
        """[counted + 1]: that of each exit that counts and, last, that of an image still in the urn.

        An image's *exposure* is its chance of being drawn, summed over the draws while it was in the urn.
        """
        chances = self.is_draw[: self.counted] / (len(self.rows) - np.arange(self.counted))
        return np.append(chances, 0).cumsum()

    @cached_property
    def sample(self) -> Array:
        """The places up to the last draw that counts, which are a simple random sample of the population."""
        return np.arange(self.draws.max(initial=-1) + 1)

    def by_row(self, images: int) -> Inverse:
        return self.inverse or inverse_of(self.rows, self.answers, images)

    def exposure_at(self, places: Array) -> Array:
        exits = self.exits[: self.counted]
        order = np.argsort(exits)
        turns = np.append(order, len(exits))[np.searchsorted(exits[order], places)]
        return self.exposures[np.where(np.append(exits, GONE)[turns] == places, turns, len(exits))]

    def next_exits(self, askable: Array, count: int) -> tuple[Array, Array]:
        """Return the exits that `count` more draws make, and which of them are the draws.

        `askable` [images] tells the rows that a person has neither labelled nor skipped.
        """
        is_in = np.ones(len(self.rows), bool)
        is_in[self.exits] = False
        is_open = self.rows != GONE
        places = self.by_row(len(askable)).places[~askable]
        is_open[places[places != GONE]] = False
        draws = np.flatnonzero(is_in & is_open)[:count]
        dealt_with = np.flatnonzero(is_in & ~is_open) if len(draws) else draws
        exits = np.concatenate([dealt_with, draws])
        return exits, np.arange(len(exits)) >= len(dealt_with)

    def within(self, among: Array) -> "Round":
        """Return the round of those images where `among` [images] holds, as if its sample had been drawn."""
        kept = among[self.rows] & (self.rows != GONE)
        drawn = int(kept[self.sample].sum())
        columns = (self.rows[kept], self.answers[kept], self.labels[kept])
        return Round(*columns, np.arange(drawn), np.ones(drawn, bool), drawn)

    def holds(self, answers: Array) -> Array:
        """[population]: the unseen images whose answer among `answers` [images] is still the frozen one."""
        return (self.rows != GONE) & (self.labels == UNLABELLED) & (answers[self.rows] == self.answers)


def count_exits(is_draw: Array, is_labelled: Array, is_settled: Array) -> int:
    """Return how many exits count. All three arrays are [exits].

    A draw is *settled* if it was answered or skipped as part of the audit. Draws count up to the last such
    one, and from there for as long as each has a label, however it got it.
    """
    settled = np.flatnonzero(is_draw & is_settled).max(initial=-1) + 1
    waiting = settled + np.flatnonzero((is_draw & ~is_labelled)[settled:])
    return int(waiting.min(initial=len(is_draw)))
