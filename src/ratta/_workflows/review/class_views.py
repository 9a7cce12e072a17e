"""What the page shows of the classes: their counts and pictures, their groups, and groups that fit none.

An image that an audit has drawn is never among the pictures, which would give the model's answer away.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.learning import groups
from ratta._ledger.state import State
from ratta._project.snapshot import Snapshot
from ratta._workflows.review.class_changes import stamp

_PICTURES_A_CLASS = 6
_PICTURES_A_GROUP = 8


@dataclass(frozen=True)
class ClassCard:
    id: int
    stamp: str
    name: str
    prompt: str
    descriptions: tuple[str, ...]
    taught: int
    audited: int
    answers: int | None
    """Unlabelled images that the model puts here. None until it has read the class."""
    pictures: list[str]


@dataclass(frozen=True)
class Shown:
    id: str
    source: str
    label: int | None


@dataclass(frozen=True)
class GroupCard:
    images: int
    """An estimate, in a large archive."""
    pictures: list[Shown]
    taught: list[str]
    """Its images that a person taught as the class that is being split."""


def class_cards(state: State, snapshot: Snapshot | None) -> list[ClassCard]:
    """The snapshot may be behind the state."""
    taught = Counter(state.taught.values())
    audited = Counter(state.audited.values())
    answers, pictures = _answers_and_pictures(state, snapshot) if snapshot else ({}, {})
    return [
        ClassCard(
            id=each.id,
            stamp=stamp(each),
            name=each.name,
            prompt=each.prompt,
            descriptions=each.descriptions,
            taught=taught[each.id],
            audited=audited[each.id],
            answers=answers.get(each.id),
            pictures=pictures.get(each.id, []),
        )
        for each in state.classes
    ]


def groups_within(state: State, snapshot: Snapshot, class_id: int, count: int) -> list[GroupCard]:
    state.class_with(class_id)
    if snapshot.model is None or class_id not in snapshot.state.outputs:
        return []
    is_member = _outputs(snapshot) == snapshot.state.outputs[class_id]
    rows = np.flatnonzero(is_member & _showable(state, snapshot))
    found = groups.by_look(snapshot.model.archive, rows, snapshot.given[rows] != UNLABELLED, count)
    return [_group_card(state, snapshot, each, class_id) for each in found]


def possible_classes(state: State, snapshot: Snapshot | None) -> list[GroupCard]:
    if snapshot is None or snapshot.model is None:
        return []
    model = snapshot.model
    rows = np.flatnonzero(_showable(state, snapshot))
    found = groups.fitting_no_class(model.archive, model.lesson, model.scores, rows, snapshot.given[rows])
    return [_group_card(state, snapshot, each, None) for each in found]


def _answers_and_pictures(state: State, snapshot: Snapshot) -> tuple[dict[int, int], dict[int, list[str]]]:
    """By class id. Labelled pictures come first, and then the model's surest."""
    class_ids = snapshot.state.output_ids
    outputs = _outputs(snapshot)
    is_open = snapshot.given == UNLABELLED
    answers = np.bincount(outputs[is_open], minlength=len(class_ids))
    rows = np.lexsort((-snapshot.predicted[1], is_open, outputs))
    rows = rows[_showable(state, snapshot)[rows]]
    by_class = np.split(rows, np.searchsorted(outputs[rows], np.arange(1, len(class_ids))))
    pictures = [[snapshot.images.ids[row] for row in each[:_PICTURES_A_CLASS]] for each in by_class]
    return dict(zip(class_ids, answers.tolist(), strict=True)), dict(zip(class_ids, pictures, strict=True))


def _outputs(snapshot: Snapshot) -> Array:
    return np.where(snapshot.given == UNLABELLED, snapshot.predicted[0], snapshot.given)


def _showable(state: State, snapshot: Snapshot) -> Array:
    showable = np.ones(len(snapshot.images), bool)
    showable[snapshot.images.rows_of(state.drawn)] = False
    return showable


def _group_card(state: State, snapshot: Snapshot, group: groups.Group, class_id: int | None) -> GroupCard:
    ids = snapshot.images.ids
    shown = snapshot.images.samples(group.examples(_PICTURES_A_GROUP).tolist())
    taught = [ids[row] for row in group.rows.tolist() if class_id and state.taught.get(ids[row]) == class_id]
    return GroupCard(
        group.size, [Shown(each.id, each.source, state.label_of(each.id)) for each in shown], taught
    )
