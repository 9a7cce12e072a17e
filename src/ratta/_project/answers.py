"""Every image's answer, as an export gives it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.tree import ROOT
from ratta._ledger.state import BULK, NONE_OF_THESE, Label
from ratta._project.assessment import Assessment

if TYPE_CHECKING:
    from ratta._project.snapshot import Snapshot

PERSON = "person"
MODEL = "model"


@dataclass(frozen=True, slots=True)
class Answer:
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


def answers_of(snapshot: "Snapshot", with_scores: bool, level: int | None) -> Iterator[Answer]:
    """With no `level`, the model's label is the deepest node that it is sure of."""
    if (fit := snapshot.fit) is None:
        return
    state = snapshot.state
    assessment = snapshot.at_level(level)
    grading = assessment.grading
    has_tree = state.tree.has_groups and not state.several
    name_of, names_of, label_of = cache(state.name_of), cache(state.names_of), cache(grading.label_of)
    samples = snapshot.images.all_samples()
    for rows, seen in fit.features.blocks():
        probabilities = fit.probabilities(seen)
        chances = grading.chances(probabilities)
        codes, scores = _best(assessment, rows, chances, assessment.guess(seen))
        labels: list[Label | None] = list(map(label_of, codes.tolist()))
        if has_tree and level is None:
            labels, scores = _deepest_sure(snapshot, rows, probabilities)
        for code, label, score, row in zip(codes.tolist(), labels, scores.tolist(), chances, strict=True):
            sample = next(samples)
            by = MODEL
            if (given := state.label_of(sample.id)) is not None:
                by, score = PERSON if state.is_checked(sample.id) else BULK, 1.0
                is_summed = level is not None and grading.members_of([given]).sum() == 1
                label = label if is_summed else given
            yield Answer(
                image=sample.source,
                id=sample.id,
                label=None if label is None else name_of(label),
                score=score,
                by=by,
                scores=dict(zip(grading.names, row.tolist(), strict=True)) if with_scores else None,
                labels=names_of(label or NONE_OF_THESE) if state.several else None,
                best=grading.names[code] if has_tree else None,
            )


def _best(
    assessment: Assessment, rows: slice, chances: Array, own: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return a block's codes and scores. The `chances` of labelled images are made to fit their labels."""
    grading, given = assessment.grading, assessment.given[rows]
    fixed, frozen_scores = (each[rows] for each in assessment.fixed)
    codes, scores = (
        np.where(fixed == UNLABELLED, own[0], fixed),
        np.where(fixed == UNLABELLED, own[1], frozen_scores),
    )
    chances[given != UNLABELLED] = grading.book.members(given[given != UNLABELLED])
    labelled, labels = assessment.snapshot.labels
    for place in np.flatnonzero((labelled >= rows.start) & (labelled < rows.start + len(given))).tolist():
        if given[row := labelled[place] - rows.start] == UNLABELLED:  # The label is a group.
            allowed = np.append(grading.members_of([labels[place]])[0], False)
            within = np.where(allowed, chances[row].clip(min=np.finfo(np.float32).tiny), 0)
            chances[row] = within / within.sum()
            codes[row] = codes[row] if allowed[codes[row]] else within.argmax()
    return codes, scores


def _deepest_sure(
    snapshot: "Snapshot", rows: slice, probabilities: Array
) -> tuple[list[Label | None], Array]:
    """Where an answer is frozen for a goal, the label is that answer or a group that holds it."""
    state, tree = snapshot.state, snapshot.state.tree
    among = probabilities[:, :-1] / probabilities[:, :-1].sum(1, keepdims=True).clip(
        min=np.finfo(np.float32).tiny
    )
    nodes, _ = tree.deepest_sure(among)
    assert snapshot.fit
    is_none = snapshot.fit.lesson.learner.answers(probabilities) == len(state.classes)
    audited = snapshot.assessment
    frozen = audited.fixed[0][rows]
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
