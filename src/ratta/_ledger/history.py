"""Adding to a project's history, and reading it. Rows are never changed or deleted."""

import getpass
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import NamedTuple

from ratta._base.errors import UsageError
from ratta._base.text import printable
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._ledger.state import LABEL, NONE_OF_THESE, STANDS, ProjectClass

_FIRST_CHANGE = 1
"""It made the project."""


@dataclass(frozen=True)
class Change:
    """All that one call stored. It is undone as a whole."""

    id: int
    time: str
    """ISO 8601, in UTC."""
    who: str
    summary: str
    undone: bool = False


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
    """`teach` or `audit`."""
    undone: bool


class Entry(NamedTuple):
    image_id: str
    source: str
    action: str
    purpose: str
    class_id: int = NONE_OF_THESE


def add_change(connection: Connection, who: str | None, summary: str, undoes: int | None = None) -> Change:
    row = (_now(), printable(who or _user()), summary)
    query = "INSERT INTO changes (time, who, summary, undoes) VALUES (?, ?, ?, ?)"
    return Change(connection.execute(query, (*row, undoes)).lastrowid or 0, *row)


def add_entries(connection: Connection, change: Change, entries: Iterable[Entry]) -> None:
    for entry in entries:
        added = connection.execute(
            "INSERT INTO labels (change, image, source, action, purpose) VALUES (?, ?, ?, ?, ?)",
            (change.id, entry.image_id, os.fsencode(entry.source), entry.action, entry.purpose),
        )
        if entry.class_id != NONE_OF_THESE:
            connection.execute(
                "INSERT INTO label_classes (label, class) VALUES (?, ?)", (added.lastrowid, entry.class_id)
            )


def add_classes(connection: Connection, change: Change, classes: Iterable[ProjectClass]) -> None:
    for each in classes:
        descriptions = json.dumps(each.descriptions)
        connection.execute(
            "INSERT INTO classes (change, id, name, prompt, descriptions, removed, merged_into) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (change.id, each.id, each.name, each.prompt, descriptions, each.removed, each.merged_into),
        )


def add_draws(connection: Connection, image_ids: Iterable[str]) -> None:
    rows = [(image_id, _now()) for image_id in image_ids]
    connection.executemany("INSERT OR IGNORE INTO draws (image, time) VALUES (?, ?)", rows)


def unused_class_id(connection: Connection) -> int:
    return connection.execute("SELECT max(id) + 1 FROM classes").fetchone()[0]


def undo(connection: Connection, change_id: int | None, who: str | None) -> Change:
    """Of one change, or else of the latest that stands."""
    standing = dict(
        connection.execute(
            f"SELECT id AS change, summary FROM changes WHERE undoes IS NULL AND id > ? AND {STANDS}",
            (_FIRST_CHANGE,),
        )
    )
    if change_id is None and not standing:
        raise UsageError("there is nothing to undo")
    change_id = max(standing) if change_id is None else change_id
    if change_id not in standing:
        raise UsageError(f"there is no change {change_id} left to undo; see `ratta project history`")
    of_classes = [change for (change,) in connection.execute(f"SELECT change FROM classes WHERE {STANDS}")]
    if change_id in of_classes and change_id != max(of_classes):
        raise UsageError(f"the classes were changed again after that; undo change {max(of_classes)} first")
    return add_change(connection, who, f"undid change {change_id}: {standing[change_id]}", change_id)


def read_changes(connection: Connection) -> list[Change]:
    rows = connection.execute(
        "SELECT id, time, who, summary, id IN (SELECT undoes FROM changes) FROM changes ORDER BY id"
    )
    return [Change(number, time, who, summary, bool(undone)) for number, time, who, summary, undone in rows]


def read_records(connection: Connection) -> Iterator[LabelRecord]:
    rows = connection.execute(
        f"""SELECT change, time, who, source, image, action, purpose, {STANDS}, (
            SELECT name FROM classes
            WHERE classes.id = class AND classes.change < labels.change AND classes.change NOT IN (
                SELECT undoes FROM changes WHERE undoes IS NOT NULL AND changes.id < labels.change
            )
            ORDER BY classes.change DESC
        )
        FROM labels JOIN changes ON changes.id = change LEFT JOIN label_classes ON label = labels.id
        ORDER BY labels.id"""
    )
    for change, time, who, source, image_id, action, purpose, stands, name in rows:
        label = (name or NO_LABEL) if action == LABEL else None
        yield LabelRecord(
            change, time, who, os.fsdecode(source), image_id, action, label, purpose, not stands
        )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
