"""What may be shown of each image: the labels of this instant, over the answers of the latest model."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._ledger.state import State
from ratta._project.model import Model
from ratta._project.snapshot import Snapshot

_LIKELY = 0.5
"""As on the evidence card."""


class Guesses(NamedTuple):
    """The model's own answers. Each is [images]."""

    class_ids: Array
    scores: Array
    fits_none: Array
    """Whether *none of these* is the answer or is likely, which it can be before the model is taught it."""


def guesses(snapshot: Snapshot, model: Model) -> Guesses:
    probabilities = model.probabilities(slice(None))
    outputs = model.lesson.learner.answers(probabilities)
    scores = probabilities[np.arange(len(outputs)), outputs]
    is_none = outputs == len(snapshot.state.classes)
    fits_none = is_none | (probabilities[:, -1] > _LIKELY)
    return Guesses(np.array(snapshot.state.output_ids)[outputs], scores, fits_none)


class Moment:
    """`state` may be ahead of the snapshot, so that nothing here waits for the model."""

    def __init__(self, snapshot: Snapshot, model: Model, state: State) -> None:
        self.snapshot = snapshot
        self.model = model
        self.state = state
        self.images = snapshot.images
        self.guesses = guesses(snapshot, model)

    @cached_property
    def labels(self) -> Array:
        """[images]: the id of the class that a person gave, or `UNLABELLED`."""
        labels = np.full(len(self.images), UNLABELLED)
        for given in (self.state.taught, self.state.audited):
            rows = self.images.rows_of(given)
            labels[rows] = [given[self.images.ids[row]] for row in rows.tolist()]
        return labels

    @cached_property
    def is_labelled(self) -> Array:
        return self.labels != UNLABELLED

    @cached_property
    def is_hidden(self) -> Array:
        """[images]: drawn for an audit and not yet answered. To see their answers would bias it."""
        is_drawn = np.zeros(len(self.images), bool)
        is_drawn[self.images.rows_of(self.state.drawn)] = True
        return is_drawn & ~self.is_labelled

    @cached_property
    def class_ids(self) -> Array:
        """[images]: a person's label, or else the model's answer."""
        return np.where(self.is_labelled, self.labels, self.guesses.class_ids)

    def label_at(self, row: int) -> int | None:
        return int(self.labels[row]) if self.is_labelled[row] else None

    def likeness(self, row: int) -> Array:
        """[images]: cosines with one image, in the metric that the learner uses."""
        space = self.model.archive.survey.space
        seen = self.model.archive.seen
        weights = space.whitening @ space.metric(seen.vectors[row])
        return (seen.vectors @ weights - space.centre @ weights) / seen.places.lengths
