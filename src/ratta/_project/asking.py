"""Giving the next questions, and storing what an audit needs in order to count their answers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.claims import Recall
from ratta._core.goal.policy import Action, Step, audit_step, next_step
from ratta._core.goal.rounds import Round
from ratta._ledger import rounds
from ratta._ledger.ledger import Ledger
from ratta._ledger.replay import replay
from ratta._ledger.rounds import Asked, Goal, Population, StoredRound
from ratta._ledger.state import State
from ratta._project import questions
from ratta._project.grading import Grading
from ratta._project.keys import audit_order
from ratta._project.questions import Question
from ratta._project.snapshot import Snapshot

_MOST_NOTED = 500
"""Draws of a plain audit: the doubts of more would not help a forecast."""


class _Draw(NamedTuple):
    """Draws that have been worked out from a snapshot, and are not yet stored."""

    events: Array
    """Those to ask about: any that were drawn before, and then the new ones."""
    source: StoredRound | Population | None = None
    """The round that the new ones come from. A population is that of a new round."""
    exits: Array = np.empty(0, np.int64)
    new: int = 0
    for_goal: bool = False


class Asker:
    def __init__(self, ledger: Ledger, present: Callable[[], Snapshot]) -> None:
        """`present` gives the project as it is now."""
        self._ledger = ledger
        self._present = present

    def set_goal(self, goal: Goal) -> None:
        """A plain audit cannot serve a goal, so its open draws are released."""
        snapshot = self._present()
        with self._ledger.writing() as (connection, state):
            if goal != snapshot.audits.goal:
                rounds.add_goal(connection, goal)
            if (goal.accuracy or goal.recall) and snapshot.assessment.standing.attempt is None:
                rounds.release(connection, state)

    def release(self) -> int:
        self._present()  # The draws of an older format must have their round first.
        with self._ledger.writing() as (connection, state):
            return rounds.release(connection, state)

    def adopt_old_audit(self, now: Snapshot, snapshot_of: Callable[[State], Snapshot]) -> None:
        """Make a round of the draws of format 1, with the answers that the labels of their time give."""
        with self._ledger.file.reading() as connection:
            earlier = replay(connection, rounds.revision_before_draws(connection), State())
        if now.at_level(None).grading.understands(scheme := Grading(earlier).scheme):
            then = snapshot_of(replace(earlier, audited={}))
            order = audit_order(then.images.ids, then.salt)
            population = _frozen(then, order[then.assessment.standing.unseen[order]], None)
        else:  # Its figures are withheld, so the round need only say which classes it was for.
            population = replace(_frozen(now, np.empty(0, np.int64), None), scheme=scheme)
        draws = np.flatnonzero(np.isin(population.rows, now.events.named(now.state.drawn)))
        with self._ledger.writing() as (connection, state):
            if rounds.read_version(connection, state) == now.audits.version:
                rounds.add_exits(connection, rounds.add_round(connection, population), draws, len(draws))

    def questions(self, snapshot: Snapshot, count: int, held: Sequence[str] = ()) -> list[Question]:
        """Return what brings the goal nearest, or with no goal, what teaches most.

        Nothing is drawn while questions are `held`, since one of them could become an audit.
        """
        claims = snapshot.assessment.claims
        if not claims or snapshot.fit is None:
            return questions.teaching_questions(snapshot, count, held)
        step = next_step(snapshot.assessment.standing, claims, snapshot.assessment.beliefs)
        if step.action is Action.STOP:
            return []
        if len(waiting := _waiting(snapshot)):
            return questions.audit_questions(snapshot, waiting[:count])
        count = min(count, max(step.batch, len(held)))
        if step.action in (Action.DRAW, Action.EXTEND, Action.BEGIN):
            if len(events := questions.first_of(snapshot, waiting, count, held)):
                return questions.verify_questions(snapshot, events, held)
            drawn = self._stored(snapshot, _for_goal(snapshot, step, count))
            return self.questions(self._present(), count) if drawn is None else drawn
        asked = _chosen(snapshot, step, count, held)
        noted = _noted(snapshot, asked, step.action is Action.SAMPLE, for_goal=False)
        with self._ledger.file.writing() as connection:
            rounds.add_asked(connection, noted)
        return asked

    def audit_questions(self, count: int, draws_more: bool) -> list[Question]:
        """Return random images, and the same ones until they are answered, skipped or released."""
        while (snapshot := self._present()).fit:
            # Counted in this snapshot, since an answer may land at any moment.
            waiting = snapshot.images.rows_of(snapshot.state.waiting - snapshot.state.skipped)
            if not (wanted := count if draws_more else min(count, len(waiting))):
                break
            if (drawn := self._stored(snapshot, _on_request(snapshot, wanted))) is not None:
                return drawn
        return []

    def passed_over(self) -> list[Question]:
        """Return the draws that count and have no answer, such as the skipped ones."""
        snapshot = self._present()
        events = [
            each.rows[np.intersect1d(each.unanswered, each.draws)]
            for each in snapshot.assessment.audit.rounds
        ]
        drawn = self._stored(snapshot, _Draw(np.concatenate([np.empty(0, np.int64), *events])))
        return self.passed_over() if drawn is None else drawn

    def _stored(self, snapshot: Snapshot, draw: _Draw) -> list[Question] | None:
        """Store the draws at once, or give None if the project has changed since they were worked out."""
        asked = questions.audit_questions(snapshot, draw.events)
        if not draw.new and snapshot.state.drawn >= {each.id for each in asked}:
            return asked
        new = asked[len(asked) - draw.new :][: None if draw.for_goal else _MOST_NOTED]
        noted = _noted(snapshot, new, is_random=True, for_goal=draw.for_goal)
        with self._ledger.writing() as (connection, state):
            if rounds.read_version(connection, state) != snapshot.audits.version:
                return None
            if isinstance(draw.source, Population):
                rounds.release(connection, state)
                rounds.add_exits(connection, rounds.add_round(connection, draw.source), draw.exits, draw.new)
            elif draw.source and draw.new:
                rounds.add_exits(connection, draw.source.id, draw.exits, draw.new)
            rounds.add_asked(connection, noted)
            rounds.hold(connection, (each.id for each in asked))
        return asked


def _chosen(snapshot: Snapshot, step: Step, count: int, held: Sequence[str]) -> list[Question]:
    if step.action is Action.TEACH:
        return questions.teaching_questions(snapshot, count, held)
    if step.action is Action.SAMPLE:
        shuffled = np.random.default_rng(snapshot.salt).permutation(snapshot.assessment.beliefs.rows)
        return questions.sample_questions(snapshot, questions.first_of(snapshot, shuffled, count, held), held)
    events = questions.first_of(snapshot, step.rows, count, held)
    if isinstance(step.claim, Recall):
        return questions.find_questions(
            snapshot, events, snapshot.assessment.grading.ids[step.claim.output], held
        )
    return questions.verify_questions(snapshot, events, held)


def _noted(snapshot: Snapshot, asked: Sequence[Question], is_random: bool, for_goal: bool) -> list[Asked]:
    if not asked:
        return []
    assessment, grading = snapshot.assessment, snapshot.assessment.grading
    snapshot.images.rows_of(each.id for each in asked)  # One look-up for them all.
    events = snapshot.events.of(np.array([snapshot.images.rows[each.id] for each in asked]))
    answers, scores = assessment.best(assessment.chances(events))
    return [
        Asked(each.id, grading.level, grading.label_of(answer), 1 - score, is_random, for_goal)
        for each, answer, score in zip(asked, answers.tolist(), scores.tolist(), strict=True)
    ]


def _waiting(snapshot: Snapshot) -> Array:
    """Return the events that are held for an audit, and neither answered nor skipped, in the order drawn."""
    assessment = snapshot.assessment
    held = snapshot.events.named(snapshot.state.waiting)
    standing = [*assessment.standing.rounds, *filter(None, [assessment.plain_round])]
    drawn = questions.distinct(np.concatenate([*(each.rows[each.unanswered] for each in standing), held]))
    return drawn[np.isin(drawn, held) & assessment.standing.askable[drawn]]


def _open_draws(snapshot: Snapshot, standing: Sequence[Round]) -> Array:
    """Return the events that were drawn and may be asked, released or not. No new draw may pass them."""
    events = np.concatenate([np.empty(0, np.int64), *(each.rows[each.unanswered] for each in standing)])
    return events[snapshot.assessment.standing.askable[events]]


def _for_goal(snapshot: Snapshot, step: Step, count: int) -> _Draw:
    standing = snapshot.assessment.standing
    if step.action is not Action.BEGIN and len(events := _open_draws(snapshot, standing.rounds)):
        return _Draw(events[:count])
    if step.action is Action.DRAW:
        return _more(snapshot, snapshot.audits.attempt[step.home], standing.rounds[step.home], count)
    is_new = step.action is Action.BEGIN
    events = np.flatnonzero(standing.unseen if is_new else standing.uncovered)
    seed = [snapshot.salt, standing.attempts, 0 if is_new else len(standing.rounds)]
    order = np.random.default_rng(seed).permutation(events)
    return _first(snapshot, _frozen(snapshot, order, standing.attempts - (not is_new)), count)


def _on_request(snapshot: Snapshot, count: int) -> _Draw:
    """Go on in the latest round that still speaks of the exported answers, or else begin a plain one."""
    standing, audits = snapshot.assessment.standing, snapshot.audits
    if audits.goal and standing.attempt:
        open_draws = [len(_open_draws(snapshot, [each])) for each in standing.rounds]
        if any(open_draws) or not standing.askable.any():
            home = int(np.argmax(open_draws))
            return _more(snapshot, audits.attempt[home], standing.rounds[home], count)
        return _for_goal(snapshot, audit_step(standing), count)
    if (
        audits.plain
        and snapshot.assessment.plain_round
        and (snapshot.assessment.goes_on_auditing or len(_waiting(snapshot)))
    ):
        return _more(snapshot, audits.plain, snapshot.assessment.plain_round, count)
    salt = snapshot.salt ^ (audits.plain.id if audits.plain else 0)
    if snapshot.events.bursts is None:
        order = audit_order(snapshot.images.ids, salt)
    else:
        order = np.random.default_rng(salt).permutation(len(snapshot.events))
    return _first(snapshot, _frozen(snapshot, order[standing.unseen[order]], None), count)


def _more(snapshot: Snapshot, stored: StoredRound, placed: Round, count: int) -> _Draw:
    again = _open_draws(snapshot, [placed])[:count]
    exits, is_draw = placed.next_exits(snapshot.assessment.standing.askable, count - len(again))
    events = np.concatenate([again, placed.rows[exits[is_draw]]])
    return _Draw(events, stored, exits, int(is_draw.sum()), stored.population.attempt is not None)


def _first(snapshot: Snapshot, population: Population, count: int) -> _Draw:
    placed = Round.new(population.rows, population.answers[-1])
    exits, is_draw = placed.next_exits(snapshot.assessment.standing.askable, count)
    source = population if len(exits) else None
    return _Draw(
        placed.rows[exits[is_draw]], source, exits, int(is_draw.sum()), population.attempt is not None
    )


def _frozen(snapshot: Snapshot, events: Array, attempt: int | None) -> Population:
    """An unchecked bulk label is frozen as the answer, since it is what an export gives."""
    leaves = snapshot.at_level(None).grading
    levels = [snapshot.at_level(level) for level in (*range(1, 1 + len(leaves.scheme.levels)), None)]
    bulk = np.stack([each.standing.bulk[events] for each in levels])
    own, scores = (np.stack([each.predicted[part][events] for each in levels]) for part in (0, 1))
    answers = np.where(bulk == UNLABELLED, own, bulk)
    answers[-1], sets = leaves.stored(answers[-1])
    return Population(
        attempt=attempt,
        goal=snapshot.audits.goal,
        scheme=leaves.scheme,
        sets=sets,
        model=snapshot.model_key,
        index_version=snapshot.events.version,
        spread=attempt is None and snapshot.events.bursts is None and snapshot.images.has_parts,
        keys=snapshot.events.keys()[events],
        rows=events,
        answers=answers,
        scores=scores,
    )
