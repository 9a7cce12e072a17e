"""The list of a project's changes, and which of them stand. Its rows are never altered or deleted."""

import getpass
import hashlib
import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection

from ratta._base.text import printable

FIRST_CHANGE = 1
"""The change that made the project."""
LATEST = 2**63 - 1
"""Stands for the latest revision, whatever its number."""
_KEY_BYTES = 8
_STAMP_DIGITS = 8


@dataclass(frozen=True)
class Change:
    """All that one call stored. It is undone as a whole."""

    id: int
    time: str
    """ISO 8601, in UTC."""
    who: str
    summary: str
    undone: bool = False
    undoes: int | None = None
    """The change that this one takes back. Taking back an undo is a redo."""


def add_change(
    connection: Connection,
    who: str | None,
    summary: str,
    undoes: int | None = None,
    key: str | None = None,
    origin: str = "",
) -> Change:
    """A change with no `key` gets a random one, which tells it from a change of that number in a copy."""
    row = (now(), printable(who or _user()), summary)
    added = connection.execute(
        "INSERT INTO changes (time, who, summary, undoes, key, origin) VALUES (?, ?, ?, ?, ?, ?)",
        (*row, undoes, key or secrets.token_hex(_KEY_BYTES), origin),
    )
    return Change(added.lastrowid or 0, *row, undoes=undoes)


def class_changes(connection: Connection) -> set[int]:
    """Return the changes that edited the classes, or let an image have several."""
    return {change for (change,) in connection.execute("SELECT change FROM class_changes")}


def read_undos(connection: Connection, revision: int = LATEST) -> dict[int, int]:
    """Return the change that each undo takes back, the oldest undo first."""
    query = "SELECT id, undoes FROM changes WHERE undoes > 0 AND +id <= ?"  # The plus picks the index.
    return dict(sorted(connection.execute(query, (revision,))))


def undone_changes(connection: Connection, revision: int = LATEST) -> set[int]:
    """Return the ids of the changes that do not stand. An undo counts only while it stands itself."""
    undone: set[int] = set()
    for undo, target in reversed(read_undos(connection, revision).items()):
        if undo not in undone:
            undone.add(target)
    return undone


def first_of_chain(change_id: int, undos: dict[int, int]) -> int:
    """Return the change that an undo or a redo is about. Any other change is about itself."""
    while change_id in undos:
        change_id = undos[change_id]
    return change_id


def read_changes(connection: Connection, before: int | None = None, count: int | None = None) -> list[Change]:
    """Return the last `count` changes before the one with the id `before`, the oldest first."""
    undone = undone_changes(connection)
    rows = connection.execute(
        "SELECT id, time, who, summary, undoes FROM changes WHERE id < ? ORDER BY id DESC LIMIT ?",
        (LATEST if before is None else before, LATEST if count is None else count),
    ).fetchall()
    return [Change(at, time, who, summary, at in undone, undoes) for at, time, who, summary, undoes in rows][
        ::-1
    ]


def change_with_key(connection: Connection, key: str | None) -> Change | None:
    found = connection.execute("SELECT id FROM changes WHERE key = ?", (key,)).fetchone()
    return read_changes(connection, found[0] + 1, 1)[0] if found else None


def stamp(connection: Connection, revision: int) -> str | None:
    """Name a revision so that neither another project nor a copy that went another way has that name."""
    row = connection.execute(
        "SELECT time, who, summary, key, value FROM changes, settings WHERE id = ? AND name = 'salt'",
        (revision,),
    ).fetchone()
    return row and f"r{revision}-{hashlib.sha256(json.dumps(row).encode()).hexdigest()[:_STAMP_DIGITS]}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
