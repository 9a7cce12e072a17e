"""What may be shown of each image: the labels of this instant, over the answers of the latest model."""

from functools import cached_property

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._ledger.state import State
from ratta._model.fitting import Fit
from ratta._project.snapshot import Snapshot


class Moment:
    """`state` may be ahead of the snapshot, so that nothing here waits for the model."""

    def __init__(self, snapshot: Snapshot, fit: Fit, state: State) -> None:
        self.snapshot = snapshot
        self.features = fit.features
        self.state = state
        self.images = snapshot.images
        self.guesses = fit.guesses
        self.guessed_ids = np.array(snapshot.state.output_ids)[fit.guesses.outputs]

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
        return np.where(self.is_labelled, self.labels, self.guessed_ids)

    def label_at(self, row: int) -> int | None:
        return int(self.labels[row]) if self.is_labelled[row] else None

    def likeness(self, row: int) -> Array:
        """[images]: cosines with one image, in the metric that the learner uses."""
        space = self.features.survey.space
        weights = space.whitening @ space.metric(self.images.embeddings(np.array(row)))
        return np.concatenate(
            [
                (seen.vectors @ weights - space.centre @ weights) / seen.places.lengths
                for _, seen in self.features.blocks()
            ]
        )
