"""The images to ask about next, each with the reason in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratta._base import limits
from ratta._base.samples import group_numbers
from ratta._base.work import counted
from ratta._core.arrays import Array, best
from ratta._core.learning import choosing
from ratta._ledger.state import AUDIT, FIND, NONE_OF_THESE, TEACH, VERIFY, State
from ratta._project.snapshot import Snapshot

_AUDIT_REASON = "Drawn at random, to measure accuracy."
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


def teaching_questions(snapshot: Snapshot, count: int, held: Sequence[str] = ()) -> list[Question]:
    """`held` are the ids of images that have been asked about, and not yet answered. They come first."""
    if (fit := snapshot.fit) is None:
        return []
    images = snapshot.images
    sample = snapshot.sample
    askable = free_to_ask(snapshot)[sample.rows]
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
    return _questions(snapshot, sample.rows[[each.row for each in chosen]], reasons, TEACH)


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
    places = np.flatnonzero(free_to_ask(snapshot)[rows])
    ranked = rows[places[best(chances[places], min(count, len(places)))]] if len(places) else places
    return find_questions(snapshot, first_of(snapshot, ranked, count, held), class_id)


def find_questions(snapshot: Snapshot, rows: Array, class_id: int) -> list[Question]:
    name = snapshot.state.name_of(class_id)
    chances = _chance_of(class_id, snapshot.probabilities(rows), snapshot.state).tolist() if len(rows) else []
    reasons = [f'The model gives it {chance:.0%} of being "{name}".' for chance in chances]
    return _questions(snapshot, rows, reasons, FIND)


def verify_questions(snapshot: Snapshot, rows: Array) -> list[Question]:
    """Those with the same answer come together, so that they can be looked at side by side."""
    questions = _questions(snapshot, rows, ["It is among the likeliest errors."] * len(rows), VERIFY)
    return sorted(questions, key=lambda each: each.label or "")


def sample_questions(snapshot: Snapshot, rows: Array) -> list[Question]:
    return _questions(snapshot, rows, [_SAMPLE_REASON] * len(rows), TEACH)


def audit_questions(snapshot: Snapshot, rows: Array) -> list[Question]:
    samples = snapshot.images.samples(rows.tolist())
    return [Question(each.source, each.id, None, None, _AUDIT_REASON, AUDIT) for each in samples]


def free_to_ask(snapshot: Snapshot) -> Array:
    """Return [images]: whether each is unseen, not skipped, and not held for an audit."""
    free = snapshot.assessment.standing.askable.copy()
    free[snapshot.images.rows_of(snapshot.state.waiting)] = False
    return free


def first_of(snapshot: Snapshot, ranked: Array, count: int, held: Sequence[str]) -> Array:
    """Return up to `count` rows that are free to ask: those `held`, and then the first of the `ranked`."""
    held_rows = snapshot.images.rows_of(set(held))
    rows = np.concatenate([held_rows, ranked[~np.isin(ranked, held_rows)]])
    return rows[free_to_ask(snapshot)[rows]][:count]


def _questions(snapshot: Snapshot, rows: Array, reasons: Sequence[str], purpose: str) -> list[Question]:
    if snapshot.fit is None or not len(rows):
        return []
    assessment = snapshot.assessment
    answers, scores = assessment.guess(snapshot.fit.features.at(rows))
    columns = (snapshot.images.samples(rows.tolist()), answers.tolist(), scores.tolist(), reasons)
    return [
        Question(sample.source, sample.id, assessment.grading.name_of(answer), score, reason, purpose)
        for sample, answer, score, reason in zip(*columns, strict=True)
    ]


def _chance_of(class_id: int, probabilities: Array, state: State) -> Array:
    if class_id == NONE_OF_THESE:
        return probabilities[:, -1]
    return probabilities[:, :-1][:, state.members(class_id)].sum(1).clip(max=1)


def _reason(question: choosing.Question, names: tuple[str, ...]) -> str:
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
