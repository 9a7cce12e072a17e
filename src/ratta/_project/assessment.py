"""A snapshot at one level of its tree: the answers to export, and the audits that speak of them."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.claims import Claim
from ratta._core.goal.doubt import Beliefs, Outcomes, beliefs_of, chances_of
from ratta._core.goal.proof import risk_of
from ratta._core.goal.rounds import GONE, Inverse, Round, count_exits, inverse_of
from ratta._core.goal.standing import Attempt, Standing
from ratta._core.learning.survey import ImageFeatures
from ratta._ledger.rounds import Population, StoredRound
from ratta._project.goals import claims_of
from ratta._project.grading import Grading
from ratta._project.keys import find_keys, keys_of

if TYPE_CHECKING:
    from ratta._project.snapshot import Snapshot

_MOST_CHANGED = 0.02
"""The share of the unseen images whose answers may have changed, for a plain audit to go on in its round."""


class Audit(NamedTuple):
    """One plain round, or the rounds of one attempt at a goal."""

    stored: tuple[StoredRound, ...]
    rounds: tuple[Round, ...]

    @property
    def answered(self) -> int:
        return sum(len(each.answered) for each in self.rounds)

    @property
    def wrong(self) -> int:
        return sum(
            int((each.labels[each.answered] != each.answers[each.answered]).sum()) for each in self.rounds
        )

    @property
    def passed_over(self) -> int:
        """The images inside the audit that have no answer."""
        return sum(int((each.labels[each.sample] == UNLABELLED).sum()) for each in self.rounds)

    @property
    def spread(self) -> bool:
        return any(each.population.spread for each in self.stored)

    @property
    def last_drawn(self) -> int:
        return max(each.last_drawn for each in self.stored)


class Assessment:
    """Every answer here is an event's, as a code of `grading`. The arrays are shared between threads."""

    def __init__(self, snapshot: "Snapshot", grading: Grading) -> None:
        self.snapshot = snapshot
        self.grading = grading
        self._state, self._events, self._audits = snapshot.state, snapshot.events, snapshot.audits

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        """Those of the goal, if it is for this level."""
        return claims_of(self._audits.goal, self.grading)

    @cached_property
    def given(self) -> Array:
        """[events]: a person's label, or `UNLABELLED` if there is none that is fine enough."""
        given = np.full(len(self._events), UNLABELLED, np.int32)
        looks = self.snapshot.event_labels
        given[list(looks)] = self.grading.codes_of(each.label for each in looks.values())
        return given

    @cached_property
    def standing(self) -> Standing:
        """A label that is coarser than this level counts as a skip: nobody could tell the class."""
        looks = self.snapshot.event_labels
        is_checked = np.zeros(len(self._events), bool)
        is_checked[[event for event, each in looks.items() if each.is_checked]] = True
        labels = np.where(is_checked, self.given, UNLABELLED)
        bulk = np.where(is_checked, UNLABELLED, self.given)
        skipped = is_checked & (labels == UNLABELLED)
        skipped[self._events.named(self._state.skipped)] = True
        return Standing(labels, bulk, skipped, self._attempt(labels), self._audits.attempts)

    @cached_property
    def plain_round(self) -> Round | None:
        """The latest audit that was not for a goal, if it stands."""
        if (stored := self._audits.plain) is None or not self.understands(stored):
            return None
        return self._placed(stored, self.standing.labels, is_open=True)

    @cached_property
    def audit(self) -> Audit:
        """The rounds that the status speaks of: the latest that have an answer, or else the latest."""
        audits = self._audits
        standing = [Audit(audits.attempt, self.standing.rounds)] if self.standing.attempt else []
        if audits.plain and self.plain_round:
            standing.append(Audit((audits.plain,), (self.plain_round,)))
        return max(standing, key=lambda each: (each.answered > 0, each.last_drawn), default=Audit((), ()))

    @cached_property
    def fixed(self) -> tuple[Array, Array]:
        """The answers [events] that do not follow the model, or else `UNLABELLED`, and their scores [events].

        They are people's labels and, while there is a goal, the answers that were frozen for its audit.
        """
        scores = np.ones(len(self._events), np.float32)
        if self._audits.goal is None:
            return self.given, scores
        for stored, each in zip(self._audits.attempt, self.standing.rounds, strict=False):
            is_frozen = each.holds(self.standing.fixed)
            scores[each.rows[is_frozen]] = stored.population.scores[self.grading.place, is_frozen]
        scores[self.given != UNLABELLED] = 1
        return self.standing.fixed, scores

    @cached_property
    def predicted(self) -> tuple[Array, Array]:
        """The model's own answers [events] and their scores [events], from a full pass."""
        if (fit := self.snapshot.fit) is None:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        if self._events.bursts is not None:
            return self.best(self.grading.chances(self.snapshot.burst_chances))
        if self.grading.level is None and not self._state.several:
            return fit.guesses.outputs, fit.guesses.scores
        answers, scores = zip(*(self.guess(seen) for _, seen in fit.features.blocks()), strict=True)
        return np.concatenate(answers), np.concatenate(scores)

    @cached_property
    def exported(self) -> tuple[Array, Array]:
        """The answers [events] and the scores [events] that an export gives, from a full pass."""
        answers, scores = self.fixed
        if not (is_open := answers == UNLABELLED).any():
            return self.fixed
        return np.where(is_open, self.predicted[0], answers), np.where(is_open, self.predicted[1], scores)

    @cached_property
    def known_answers(self) -> Array:
        """[events]: the exported answers, or `UNLABELLED` where it would take a long pass to know them."""
        snapshot = self.snapshot
        assert snapshot.fit
        answers = self.fixed[0]
        stored, plain = self._audits.plain, self.plain_round
        if stored and plain and stored.population.model == snapshot.model_key:
            return np.where(answers == UNLABELLED, plain.by_row(len(answers)).answers, answers)
        is_small = len(snapshot.sample.rows) == len(snapshot.images)
        is_quick = is_small or (self.audit.rounds and snapshot.fit.features.fits_in_memory)
        return self.exported[0] if is_quick else answers

    @cached_property
    def goes_on_auditing(self) -> bool:
        """Whether the plain round still speaks of nearly all the exported answers, and of few others."""
        if (plain := self.plain_round) is None or self.snapshot.fit is None:
            return False
        unseen = self.standing.unseen.sum()
        changed = max(unseen, (plain.labels == UNLABELLED).sum()) - plain.holds(self.known_answers).sum()
        return bool(changed <= _MOST_CHANGED * unseen)

    @cached_property
    def beliefs(self) -> Beliefs:
        state, grading, sample = self._state, self.grading, self.snapshot.sample
        asked = [each for each in self._audits.asked if each.level == grading.level]
        pairs = {each: (state.label_of(each.image_id), state.heir(each.answer)) for each in asked}
        known = {
            each: pair for each, pair in pairs.items() if state.is_checked(each.image_id) and None not in pair
        }
        labels, answers = (grading.codes_of(pair[side] or 0 for pair in known.values()) for side in (0, 1))
        outcomes = Outcomes(
            np.array([each.doubt for each in known]),
            labels != answers,
            np.array([each.is_random for each in known], bool),
        )
        events, chances = self.snapshot.pooled(sample.rows, sample.archive.seen, sample.scores)
        return beliefs_of(events, grading.chances(chances), grading.book, outcomes)

    def understands(self, stored: StoredRound) -> bool:
        """A round stands for as long as the project has the classes that it began with."""
        return self.grading.understands(stored.population.scheme)

    def chances(self, events: Array) -> Array:
        """Return the probabilities [events, outputs] that doubts come from."""
        assert self.snapshot.fit
        rows = self._events.rows(events)
        pooled, chances = self.snapshot.pooled(rows, self.snapshot.fit.features.at(rows))
        return self.grading.chances(chances[np.searchsorted(pooled, events)])

    def best(self, chances: Array) -> tuple[Array, Array]:
        answers = self.grading.book.best(chances)
        return answers, self.grading.book.chance_of(answers, chances)

    def guess(self, seen: ImageFeatures) -> tuple[Array, Array]:
        """Return the model's own answers [images] for some images, each alone, and their scores [images]."""
        fit, grading = self.snapshot.fit, self.grading
        assert fit
        learner, scores = fit.lesson.learner, fit.scores(seen)
        answers = grading.book.best(grading.chances(chances_of(learner, scores, seen)))
        return answers, grading.book.chance_of(answers, grading.chances(learner.probabilities(scores, seen)))

    def _placed(self, stored: StoredRound, labels: Array, is_open: bool) -> Round:
        """`labels` [events] are the checked ones. Only a round that `is_open` may have waiting draws."""
        population, state = stored.population, self._state
        answers = self.grading.restored(population.answers[self.grading.place], population.sets)
        events, inverse = self._located(population, answers)
        own_labels = np.full(len(events), UNLABELLED, np.int32)
        is_known = (labels != UNLABELLED) & (inverse.places != GONE)
        own_labels[inverse.places[is_known]] = labels[is_known]
        if len(gone := np.flatnonzero(events == GONE)):
            checked = {
                key: label
                for key, label in {**state.taught, **state.audited}.items()
                if state.is_checked(key)
            }
            codes = np.append(self.grading.codes_of(checked.values()), UNLABELLED)
            own_labels[gone] = codes[find_keys(population.keys[gone], keys_of(list(checked)))]
        counted = len(stored.exits)
        if is_open:
            settled = [*state.audited, *(state.skipped & state.drawn)]
            is_settled = np.isin(events[stored.exits], self._events.named(settled))
            is_settled |= np.isin(population.keys[stored.exits], keys_of(settled))
            counted = count_exits(stored.is_draw, own_labels[stored.exits] != UNLABELLED, is_settled)
        return Round(events, answers, own_labels, stored.exits, stored.is_draw, counted, inverse)

    def _located(self, population: Population, answers: Array) -> tuple[Array, Inverse]:
        """Return the events of a population, and the inverse. Both are kept until the index changes."""
        version = self._events.version
        if (kept := population.located.get(self.grading.level)) is None or kept[0] != version:
            is_same = version == population.index_version
            events = population.rows if is_same else find_keys(population.keys, self._events.keys())
            kept = (version, events, inverse_of(events, answers, len(self._events)))
            population.located[self.grading.level] = kept
        _, events, inverse = kept
        # The code of a set of classes differs from one snapshot to the next.
        return events, inverse_of(events, answers, len(self._events)) if population.sets else inverse

    def _attempt(self, labels: Array) -> Attempt | None:
        audits = self._audits
        if not audits.attempt or not all(map(self.understands, audits.attempt)):
            return None
        latest = max(each.last_drawn for each in audits.attempt)
        rounds = tuple(self._placed(each, labels, each.last_drawn == latest) for each in audits.attempt)
        first = audits.attempt[0].population
        # Its risk was spent on the level and the claims that it began with, and on no others.
        level = (
            first.goal.level if first.goal and (first.goal.level or 0) <= len(first.scheme.levels) else None
        )
        claims = claims_of(first.goal, self.grading) if level == self.grading.level else ()
        return Attempt(rounds, claims, risk_of(audits.attempts - 1))
