"""Finishing an archive to a goal, on arrays, by the policy and the proof that a project uses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.claims import Claim
from ratta._core.goal.codes import Codebook
from ratta._core.goal.doubt import Outcomes, beliefs_of, chances_of
from ratta._core.goal.policy import Action, Step, next_step
from ratta._core.goal.proof import risk_of
from ratta._core.goal.rounds import Round
from ratta._core.goal.standing import Attempt, Standing
from ratta._core.learning.choosing import choose
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import SurveyedArchive

USUAL_BATCH = 10
_RANDOM_ACTIONS = (Action.SAMPLE, Action.DRAW, Action.EXTEND, Action.BEGIN)


class Fitted(NamedTuple):
    chances: Array
    """[images, outputs]."""
    choose: Callable[[Array, int], Array]
    """Gives so many rows to teach with, among those that are askable [images]."""

    @property
    def answers(self) -> Array:
        return self.chances.argmax(1)


Fitter = Callable[[Array], Fitted]
"""From each image's label [images], or `UNLABELLED`."""


def fit_ours(archive: SurveyedArchive, labels: Array) -> Fitted:
    rows = np.flatnonzero(labels != UNLABELLED)
    space = archive.survey.space
    lesson = learn(space, archive.seen.take(rows), labels[rows])
    scores = lesson.learner.scores(space, archive.seen)

    def to_teach(askable: Array, count: int) -> Array:
        return np.array([each.row for each in choose(archive, lesson, scores, askable, count)], np.int64)

    return Fitted(chances_of(lesson.learner, scores, archive.seen), to_teach)


class Finishing:
    """A project in memory. Between batches, a caller may change `labels`, `bulk`, `skipped` and `claims`."""

    def __init__(self, fit: Fitter, told: Array, claims: Sequence[Claim], seed: int) -> None:
        """`told` [images] is what the person answers."""
        self.claims = tuple(claims)
        self.told = told
        self.labels = np.full(len(told), UNLABELLED)
        self.bulk = self.labels.copy()
        self.skipped = np.zeros(len(told), bool)
        self.attempt: Attempt | None = None
        self.attempts = 0
        self.forecasts: list[tuple[int, int]] = []
        """Before each batch: the looks so far, and the forecast of those left."""
        self.drawn = 0
        self._fit = fit
        self._random = np.random.default_rng(seed)
        self._outcomes = Outcomes(np.empty(0), np.empty(0, bool), np.empty(0, bool))

    @property
    def looks(self) -> int:
        return int((self.labels != UNLABELLED).sum())

    def standing(self) -> Standing:
        attempt = self.attempt
        if attempt:
            rounds = tuple(replace(each, labels=self.labels[each.rows]) for each in attempt.rounds)
            attempt = attempt._replace(rounds=rounds)
        return Standing(self.labels.copy(), self.bulk.copy(), self.skipped.copy(), attempt, self.attempts)

    def exported(self) -> Array:
        fixed = self.standing().fixed
        return np.where(fixed == UNLABELLED, self._fitted().answers, fixed)

    def run(self, batch: int = USUAL_BATCH) -> "Finishing":
        while len(rows := self.ask(batch)):
            self.labels[rows] = self.told[rows]
        return self

    def ask(self, batch: int) -> Array:
        """Return the next rows to label, which are none once the goal is met."""
        standing = self.standing()
        fitted = self._fitted()
        book = Codebook(fitted.chances.shape[1] - 1)
        beliefs = beliefs_of(np.arange(len(self.told)), fitted.chances, book, self._outcomes)
        step = next_step(standing, self.claims, beliefs)
        self.forecasts.append((self.looks, step.looks_left))
        rows = self.take(step, min(batch, step.batch), standing.askable, fitted)
        is_random = np.full(len(rows), step.action in _RANDOM_ACTIONS)
        new = (1 - fitted.chances[rows].max(1), fitted.answers[rows] != self.told[rows], is_random)
        self._outcomes = Outcomes(*map(np.concatenate, zip(self._outcomes, new, strict=True)))
        return rows

    def take(self, step: Step, count: int, askable: Array, fitted: Fitted) -> Array:
        """Return the rows that a step asks about, freezing and drawing as it says."""
        if step.action is Action.TEACH:
            return fitted.choose(askable, count)
        if step.action is Action.SAMPLE:
            return self._random.permutation(np.flatnonzero(askable))[:count]
        if step.action is Action.BEGIN:
            self.attempt = Attempt((), self.claims, risk_of(self.attempts))
            self.attempts += 1
            self._freeze(self.labels == UNLABELLED, fitted)
        if step.action is Action.EXTEND:
            self._freeze(self.standing().uncovered, fitted)
        if step.action in _RANDOM_ACTIONS:
            return self._draw(step.home if step.action is Action.DRAW else -1, askable, count)
        return step.rows[:count]

    def _fitted(self) -> Fitted:
        return self._fit(np.where(self.labels == UNLABELLED, self.bulk, self.labels))

    def _freeze(self, population: Array, fitted: Fitted) -> None:
        assert self.attempt
        rows = self._random.permutation(np.flatnonzero(population))
        answers = np.where(self.bulk == UNLABELLED, fitted.answers, self.bulk)[rows]
        self.attempt = self.attempt._replace(rounds=(*self.attempt.rounds, Round.new(rows, answers)))

    def _draw(self, home: int, askable: Array, count: int) -> Array:
        assert self.attempt
        rounds = list(self.attempt.rounds)
        old = rounds[home]
        exits, is_draw = old.next_exits(askable, count)
        rounds[home] = replace(
            old,
            exits=np.concatenate([old.exits, exits]),
            is_draw=np.concatenate([old.is_draw, is_draw]),
            counted=len(old.exits) + len(exits),
        )
        self.attempt = self.attempt._replace(rounds=tuple(rounds))
        self.drawn += int(is_draw.sum())
        return old.rows[exits[is_draw]]
