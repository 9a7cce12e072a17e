"""A project at one moment: its labels, its images and the model's answers, which all agree."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._base.prediction import Prediction
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.learning.survey import Archive
from ratta._index.index import Index
from ratta._index.view import IndexView
from ratta._ledger.state import State
from ratta._model.evidence import to_prediction
from ratta._model.fitting import Fit
from ratta._model.model import Model
from ratta._model.texts import Descriptions
from ratta._project.images import Labelled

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
    scores: dict[str, float] | None = None
    """Every class's probability, by name, if they were asked for."""


class WorkingSample(NamedTuple):
    """The images that questions come from: all of a small archive, or a bounded part of a large one."""

    rows: Array
    """[sample]: rows of the index, in rising order. The other fields go by the places here."""
    archive: Archive
    scores: Array
    """[sample, outputs]: the learner's."""
    given: Array
    """[sample]: the output that a person gave, or `UNLABELLED`."""

    def holds(self, rows: Array) -> Array:
        """[sample]: whether each is one of `rows`."""
        return np.isin(self.rows, rows)


@dataclass(frozen=True)
class Snapshot:
    """Its arrays are shared between threads, and are not to be changed."""

    state: State
    index: Index
    images: IndexView
    taught: Labelled
    audited: Labelled
    fit: Fit | None
    """None while the index is empty."""
    salt: int

    @cached_property
    def given(self) -> Array:
        """[images]: the output that a person gave, or `UNLABELLED`."""
        given = np.full(len(self.images), UNLABELLED, np.int32)
        for rows, outputs in (self.taught, self.audited):
            given[rows] = outputs
        return given

    @cached_property
    def sample(self) -> WorkingSample:
        assert self.fit
        rows, archive = self.fit.features.sample(np.union1d(self.taught.rows, self.audited.rows))
        return WorkingSample(rows, archive, self.fit.scores(archive.seen), self.given[rows])

    @property
    def predicted(self) -> tuple[Array, Array]:
        """The model's own outputs [images] and their probabilities [images], from a full pass."""
        if self.fit is None:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        return self.fit.guesses.outputs, self.fit.guesses.scores

    @cached_property
    def order(self) -> Array:
        """[images]: the rows in the audit's order."""
        from ratta._project.audit import audit_order

        return audit_order(self.images.ids, self.salt)

    @property
    def model(self) -> Fit | None:
        return self.fit

    def probabilities(self, rows: Array) -> Array:
        """[rows, outputs]: the model's own, labelled or not."""
        assert self.fit
        return self.fit.probabilities(self.fit.features.at(rows))

    def answers(self, scores: bool = False) -> Iterator[Answer]:
        """Give every image's answer, in the index's order. A labelled image has its label."""
        if self.fit is None:
            return
        names = self.state.output_names
        samples = self.images.all_samples()
        for rows, seen in self.fit.features.blocks():
            given = self.given[rows]
            probabilities = self.fit.probabilities(seen)
            labelled = np.flatnonzero(given != UNLABELLED)
            probabilities[labelled] = np.eye(len(names), dtype=np.float32)[given[labelled]]
            outputs = np.where(given == UNLABELLED, self.fit.lesson.learner.answers(probabilities), given)
            for output, row, label in zip(outputs.tolist(), probabilities, given.tolist(), strict=True):
                sample = next(samples)
                by = MODEL if label == UNLABELLED else PERSON
                every = dict(zip(names, row.tolist(), strict=True)) if scores else None
                yield Answer(sample.source, sample.id, names[output], float(row[output]), by, every)

    def explain(self, row: int, hidden: Collection[str] = ()) -> Prediction:
        """Return an image's answer with its evidence, which cites none of the images `hidden`."""
        (sample,) = self.images.samples([row])
        posterior = self._model.posterior(self.images.embeddings(np.array(row)), sample.id, hidden)
        return to_prediction(sample.source, posterior, self.state.output_names)

    @cached_property
    def _model(self) -> Model:
        assert self.fit
        state = self.state
        audited = {key: state.outputs[class_id] for key, class_id in state.audited.items()}
        descriptions = Descriptions([each.descriptions for each in state.classes])
        return self.fit.model(replace(self.fit.examples, audited=audited), descriptions)
