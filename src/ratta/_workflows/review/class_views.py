"""What the page shows of the classes: their counts and pictures, their groups, and groups that fit none.

An image that an audit has drawn is never among the pictures, which would give the model's answer away.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ratta._base.samples import Sample
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.learning import groups
from ratta._ledger.state import Label, State, ids_in
from ratta._project.snapshot import Snapshot
from ratta._workflows.review.class_changes import stamp
from ratta._workflows.review.visible_answers import with_their_bursts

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
    """Unlabelled images put here. None until it has read the class. In a large archive, an estimate."""
    pictures: list[str]


@dataclass(frozen=True)
class GroupPicture:
    id: str
    source: str
    label: Label | None


@dataclass(frozen=True)
class GroupCard:
    images: int
    """An estimate, in a large archive."""
    pictures: list[GroupPicture]
    taught: dict[str, Label]
    """The labels of those of its images that a person taught as the class that is being split."""


def count_labels(labels: Mapping[str, Label]) -> Counter[int]:
    """Count the labels that name each class or group."""
    counts: Counter[int] = Counter()
    for label, count in Counter(labels.values()).items():
        counts.update(dict.fromkeys(ids_in(label), count))
    return counts


def class_cards(state: State, snapshot: Snapshot | None) -> list[ClassCard]:
    """Return a card for each class and group. The snapshot may be behind the state."""
    taught = count_labels(state.taught)
    audited = count_labels(state.audited)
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
        for each in state.nodes
    ]


def groups_within(state: State, snapshot: Snapshot, class_id: int, count: int) -> list[GroupCard]:
    state.class_with(class_id)
    if snapshot.fit is None or class_id not in snapshot.state.outputs:
        return []
    sample = snapshot.sample
    is_member = _members(snapshot)[0][:, snapshot.state.outputs[class_id]]
    places = np.flatnonzero(is_member & _showable(state, snapshot))
    found = groups.by_look(sample.archive, places, sample.given[places] != UNLABELLED, count)
    return [_group_card(state, snapshot, each, class_id) for each in found]


def possible_classes(state: State, snapshot: Snapshot | None) -> list[GroupCard]:
    if snapshot is None or snapshot.fit is None:
        return []
    sample = snapshot.sample
    places = np.flatnonzero(_showable(state, snapshot))
    lesson = snapshot.fit.lesson
    found = groups.fitting_no_class(sample.archive, lesson, sample.scores, places, sample.given[places])
    return [_group_card(state, snapshot, each, None) for each in found]


def _answers_and_pictures(state: State, snapshot: Snapshot) -> tuple[dict[int, int], dict[int, list[str]]]:
    """Return both by class id. Labelled pictures come first, and then the model's surest."""
    class_ids = snapshot.state.output_ids[:-1]
    if snapshot.fit is None:
        return dict.fromkeys(class_ids, 0), {}
    members, scores = _members(snapshot)
    is_open = snapshot.sample.given == UNLABELLED
    answers = (members[is_open].sum(0) * _scale(snapshot)).round().astype(int)
    places = np.lexsort((-scores, is_open))
    places = places[_showable(state, snapshot)[places]]
    by_class = (places[holds][:_PICTURES_A_CLASS] for holds in members[places].T)
    pictures = [[each.id for each in _samples(snapshot, some)] for some in by_class]
    return dict(zip(class_ids, answers.tolist(), strict=True)), dict(zip(class_ids, pictures, strict=True))


def _members(snapshot: Snapshot) -> tuple[Array, Array]:
    """Return the classes [sample, classes] in each label or else answer, and the model's scores [sample]."""
    assert snapshot.fit
    state, sample, learner = snapshot.state, snapshot.sample, snapshot.fit.lesson.learner
    probabilities = learner.probabilities(sample.scores, sample.archive.seen)
    members = learner.sets(probabilities)
    rows, labels = snapshot.labels
    given = state.members_of(labels)
    if not state.several:  # A label that names a group is of no one class.
        given[given.sum(1) > 1] = False
    members[np.searchsorted(sample.rows, rows)] = given
    return members, learner.sureness(probabilities)


def _scale(snapshot: Snapshot) -> float:
    """Return how many unlabelled images of the archive each one of the working sample stands for."""
    sample = snapshot.sample
    unlabelled = int((sample.given == UNLABELLED).sum())
    return 1 + (len(snapshot.images) - len(sample.rows)) / max(1, unlabelled)


def _showable(state: State, snapshot: Snapshot) -> Array:
    return ~snapshot.sample.holds(snapshot.images.rows_of(with_their_bursts(snapshot, state.drawn)))


def _samples(snapshot: Snapshot, places: Array) -> list[Sample]:
    return snapshot.images.samples(snapshot.sample.rows[places].tolist())


def _group_card(state: State, snapshot: Snapshot, group: groups.Group, class_id: int | None) -> GroupCard:
    shown = _samples(snapshot, group.examples(_PICTURES_A_GROUP))
    taught = {
        each.id: state.taught[each.id] for each in _samples(snapshot, group.rows) if each.id in state.taught
    }
    return GroupCard(
        round(group.size * _scale(snapshot)),
        [GroupPicture(each.id, each.source, state.label_of(each.id)) for each in shown],
        {image_id: label for image_id, label in taught.items() if class_id in ids_in(label)},
    )
