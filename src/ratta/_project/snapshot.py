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
from ratta._core.goal.doubt import Beliefs, Outcomes, beliefs_of, judge
from ratta._core.goal.proof import risk_of
from ratta._core.goal.rounds import GONE, Round
from ratta._core.goal.standing import Attempt, Standing
from ratta._core.learning.survey import Archive
from ratta._index.index import Index
from ratta._index.view import IndexView
from ratta._ledger.rounds import Audits, StoredRound
from ratta._ledger.state import BULK, State
from ratta._model.evidence import to_prediction
from ratta._model.fitting import Fit
from ratta._model.model import Model
from ratta._model.texts import Descriptions
from ratta._project.audit import place_round
from ratta._project.goals import claims_of
from ratta._project.images import Labelled

PERSON = "person"
MODEL = "model"
_MOST_CHANGED = 0.02
"""The share of the unseen images whose answers may have changed, for a plain audit to go on in its round."""


@dataclass(frozen=True, slots=True)
class Answer:
    image: str
    id: str
    label: str
    """The name of a class, or "none of these"."""
    score: float
    by: str
    """`person`, `model`, or `bulk` for a person's label of an image that was never on the screen."""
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


class Audit(NamedTuple):
    """One plain round, or the rounds of one attempt at a goal."""

    stored: tuple[StoredRound, ...]
    rounds: tuple[Round, ...]

    @property
    def answered(self) -> int:
        return sum(len(each.answered) for each in self.rounds)

    @property
    def passed_over(self) -> int:
        """The images inside the audit that have no answer."""
        return sum(int((each.labels[each.sample] == UNLABELLED).sum()) for each in self.rounds)

    @property
    def last_drawn(self) -> int:
        return max(each.last_drawn for each in self.stored)


