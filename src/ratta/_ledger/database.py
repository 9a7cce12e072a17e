"""The SQLite file of a project: its tables, its format version and its transactions."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.migration import FIRST_VERSION, newest_version, steps_due

APPLICATION_ID = int.from_bytes(b"rtta")
_BUSY_SECONDS = 60

UPGRADES: list[Callable[[sqlite3.Connection], None]] = []
"""The steps from format 1 on. All that are due run in one transaction, so a kill leaves the older format."""

_FIRST_TABLES = (
    "settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """changes (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        who TEXT NOT NULL,
        summary TEXT NOT NULL,
        undoes INTEGER UNIQUE REFERENCES changes
    )""",
    """classes (
        change INTEGER NOT NULL REFERENCES changes,
        id INTEGER NOT NULL,
        name TEXT NOT NULL,
        prompt TEXT NOT NULL,
        descriptions TEXT NOT NULL,
        removed INTEGER NOT NULL,
        merged_into INTEGER,
        PRIMARY KEY (id, change)
    )""",
    """labels (
        id INTEGER PRIMARY KEY,
        change INTEGER NOT NULL REFERENCES changes,
        image TEXT NOT NULL,
        source BLOB NOT NULL,
        action TEXT NOT NULL,
        purpose TEXT NOT NULL,
        UNIQUE (change, image)
    )""",
    """label_classes (
        label INTEGER NOT NULL REFERENCES labels,
        class INTEGER NOT NULL,
        PRIMARY KEY (label, class)
    ) WITHOUT ROWID""",
    "draws (image TEXT PRIMARY KEY, time TEXT NOT NULL)",
    "text_weights (key TEXT PRIMARY KEY, arrays BLOB NOT NULL)",
)


class Database:
    """Each transaction has a connection of its own, so threads and processes may share a file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._uri = f"{path.resolve().as_uri()}?mode=rw"

    @classmethod
    def open(cls, path: Path) -> "Database":
        if not path.exists():
            raise UsageError(f"no such project: {path}; make one with `ratta project new`")
        if not path.is_file():
            raise UsageError(f"{path} is not a ratta project, which is a file")
        database = cls(path)
        with database.reading() as connection:
            if _pragma(connection, "application_id") != APPLICATION_ID:
                raise UsageError(f"{path} is not a ratta project")
            is_older = bool(steps_due(path, _pragma(connection, "user_version"), UPGRADES))
        if is_older:
            with database.writing() as connection:
                _upgrade(connection, path)
        return database

    @classmethod
    def create(cls, path: Path, fill: Callable[[sqlite3.Connection], object]) -> "Database":
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
        except OSError as error:
            check_new(path)
            raise RattaError(f"cannot create {path}: {first_line(error)}") from None
        database = cls(path)
        try:
            with database.writing() as connection:
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FIRST_VERSION}")
                for table in _FIRST_TABLES:
                    connection.execute(f"CREATE TABLE {table}")
                _upgrade(connection, path)
                fill(connection)
        except BaseException:
            path.unlink()
            raise
        return database

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("DEFERRED", "read")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """All of the block is on the disk once it has ended, or none of it. Other writers wait."""
        return self._transaction("IMMEDIATE", "write to")

    @contextmanager
    def _transaction(self, kind: str, verb: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._uri, _BUSY_SECONDS, isolation_level=None, uri=True)) as opened:
                # FULL, and a sync of the folder too: deleting the journal is what commits.
                opened.execute("PRAGMA synchronous = EXTRA")
                opened.execute("PRAGMA fullfsync = ON")
                opened.execute("PRAGMA foreign_keys = ON")
                opened.execute(f"BEGIN {kind}")
                yield opened
                opened.execute("COMMIT")
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise UsageError(f"{self.path} is not a ratta project") from None
            raise RattaError(f"cannot {verb} the project {self.path}: {first_line(error)}") from None


def check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists, and will not be overwritten")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _upgrade(connection: sqlite3.Connection, path: Path) -> None:
    for step in steps_due(path, _pragma(connection, "user_version"), UPGRADES):
        step(connection)
    connection.execute(f"PRAGMA user_version = {newest_version(UPGRADES)}")
