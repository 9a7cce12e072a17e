"""A project at one moment: its labels, its images and the model's answers, which all agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._ledger.state import State
from ratta._project.images import Images, Labelled
from ratta._project.model import Model

PERSON = "person"
MODEL = "model"


@dataclass(frozen=True, slots=True)
class Answer:
    image: str
    id: str
    label: str
    """The name of a class, or "none of these"."""
    score: float
    by: str
    """`person` or `model`."""


@dataclass(frozen=True)
class Snapshot:
    """Its arrays are shared between threads, and are not to be changed."""

    state: State
    images: Images
    taught: Labelled
    audited: Labelled
    order: Array
    """[images]: the rows in the audit's order."""
    model: Model | None
    """None while the index is empty."""

    @cached_property
    def given(self) -> Array:
        """[images]: the output that a person gave, or `UNLABELLED`."""
        given = np.full(len(self.images), UNLABELLED)
        for rows, outputs in (self.taught, self.audited):
            given[rows] = outputs
        return given

    @cached_property
    def predicted(self) -> tuple[Array, Array]:
        """The model's own outputs [images], and their probabilities [images]."""
        if self.model is None:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        return self.model.answer(slice(None))

    def answers(self) -> Iterator[Answer]:
        """For every image, in the index's order. A labelled image has its label."""
        names = self.state.output_names
        columns = (each.tolist() for each in (self.given, *self.predicted))
        for source, image_id, given, output, score in zip(
            self.images.sources, self.images.ids, *columns, strict=True
        ):
            if given == UNLABELLED:
                yield Answer(source, image_id, names[output], score, MODEL)
            else:
                yield Answer(source, image_id, names[given], 1.0, PERSON)