@dataclass(frozen=True)
class Snapshot:
    """Its arrays are shared between threads, and are not to be changed."""

    state: State
    index: Index
    images: IndexView
    taught: Labelled
    """The labels that the model learns from, which include the audits of a goal."""
    audited: Labelled
    fit: Fit | None
    """None while the index is empty."""
    salt: int
    audits: Audits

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
    def exported(self) -> tuple[Array, Array]:
        """The outputs [images] and the scores [images] that an export gives, from a full pass."""
        outputs, scores = self.fixed
        if not (is_open := outputs == UNLABELLED).any():
            return self.fixed
        return np.where(is_open, self.predicted[0], outputs), np.where(is_open, self.predicted[1], scores)

    @cached_property
    def known_answers(self) -> Array:
        """[images]: the exported outputs, or `UNLABELLED` where it would take a long pass to know them."""
        assert self.fit
        outputs = self.fixed[0]
        stored, plain = self.audits.plain, self.plain_round
        if stored and plain and stored.population.model == self.model_key:
            frozen = np.full(len(outputs), UNLABELLED)
            frozen[plain.rows] = plain.answers
            return np.where(outputs == UNLABELLED, frozen, outputs)
        is_small = len(self.sample.rows) == len(outputs)
        return (
            self.exported[0]
            if is_small or (self.audit.rounds and self.fit.features.fits_in_memory)
            else outputs
        )

    @cached_property
    def goes_on_auditing(self) -> bool:
        """Whether the plain round still speaks of nearly all the exported answers, and of few others."""
        if (plain := self.plain_round) is None or self.fit is None:
            return False
        unseen = self.standing.unseen.sum()
        changed = max(unseen, (plain.labels == UNLABELLED).sum()) - plain.holds(self.known_answers).sum()
        return bool(changed <= _MOST_CHANGED * unseen)

    @cached_property
    def fixed(self) -> tuple[Array, Array]:
        """The outputs [images] and the scores [images] that do not follow the model, or else `UNLABELLED`.

        They are people's labels and, while there is a goal, the answers that were frozen for its audit.
        """
        scores = np.ones(len(self.images), np.float32)
        if self.audits.goal is None:
            return self.given, scores
        for stored, each in zip(self.audits.attempt, self.standing.rounds, strict=False):
            is_frozen = each.holds(self.standing.fixed)
            scores[each.rows[is_frozen]] = stored.population.scores[is_frozen]
        scores[self.given != UNLABELLED] = 1
        return self.standing.fixed, scores

    @cached_property
    def standing(self) -> Standing:
        """An attempt at a goal stands for as long as the project has the classes that it began with."""
        state, audits = self.state, self.audits
        bulk = np.full(len(self.images), UNLABELLED, np.int32)
        unchecked = self.images.rows_of(state.unchecked)
        bulk[unchecked] = self.given[unchecked]
        labels = np.where(bulk == UNLABELLED, self.given, UNLABELLED)
        skipped = np.zeros(len(self.images), bool)
        skipped[self.images.rows_of(state.skipped)] = True
        attempt = None
        if audits.attempt and self.has_classes_of(audits.attempt[0]):
            latest = max(each.last_drawn for each in audits.attempt)
            rounds = tuple(
                place_round(each, state, self.images, labels, each.last_drawn == latest)
                for each in audits.attempt
            )
            claims = claims_of(audits.attempt[0].population.goal, state)
            attempt = Attempt(rounds, claims, risk_of(audits.attempts - 1))
        return Standing(labels, bulk, skipped, attempt, audits.attempts)

    @cached_property
    def plain_round(self) -> Round | None:
        """The latest audit that was not for a goal, if it stands."""
        if (stored := self.audits.plain) is None or not self.has_classes_of(stored):
            return None
        return place_round(stored, self.state, self.images, self.standing.labels, is_open=True)

    @cached_property
    def audit(self) -> Audit:
        """The rounds that the status speaks of: the latest that have an answer, or else the latest."""
        standing = [Audit(self.audits.attempt, self.standing.rounds)] if self.standing.attempt else []
        if self.audits.plain and self.plain_round:
            standing.append(Audit((self.audits.plain,), (self.plain_round,)))
        return max(standing, key=lambda each: (each.answered > 0, each.last_drawn), default=Audit((), ()))

    @cached_property
    def beliefs(self) -> Beliefs:
        assert self.fit
        state, sample = self.state, self.sample
        answers, probabilities = judge(self.fit.lesson.learner, sample.scores, sample.archive.seen)
        asked = [each for each in self.audits.asked if state.is_checked(each.image_id)]
        outcomes = Outcomes(
            np.array([each.doubt for each in asked]),
            np.array([state.label_of(each.image_id) != state.heir(each.answer) for each in asked], bool),
            np.array([each.is_random for each in asked], bool),
        )
        return beliefs_of(sample.rows, answers, probabilities, outcomes)

    @cached_property
    def model_key(self) -> str:
        """A digest of all that the model's answers come from."""
        assert self.fit
        return digest([*self.taught, *self.fit.features.prior.names], self.images.version, code_digest())

    def has_classes_of(self, stored: StoredRound) -> bool:
        return stored.population.classes == self.state.output_ids

    def probabilities(self, rows: Array) -> Array:
        """[rows, outputs]: the model's own, labelled or not."""
        assert self.fit
        return self.fit.probabilities(self.fit.features.at(rows))

    def judged(self, rows: Array) -> tuple[Array, Array]:
        """Return the model's answers [rows], and the probabilities [rows, outputs] behind its doubts."""
        assert self.fit
        seen = self.fit.features.at(rows)
        return judge(self.fit.lesson.learner, self.fit.scores(seen), seen)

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
            fixed, frozen_scores = (each[rows] for each in self.fixed)
            outputs = np.where(fixed == UNLABELLED, self.fit.lesson.learner.answers(probabilities), fixed)
            own = np.where(
                fixed == UNLABELLED, probabilities[np.arange(len(outputs)), outputs], frozen_scores
            )
            givers = np.where(self.standing.unseen[rows], np.where(given == UNLABELLED, MODEL, BULK), PERSON)
            columns = (outputs.tolist(), own.tolist(), givers.tolist(), probabilities)
            for output, score, by, row in zip(*columns, strict=True):
                sample = next(samples)
                every = dict(zip(names, row.tolist(), strict=True)) if scores else None
                yield Answer(sample.source, sample.id, names[output], score, by, every)

    def audited_answers(self) -> Iterator[tuple[int, int, int]]:
        """Give the row, the label and the audited output of each answered draw, in the order drawn."""
        for each in self.audit.rounds:
            places = each.answered[each.rows[each.answered] != GONE]
            columns = (column[places].tolist() for column in (each.rows, each.labels, each.answers))
            yield from zip(*columns, strict=True)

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
