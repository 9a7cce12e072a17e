"""Every image's answer, as an export gives it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ratta._core.arrays import TINY, UNLABELLED, Array
from ratta._core.tree import ROOT
from ratta._ledger.state import BULK, NONE_OF_THESE, Label
from ratta._project.assessment import Assessment

if TYPE_CHECKING:
    from ratta._project.snapshot import Snapshot

PERSON = "person"
MODEL = "model"
_LEAST_SUM = np.finfo(np.float32).tiny


@dataclass(frozen=True, slots=True)
class ImageAnswer:
    image: str
    id: str
    label: str | None
    """The name of a class or a group, several names joined by ";", or "none of these".

    It is None where the classes have a tree, and the model is not sure even of a group.
    """
    score: float
    by: str
    """`person`, `model`, or `bulk` for a person's label of an image that was never on the screen."""
    scores: dict[str, float] | None = None
    """Every class's probability, by name, if they were asked for."""
    labels: tuple[str, ...] | None = None
    """Where an image may have several classes: their names."""
    best: str | None = None
    """Where the classes have a tree: the likeliest leaf, or node of the level that was asked for."""
    may_fit_none: bool = False
    """Whether the model finds it likely that an image with no label is of none of the classes."""


def answers_of(snapshot: "Snapshot", with_scores: bool, level: int | None) -> Iterator[ImageAnswer]:
    """With no `level`, the model's label is the deepest node that it is sure of."""
    if (fit := snapshot.fit) is None:
        return
    state = snapshot.state
    assessment = snapshot.at_level(level)
    grading = assessment.grading
    has_tree = state.tree.has_groups and not state.several
    name_of, names_of, label_of = cache(state.name_of), cache(state.names_of), cache(grading.label_of)

    @cache
    def at_level(label: Label) -> Label:
        (code,) = grading.codes_of([label]).tolist()
        return label if code == UNLABELLED else grading.label_of(code)

    samples = snapshot.images.all_samples()
    for block, seen in fit.features.blocks():
        events = snapshot.events.of(np.arange(block.start, block.start + len(seen.vectors)))
        if snapshot.events.bursts is None:
            probabilities, own = fit.probabilities(seen), assessment.guess(seen)
        else:
            probabilities = snapshot.burst_chances[events]
            own = assessment.best(grading.chances(probabilities))
        chances = grading.chances(probabilities).copy()
        codes, scores = _best(assessment, events, chances, own)
        labels: list[Label | None] = list(map(label_of, codes.tolist()))
        if has_tree and level is None:
            labels, scores = _deepest_sure(snapshot, events, probabilities)
        fits_none = fit.lesson.learner.fits_none(probabilities).tolist()
        columns = (events.tolist(), codes.tolist(), labels, scores.tolist(), fits_none, chances)
        for event, code, label, score, may_fit_none, row in zip(*columns, strict=True):
            sample = next(samples)
            by = MODEL
            if looked := snapshot.event_labels.get(event):
                by, score = PERSON if looked.is_checked else BULK, 1.0
                given = state.label_of(sample.id) if state.is_checked(sample.id) else looked.label
                assert given is not None
                label = given if level is None else at_level(given)
            yield ImageAnswer(
                image=sample.source,
                id=sample.id,
                label=None if label is None else name_of(label),
                score=score,
                by=by,
                scores=dict(zip(grading.names, row.tolist(), strict=True)) if with_scores else None,
                labels=names_of(label or NONE_OF_THESE) if state.several else None,
                best=grading.names[code] if has_tree else None,
                may_fit_none=may_fit_none and by == MODEL,
            )


def _best(
    assessment: Assessment, events: Array, chances: Array, own: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return a block's codes and scores. The `chances` of labelled images are made to fit their labels."""
    grading, given = assessment.grading, assessment.given[events]
    fixed, frozen_scores = (each[events] for each in assessment.fixed)
    codes, scores = (
        np.where(fixed == UNLABELLED, own[0], fixed),
        np.where(fixed == UNLABELLED, own[1], frozen_scores),
    )
    chances[given != UNLABELLED] = grading.book.members(given[given != UNLABELLED])
    looks = assessment.snapshot.event_labels
    for place in np.flatnonzero(assessment.standing.skipped[events] & (given == UNLABELLED)).tolist():
        if looked := looks.get(int(events[place])):  # The label is a group.
            allowed = np.append(grading.members_of([looked.label])[0], False)
            within = np.where(allowed, chances[place].clip(min=TINY), 0)
            chances[place] = within / within.sum()
            codes[place] = codes[place] if allowed[codes[place]] else within.argmax()
    return codes, scores


def _deepest_sure(
    snapshot: "Snapshot", events: Array, probabilities: Array
) -> tuple[list[Label | None], Array]:
    """Where an answer is frozen for a goal, the label is that answer or a group that holds it."""
    state, tree = snapshot.state, snapshot.state.tree
    among = probabilities[:, :-1] / probabilities[:, :-1].sum(1, keepdims=True).clip(min=_LEAST_SUM)
    nodes, _ = tree.deepest_sure(among)
    assert snapshot.fit
    is_none = snapshot.fit.lesson.learner.answers(probabilities) == len(state.classes)
    audited = snapshot.assessment
    frozen = audited.fixed[0][events]
    is_none = np.where(frozen == UNLABELLED, is_none, frozen == len(audited.grading.nodes))
    places = np.flatnonzero((frozen != UNLABELLED) & ~is_none)
    leaves = tree.members[audited.grading.nodes].argmax(1)[frozen[places]]
    sure = tree.summed(among) >= tree.bars
    for level in range(1, 1 + (audited.grading.level or tree.depth)):
        above = tree.at_level(level)[leaves]
        nodes[places] = np.where(sure[places, above] | (level == 1), above, nodes[places])
    summed = tree.summed(probabilities[:, :-1])
    scores = np.where(nodes == ROOT, probabilities[:, :-1].max(1), summed[np.arange(len(nodes)), nodes])
    labels = [
        NONE_OF_THESE if none else None if node == ROOT else state.node_ids[node]
        for none, node in zip(is_none.tolist(), nodes.tolist(), strict=True)
    ]
    return labels, np.where(is_none, probabilities[:, -1], scores)
