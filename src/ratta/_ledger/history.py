"""The rows that changes store about images and classes. None is ever altered or deleted."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.labels.entries import SEPARATOR
from ratta._ledger.changes import Change, class_changes, first_of_chain, read_undos, undone_changes
from ratta._ledger.replay import LABEL_ROWS, OF_IMAGES, read_classes, stored_label
from ratta._ledger.state import CLEAR, LABEL, NONE_OF_THESE, SKIP, Label, ProjectClass, ids_in


@dataclass(frozen=True)
class LabelRecord:
    """What one change did to one image. Its path and class are named as they were then."""

    change: int
    time: str
    who: str
    image: str
    id: str
    action: str
    """`label`, `skip` or `clear`."""
    label: str | None
    purpose: str
    """`teach`, `verify`, `find`, `audit`, or `bulk` for an image that was not on the screen."""
    undone: bool


class LabelRow(NamedTuple):
    image_id: str
    source: str
    action: str
    purpose: str
    label: Label = NONE_OF_THESE


class PastLabel(NamedTuple):
    change: int
    class_id: Label | None
    """None where the label was cleared."""
    origin: str
    undone: bool


def add_labels(connection: Connection, change: Change, rows: Iterable[LabelRow]) -> None:
    for row in rows:
        added = connection.execute(
            "INSERT INTO labels (change, image, source, action, purpose) VALUES (?, ?, ?, ?, ?)",
            (change.id, row.image_id, os.fsencode(row.source), row.action, row.purpose),
        )
        members = [(added.lastrowid, class_id) for class_id in ids_in(row.label)]
        connection.executemany("INSERT INTO label_classes (label, class) VALUES (?, ?)", members)


def add_classes(connection: Connection, change: Change, classes: Iterable[ProjectClass]) -> None:
    connection.executemany(
        "INSERT INTO classes (change, id, name, prompt, descriptions, removed, merged_into, parent) "
        "VALUES (:change, :id, :name, :prompt, :texts, :removed, :merged_into, :parent)",
        ({**each._asdict(), "change": change.id, "texts": json.dumps(each.descriptions)} for each in classes),
    )


def unused_class_id(connection: Connection) -> int:
    return connection.execute("SELECT max(id) + 1 FROM classes").fetchone()[0]


def read_records(connection: Connection) -> Iterator[LabelRecord]:
    undone = undone_changes(connection)
    renamings = sorted(_class_revisions(connection), reverse=True)
    names: dict[int, str] = {}
    rows = connection.execute(
        f"SELECT change, time, who, source, image, action, purpose, classes FROM {LABEL_ROWS} AS labels "
        "JOIN changes ON changes.id = change ORDER BY labels.id"
    )
    for change, time, who, source, image_id, action, purpose, stored in rows:
        if renamings and renamings[-1] <= change:
            renamings = [each for each in renamings if each > change]
            classes = read_classes(connection, undone_changes(connection, change), change)
            names = {each.id: each.name for each in classes.values()}
        given = SEPARATOR.join(names[each] for each in ids_in(stored_label(stored)))
        label = (given or NO_LABEL) if action == LABEL else None
        path = os.fsdecode(source)
        yield LabelRecord(change, time, who, path, image_id, action, label, purpose, change in undone)


def read_past(connection: Connection, image_ids: Collection[str]) -> dict[str, list[PastLabel]]:
    undone = undone_changes(connection)
    past: dict[str, list[PastLabel]] = {image_id: [] for image_id in image_ids}
    rows = connection.execute(
        f"SELECT image, change, action, classes, origin FROM {LABEL_ROWS} AS labels "
        f"JOIN changes ON changes.id = change WHERE {OF_IMAGES} AND action != :skip ORDER BY labels.id",
        {"images": json.dumps(list(past)), "skip": SKIP},
    )
    for image_id, change, action, stored, origin in rows:
        label = None if action == CLEAR else stored_label(stored)
        past.setdefault(image_id, []).append(PastLabel(change, label, origin, change in undone))
    return past


def read_first_labels(connection: Connection, change_id: int, count: int) -> list[tuple[str, Label | None]]:
    rows = connection.execute(
        f"SELECT image, action, classes FROM {LABEL_ROWS} WHERE change = ? LIMIT ?",
        (first_of_chain(change_id, read_undos(connection)), count),
    )
    return [(image_id, stored_label(ids) if action == LABEL else None) for image_id, action, ids in rows]


def read_sources(connection: Connection) -> dict[str, str]:
    rows = connection.execute(f"SELECT image, source FROM {LABEL_ROWS} ORDER BY id")
    return {image_id: os.fsdecode(source) for image_id, source in rows}


def _class_revisions(connection: Connection) -> set[int]:
    """Return the changes after which the classes were not as before."""
    edits = class_changes(connection)
    undos = read_undos(connection)
    return edits | {undo for undo in undos if first_of_chain(undo, undos) in edits}
