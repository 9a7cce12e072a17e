"""The images to ask about next, each with the reason in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ratta._base import limits
from ratta._base.samples import group_numbers
from ratta._base.work import counted
from ratta._core.arrays import Array
from ratta._core.learning import choosing
from ratta._ledger.state import AUDIT, FIND, NONE_OF_THESE, TEACH, VERIFY, State
from ratta._project.snapshot import Snapshot

_AUDIT_REASON = "Drawn at random, to measure accuracy."
_VERIFY_REASON = "It is among the likeliest errors."
_SAMPLE_REASON = "Drawn at random, to test the model's doubts."


@dataclass(frozen=True)
class Question:
    image: str
    id: str
    label: str | None
    """The model's answer. An audit does not show it."""
    score: float | None
    reason: str
    purpose: str = TEACH
    """`teach`, `verify`, `audit` or `find`."""
    burst: tuple[str, ...] = ()
    """All the images of its burst, if it is of one. Its label stands for them all."""


def teaching_questions(snapshot: Snapshot, count: int, held: Sequence[str] = ()) -> list[Question]:
    """`held` are the ids of images that have been asked about, and not yet answered. They come first."""
    if (fit := snapshot.fit) is None:
        return []
    images = snapshot.images
    sample = snapshot.sample
    events = snapshot.events.of(sample.rows)
    askable = free_to_ask(snapshot)[events]
    if snapshot.events.bursts is not None:  # A burst is asked about once, by one image.
        askable &= sample.holds(_telling_rows(snapshot, np.unique(events[askable]), held))
    if not askable.any():
        return []
    limits.QUESTIONS.check(min(count, int(askable.sum())), "a batch to teach with")
    opening = np.flatnonzero(askable & sample.holds(images.rows_of(set(held)))).tolist()
    samples = images.samples(sample.rows.tolist())
    files = np.array(group_numbers(each.id for each in samples))
    groups = files if files.max() + 1 < len(files) else None
    chosen = choosing.choose(
        sample.archive, fit.lesson, sample.scores, askable, count, held=opening, groups=groups
    )
    reasons = [_reason(each, snapshot.state.output_names) for each in chosen]
    return _questions(snapshot, events[[each.row for each in chosen]], reasons, TEACH, held)


def finding_questions(
    snapshot: Snapshot, class_id: int, count: int, held: Sequence[str] = ()
) -> list[Question]:
    """Return the unseen images that are likeliest to be of a class or a group."""
    if (fit := snapshot.fit) is None:
        return []
    if fit.features.fits_in_memory:
        rows = np.arange(len(snapshot.images))
        blocks = (fit.probabilities(seen) for _, seen in fit.features.blocks())
        chances = np.concatenate([_chance_of(class_id, block, snapshot.state) for block in blocks])
    else:
        rows = snapshot.sample.rows
        chances = _chance_of(class_id, snapshot.probabilities(rows), snapshot.state)
    places = np.flatnonzero(free_to_ask(snapshot)[snapshot.events.of(rows)])
    ranked = snapshot.events.of(rows[places[np.argsort(-chances[places], kind="stable")]])
    return find_questions(snapshot, first_of(snapshot, ranked, count, held), class_id, held)


def find_questions(snapshot: Snapshot, events: Array, class_id: int, held: Sequence[str]) -> list[Question]:
    reason = f'It is among the likeliest to be "{snapshot.state.name_of(class_id)}".'
    return _questions(snapshot, events, [reason] * len(events), FIND, held)


def verify_questions(snapshot: Snapshot, events: Array, held: Sequence[str]) -> list[Question]:
    """Those with the same answer come together, so that they can be looked at side by side."""
    questions = _questions(snapshot, events, [_VERIFY_REASON] * len(events), VERIFY, held)
    return sorted(questions, key=lambda each: each.label or "")


def sample_questions(snapshot: Snapshot, events: Array, held: Sequence[str]) -> list[Question]:
    return _questions(snapshot, events, [_SAMPLE_REASON] * len(events), TEACH, held)


def audit_questions(snapshot: Snapshot, events: Array) -> list[Question]:
    samples = snapshot.images.samples(_telling_rows(snapshot, events, snapshot.state.drawn).tolist())
    return [
        Question(each.source, each.id, None, None, _AUDIT_REASON, AUDIT, _burst(snapshot, event))
        for each, event in zip(samples, events.tolist(), strict=True)
    ]


def free_to_ask(snapshot: Snapshot) -> Array:
    """Return [events]: whether each is unseen, not skipped, and not held for an audit."""
    free = snapshot.assessment.standing.askable.copy()
    free[snapshot.events.named(snapshot.state.waiting)] = False
    return free


def first_of(snapshot: Snapshot, ranked: Array, count: int, held: Sequence[str]) -> Array:
    """Return up to `count` events that are free to ask: those `held`, and then the first of the `ranked`."""
    events = np.concatenate([snapshot.events.named(set(held)), ranked])
    return distinct(events[free_to_ask(snapshot)[events]])[:count]


def distinct(events: Array) -> Array:
    """Keep the first of each, in order."""
    return events[np.sort(np.unique(events, return_index=True)[1])]


def _questions(
    snapshot: Snapshot, events: Array, reasons: Sequence[str], purpose: str, held: Sequence[str]
) -> list[Question]:
    if snapshot.fit is None or not len(events):
        return []
    assessment = snapshot.assessment
    rows = _telling_rows(snapshot, events, held)
    if snapshot.events.bursts is None:
        answers, scores = assessment.guess(snapshot.fit.features.at(rows))
    else:
        answers, scores = assessment.best(assessment.chances(events))
    names = map(assessment.grading.name_of, answers.tolist())
    columns = (snapshot.images.samples(rows.tolist()), names, scores.tolist(), reasons, events.tolist())
    return [
        Question(sample.source, sample.id, name, score, reason, purpose, _burst(snapshot, event))
        for sample, name, score, reason, event in zip(*columns, strict=True)
    ]


def _telling_rows(snapshot: Snapshot, events: Array, asked: Iterable[str]) -> Array:
    """Return the row by which each event is asked about: one that was `asked`, or the least empty."""
    if snapshot.events.bursts is None or not len(events):
        return events
    rows = snapshot.events.rows(events)
    shows = snapshot.probabilities(rows)[:, :-1][:, ~snapshot.background].sum(1)
    return snapshot.events.least(rows, events, -shows, ~np.isin(rows, snapshot.images.rows_of(set(asked))))


def _burst(snapshot: Snapshot, event: int) -> tuple[str, ...]:
    rows = snapshot.events.rows(np.array([event])).tolist()
    return tuple(sorted(each.source for each in snapshot.images.samples(rows))) if rows[1:] else ()


def _chance_of(class_id: int, probabilities: Array, state: State) -> Array:
    if class_id == NONE_OF_THESE:
        return probabilities[:, -1]
    return probabilities[:, :-1][:, state.members(class_id)].sum(1).clip(max=1)


def _reason(question: choosing.ChosenImage, names: tuple[str, ...]) -> str:
    named = [f'"{names[output]}"' for output in question.outputs]
    others = counted(question.alike, "other image")
    if question.why is choosing.Why.SEARCH:
        return f"It may be {named[0]}, which has no label yet."
    if question.why is choosing.Why.CLOSE_CALL:
        company = f", as do about {others}" if question.alike > 1 else ""
        return f"It lies between {named[0]} and {named[1]}{company}."
    if question.alike > 1:
        return f"It stands for about {others} that no label describes yet."
    return "No labelled image is much like it."
