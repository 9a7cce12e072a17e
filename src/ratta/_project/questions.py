"""The images to ask about next, each with the reason in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratta._base import limits
from ratta._base.samples import group_numbers
from ratta._base.work import counted
from ratta._core.arrays import UNLABELLED
from ratta._core.learning import choosing
from ratta._project.snapshot import Snapshot

AUDIT_REASON = "Drawn at random, to measure accuracy."


@dataclass(frozen=True)
class Question:
    image: str
    id: str
    label: str | None
    """The model's answer. An audit does not show it."""
    score: float | None
    reason: str


def teaching_questions(snapshot: Snapshot, count: int, held: Sequence[str] = ()) -> list[Question]:
    """`held` are the ids of images that have been asked about, and not yet answered. They come first."""
    if (fit := snapshot.fit) is None:
        return []
    images = snapshot.images
    sample = snapshot.sample
    set_aside = images.rows_of(snapshot.state.skipped | snapshot.state.drawn)
    askable = (sample.given == UNLABELLED) & ~sample.holds(set_aside)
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
    outputs, scores, _ = fit.guess(sample.archive.seen.take(np.array([each.row for each in chosen])))
    names = snapshot.state.output_names
    return [
        Question(samples[each.row].source, samples[each.row].id, names[output], score, _reason(each, names))
        for each, output, score in zip(chosen, outputs.tolist(), scores.tolist(), strict=True)
    ]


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
