"""A project at one moment: its labels, its images and the model's answers, which all agree."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._base.array_files import digest
from ratta._base.prediction import Prediction
from ratta._base.version import code_digest
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.clips import background_classes
from ratta._core.goal.doubt import chances_of
from ratta._core.goal.rounds import GONE
from ratta._core.learning.survey import ImageFeatures, SurveyedArchive
from ratta._index.index import Index
from ratta._index.view import IndexView
from ratta._ledger.rounds import Audits
from ratta._ledger.state import Label, State
from ratta._model.evidence import to_prediction
from ratta._model.fitting import Fit
from ratta._model.model import Model
from ratta._model.texts import Descriptions
from ratta._project.answers import ImageAnswer, answers_of
from ratta._project.assessment import Assessment
from ratta._project.events import Events
from ratta._project.grading import Grading, TaughtLabels, checked_level


class WorkingSample(NamedTuple):
    """The images that questions come from: all of a small archive, or a bounded part of a large one."""

    rows: Array
    """[sample]: rows of the index, in rising order. The other fields go by the places here."""
    archive: SurveyedArchive
    scores: Array
    """[sample, outputs]: the learner's."""
    given: Array
    """[sample]: as in the snapshot."""

    def holds(self, rows: Array) -> Array:
        """[sample]: whether each is one of `rows`."""
        return np.isin(self.rows, rows)


class EventLabel(NamedTuple):
    label: Label
    is_checked: bool


