"""What may be shown of each image: the labels of this instant, over the answers of the latest model."""

from collections import Counter
from functools import cached_property

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._ledger.state import NONE_OF_THESE, Label, State, ids_in
from ratta._model.fitting import Fit
from ratta._project.snapshot import Snapshot


def with_their_bursts(snapshot: Snapshot, image_ids: frozenset[str]) -> frozenset[str]:
    """Add the other frames of each image's burst, since one label stands for them all."""
    if (events := snapshot.events).bursts is None:
        return image_ids
    frames = snapshot.images.samples(events.rows(events.named(image_ids)).tolist())
    return image_ids | {each.id for each in frames}


class VisibleAnswers:
    """`state` may be ahead of the snapshot, so that nothing here waits for the model."""

    def __init__(self, snapshot: Snapshot, fit: Fit, state: State) -> None:
        self.snapshot = snapshot
        self.features = fit.features
        self.state = state
        self.images = snapshot.images
        self.drawn = with_their_bursts(snapshot, state.drawn)
        """The images that only an audit may label, and whose answers are never shown."""
        # Under a goal an export gives the answers that were frozen for its audit, so those are shown.
        is_open = snapshot.given == UNLABELLED
        outputs, scores = (
            np.where(is_open, *pair) for pair in zip(snapshot.exported, snapshot.predicted, strict=True)
        )
        self.guesses = fit.guesses._replace(outputs=outputs, scores=scores)

    @cached_property
    def is_labelled(self) -> Array:
        is_labelled = np.zeros(len(self.images), bool)
        is_labelled[self.images.rows_of([*self.state.taught, *self.state.audited])] = True
        return is_labelled

    @cached_property
    def is_hidden(self) -> Array:
        """[images]: drawn for an audit and not yet answered. To see their answers would bias it."""
        is_hidden = np.zeros(len(self.images), bool)
        is_hidden[self.images.rows_of(with_their_bursts(self.snapshot, self.state.waiting))] = True
        return is_hidden

    def within(self, class_id: int) -> Array:
        """[images]: whether each image's answer has a class, or lies in a group."""
        holders, places = self._answers
        return np.array([class_id in each for each in holders], bool)[places]

    def counts(self, among: Array) -> dict[int, int]:
        """Count the images of a mask [images], by the id of each class and group."""
        holders, places = self._answers
        counts: Counter[int] = Counter()
        for class_ids, count in zip(holders, np.bincount(places[among]).tolist(), strict=False):
            counts.update(dict.fromkeys(class_ids, count))
        return counts

    @cached_property
    def _answers(self) -> tuple[list[set[int]], Array]:
        """The classes and groups that each distinct answer counts for, and each image's answer [images].

        An answer is a person's label, or else the model's.
        """
        codes, places = np.unique(self.guesses.outputs, return_inverse=True)
        rows = np.flatnonzero(self.is_labelled)
        given = {**self.state.taught, **self.state.audited}
        labels = [given[self.images.ids[row]] for row in rows.tolist()]
        numbers = {label: len(codes) + at for at, label in enumerate(dict.fromkeys(labels))}
        places[rows] = [numbers[label] for label in labels]
        return list(map(self._holders, [*map(self.snapshot.label_of, codes.tolist()), *numbers])), places

    def _holders(self, label: Label) -> set[int]:
        def upwards(class_id: int | None) -> list[int]:
            node = self.state.every_class.get(class_id or NONE_OF_THESE)
            return [node.id, *upwards(node.parent)] if node else []

        return {NONE_OF_THESE} if label == NONE_OF_THESE else set().union(*map(upwards, ids_in(label)))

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
