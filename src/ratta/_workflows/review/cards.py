"""Questions as the page shows them: with the likely classes, and the labelled images most like each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from ratta._core.arrays import Array, nearest
from ratta._ledger.state import AUDIT, Label, State
from ratta._model.evidence import IMAGES_SHOWN
from ratta._model.fitting import Fit
from ratta._project.questions import Question
from ratta._project.snapshot import Snapshot

_LIKELY_CLASSES = 9
_MOST_COMPARED = 5000
"""Labelled images. Of more, an even sample will do."""


class Likely(TypedDict):
    class_id: int
    score: float


@dataclass(frozen=True)
class Similar:
    id: str
    class_id: Label


@dataclass(frozen=True)
class Frame:
    id: str
    source: str


@dataclass(frozen=True)
class Card:
    id: str
    source: str
    purpose: str
    reason: str
    frames: list[Frame] | None
    """The images of its burst in the order taken, if it is of one. Its label stands for them all."""
    class_id: Label | None = None
    """The model's answer. An audit's card has neither this nor what follows."""
    likely: list[Likely] | None = None
    similar: list[Similar] | None = None


def cards(snapshot: Snapshot, questions: Sequence[Question]) -> list[Card]:
    """Return a card for each question. They are all blind, or none is."""
    blind = [
        Card(each.id, each.image, each.purpose, each.reason, _frames(snapshot, each)) for each in questions
    ]
    if snapshot.fit is None or all(each.purpose == AUDIT for each in questions):
        return blind
    state = snapshot.state
    rows = np.array([snapshot.images.rows[each.id] for each in questions])
    hints = (likeliest(snapshot.probabilities(rows), state), _similar_labelled(snapshot, snapshot.fit, rows))
    return [
        replace(card, class_id=state.label_named(each.label or ()), likely=likely, similar=similar)
        for card, each, likely, similar in zip(blind, questions, *hints, strict=True)
    ]


def _frames(snapshot: Snapshot, question: Question) -> list[Frame] | None:
    if len(question.burst) <= 1:
        return None
    rows = snapshot.events.rows(snapshot.events.named([question.id]))
    in_time = rows[np.argsort(snapshot.images.provenance().taken[rows], kind="stable")]
    return [Frame(each.id, each.source) for each in snapshot.images.samples(in_time.tolist())]


def likeliest(probabilities: Array, state: State) -> list[list[Likely]]:
    """Return each image's likeliest classes, and then its likeliest groups, from [images, outputs]."""
    classes = len(state.classes)
    of_nodes = probabilities[:, :-1] if state.several else state.tree.summed(probabilities[:, :-1])

    def nodes(scores: Array) -> list[int]:
        kinds = ((0, scores[:classes]), (classes, scores[classes:]))
        return [first + at for first, some in kinds for at in np.argsort(-some)[:_LIKELY_CLASSES].tolist()]

    return [
        [Likely(class_id=state.node_ids[at], score=float(row[at])) for at in nodes(row)] for row in of_nodes
    ]


def _similar_labelled(snapshot: Snapshot, fit: Fit, rows: Array) -> list[list[Similar]]:
    examples = fit.examples
    some = slice(None, None, 1 + len(examples) // _MOST_COMPARED)
    samples = examples.samples[some]
    metric = fit.features.survey.space.metric
    found = nearest(metric(snapshot.images.embeddings(rows)), metric(examples.embeddings[some]), IMAGES_SHOWN)
    ids = ([samples[at].id for at in places] for places in found.rows)
    # A goal's audits teach too, but nothing outside the audit shows their images.
    taught, drawn = snapshot.state.taught, snapshot.state.drawn
    return [
        [Similar(each, taught[each]) for each in alike if each in taught and each not in drawn]
        for alike in ids
    ]