@dataclass(frozen=True)
class Snapshot:
    """Its arrays are shared between threads, and are not to be changed.

    An answer is given as a code. That of one class is its output, and `label_of` reads any other.
    """

    state: State
    index: Index
    events: Events
    taught: TaughtLabels
    """The labels that the model learns from, which include the audits of a goal."""
    fit: Fit | None
    """None while the index is empty."""
    salt: int
    audits: Audits

    @property
    def images(self) -> IndexView:
        return self.events.images

    @cached_property
    def labels(self) -> tuple[Array, list[Label]]:
        """The rows that have a label, in rising order, and their labels."""
        labels = {**self.state.taught, **self.state.audited}
        rows = self.images.rows_of(labels)
        return rows, [labels[each.id] for each in self.images.samples(rows.tolist())]

    @cached_property
    def event_labels(self) -> dict[int, EventLabel]:
        """An image's label stands for its burst. Of several, one that says something is there wins."""
        state, (rows, labels) = self.state, self.labels
        samples = self.images.samples(rows.tolist())
        found = [
            EventLabel(label, state.is_checked(each.id)) for each, label in zip(samples, labels, strict=True)
        ]
        pairs = list(zip(self.events.of(rows).tolist(), found, strict=True))
        if self.events.bursts is not None:
            shows = (state.members_of(labels) & ~self.background).any(1).tolist()
            order = sorted(range(len(pairs)), key=lambda at: (found[at].is_checked, shows[at]))
            pairs = [pairs[at] for at in order]
        return dict(pairs)

    @cached_property
    def background(self) -> Array:
        """[classes]: whether each means that nothing is there."""
        return background_classes(self.state.output_names[:-1])

    @cached_property
    def burst_chances(self) -> Array:
        """[events, outputs], from a full pass."""
        assert self.fit
        learner = self.fit.lesson.learner
        blocks = [chances_of(learner, self.fit.scores(seen), seen) for _, seen in self.fit.features.blocks()]
        rows = np.arange(len(self.images))
        return self.events.pooled(rows, np.vstack(blocks), self.background, self.state.several)[1]

    @cached_property
    def given(self) -> Array:
        """[images]: the code of the label that a person gave, or `UNLABELLED`."""
        given = np.full(len(self.images), UNLABELLED, np.int32)
        grading = self.at_level(None).grading
        given[self.labels[0]] = grading.book.encode(grading.members_of(self.labels[1]))
        return given

    @cached_property
    def sample(self) -> WorkingSample:
        assert self.fit
        rows, archive = self.fit.features.sample(self.labels[0])
        return WorkingSample(rows, archive, self.fit.scores(archive.seen), self.given[rows])

    @property
    def assessment(self) -> Assessment:
        """The snapshot at the level of its goal, or else at the leaves."""
        return self.at_level(self.audits.goal and self.audits.goal.level)

    def at_level(self, level: int | None) -> Assessment:
        if level not in self._assessments:
            grading = Grading(self.state, level, self.events.bursts is not None)
            self._assessments[level] = self._assessments.setdefault(grading.level, Assessment(self, grading))
        return self._assessments[level]

    @property
    def predicted(self) -> tuple[Array, Array]:
        """The model's own codes [images] and their scores [images], from a full pass."""
        return self._by_image(self.at_level(None).predicted)

    @cached_property
    def exported(self) -> tuple[Array, Array]:
        """The codes [images] and the scores [images] of people's labels, or else of the best class."""
        codes, scores = self._by_image(self.at_level(None).exported)
        is_given = self.given != UNLABELLED
        return np.where(is_given, self.given, codes), np.where(is_given, 1, scores)

    @cached_property
    def model_key(self) -> str:
        """A digest of all that the model's answers come from."""
        assert self.fit
        return digest([*self.taught, *self.fit.features.prior.names], self.events.version, code_digest())

    def label_of(self, code: int) -> Label:
        grading = self.at_level(None).grading
        if self.state.several or code < len(grading.ids):
            return grading.label_of(code)
        return self.state.node_ids[self.state.tree.node_of(grading.book.members(np.array([code]))[0, :-1])]

    def probabilities(self, rows: Array) -> Array:
        """[rows, outputs]: the model's own, labelled or not."""
        assert self.fit
        return self.fit.probabilities(self.fit.features.at(rows))

    def pooled(self, rows: Array, seen: ImageFeatures, scores: Array | None = None) -> tuple[Array, Array]:
        """Return the events of some rows, which are in rising order, and their chances [events, outputs]."""
        assert self.fit
        chances = chances_of(
            self.fit.lesson.learner, self.fit.scores(seen) if scores is None else scores, seen
        )
        return self.events.pooled(rows, chances, self.background, self.state.several)

    def answers(self, scores: bool = False, level: int | None = None) -> Iterator[ImageAnswer]:
        """Give every image's answer, in the index's order. A labelled image has its label."""
        checked_level(self.state, level)
        return answers_of(self, scores, level)

    def audited_answers(self) -> Iterator[tuple[int, int, int]]:
        """Give the row, the label and the audited answer of each answered draw, in the order drawn."""
        for each in self.at_level(None).audit.rounds:
            places = each.answered[each.rows[each.answered] != GONE]
            columns = (self.events.first_rows(each.rows[places]), each.labels[places], each.answers[places])
            yield from zip(*(column.tolist() for column in columns), strict=True)

    def explain(self, row: int, hidden: Collection[str] = ()) -> Prediction:
        """Return an image's answer with its evidence, which cites none of the images `hidden`."""
        (sample,) = self.images.samples([row])
        posterior = self._model.posterior(self.images.embeddings(np.array(row)), sample.id, hidden)
        return to_prediction(sample.source, posterior, self.state.output_names, tree=self.state.tree)

    def _by_image(self, of_events: tuple[Array, Array]) -> tuple[Array, Array]:
        if self.events.bursts is None:
            return of_events
        events = self.events.of(np.arange(len(self.images)))
        return of_events[0][events], of_events[1][events]

    @cached_property
    def _assessments(self) -> dict[int | None, Assessment]:
        return {}

    @cached_property
    def _model(self) -> Model:
        assert self.fit
        state = self.state
        audited = {key: positions_of(label, state) for key, label in state.audited.items()}
        descriptions = Descriptions([each.descriptions for each in state.classes])
        return self.fit.model(replace(self.fit.examples, audited=audited), descriptions)


def positions_of(label: Label, state: State) -> int | list[int]:
    """Return a label as the model's examples hold it."""
    if isinstance(label, int) and label in state.outputs and not state.several:
        return state.outputs[label]
    return np.flatnonzero(state.members(label)).tolist()
