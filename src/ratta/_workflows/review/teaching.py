"""Questions as the page shows them: with the likely classes, and the labelled images most like each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratta._core.arrays import Array, best, nearest
from ratta._model.evidence import IMAGES_SHOWN
from ratta._model.fitting import Fit
from ratta._project.questions import teaching_questions
from ratta._project.snapshot import Snapshot

_LIKELY_CLASSES = 9
"""One for each number key."""
_MOST_COMPARED = 5000
"""Labelled images. Of more, an even sample will do."""


@dataclass(frozen=True)
class Likely:
    class_id: int
    score: float


@dataclass(frozen=True)
class Similar:
    id: str
    class_id: int


@dataclass(frozen=True)
class Card:
    id: str
    source: str
    reason: str
    likely: list[Likely]
    similar: list[Similar]


def cards(snapshot: Snapshot, count: int, held: Sequence[str] = ()) -> list[Card]:
    """`held` are images that the page has yet to answer. They come first, and the rest differ from them."""
    questions = teaching_questions(snapshot, count, held)
    if snapshot.fit is None or not questions:
        return []
    rows = np.array([snapshot.images.rows[each.id] for each in questions])
    class_ids = snapshot.state.output_ids
    found = []
    probabilities = snapshot.probabilities(rows)[:, :-1]
    similar = similar_labelled(snapshot, snapshot.fit, rows)
    for question, scores, alike in zip(questions, probabilities, similar, strict=True):
        likely = [Likely(class_ids[at], float(scores[at])) for at in best(scores, _LIKELY_CLASSES)]
        found.append(Card(question.id, question.image, question.reason, likely, alike))
    return found


def similar_labelled(snapshot: Snapshot, fit: Fit, rows: Array) -> list[list[Similar]]:
    examples = fit.examples
    some = slice(None, None, 1 + len(examples) // _MOST_COMPARED)
    samples, outputs = examples.samples[some], examples.labels[some]
    metric = fit.features.survey.space.metric
    found = nearest(metric(snapshot.images.embeddings(rows)), metric(examples.embeddings[some]), IMAGES_SHOWN)
    class_ids = snapshot.state.output_ids
    return [[Similar(samples[at].id, class_ids[outputs[at]]) for at in places] for places in found.rows]
