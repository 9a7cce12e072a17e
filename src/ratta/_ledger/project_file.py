"""The SQLite file of a project: its transactions, and the checks that begin each of them."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from sqlite3 import Connection

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.files import PROJECT_MARK
from ratta._base.migration import FIRST_VERSION, newest_version, steps_due
from ratta._ledger import schema

_APPLICATION_ID = int.from_bytes(PROJECT_MARK)
_BUSY_SECONDS = 60


class ProjectFile:
    """Each transaction has a connection of its own, so threads and processes may share a file.

    Each also checks the file afresh, since a backup may have taken its place.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._resolved = path.resolve()

    @classmethod
    def open(cls, path: Path) -> "ProjectFile":
        if not path.exists():
            raise UsageError(f"no such project: {path}; make one with `ratta project new`")
        if not path.is_file():
            raise UsageError(f"{path} is not a ratta project, which is a file")
        file = cls(path)
        with file._transaction("DEFERRED", "read") as connection:
            is_older = file._check(connection)
        if is_older:
            with suppress(RattaError), file.writing():  # One on a read-only disk can still be read.
                pass
        return file

    @classmethod
    def create(cls, path: Path, fill: Callable[[Connection], object]) -> "ProjectFile":
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
        except OSError as error:
            check_new(path)
            raise RattaError(f"cannot create {path}: {first_line(error)}") from None
        file = cls(path)
        try:
            with file._transaction("IMMEDIATE", "write to") as connection:
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FIRST_VERSION}")
                for table in schema.FIRST_TABLES:
                    connection.execute(f"CREATE TABLE {table}")
                file._upgrade(connection)
                fill(connection)
        except BaseException:
            path.unlink()
            raise
        return file

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Read one committed version of the file. An older format is upgraded in memory alone."""
        with self._transaction("DEFERRED", "read") as connection:
            if not self._check(connection):
                yield connection
                return
            with closing(sqlite3.connect(":memory:")) as copy:
                connection.backup(copy)
                self._upgrade(copy)
                yield copy

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All of the block is on the disk once it has ended, or none of it. Other writers wait."""
        with self._transaction("IMMEDIATE", "write to") as connection:
            if self._check(connection):
                self._upgrade(connection)
            yield connection

    @contextmanager
    def _transaction(self, kind: str, verb: str) -> Iterator[Connection]:
        uri = f"{sqlite_uri(self._resolved)}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True)) as opened:
                # FULL, and a sync of the folder too: deleting the journal is what commits.
                opened.execute("PRAGMA synchronous = EXTRA")
                opened.execute("PRAGMA fullfsync = ON")
                opened.execute("PRAGMA foreign_keys = ON")
                opened.execute(f"BEGIN {kind}")
                yield opened
                opened.execute("COMMIT")
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_NOTADB:
                raise UsageError(f"{self.path} is not a ratta project") from None
            if code == sqlite3.SQLITE_CORRUPT:
                raise self.damaged(first_line(error)) from None
            raise RattaError(f"cannot {verb} the project {self.path}: {first_line(error)}") from None

    def damaged(self, cause: str) -> RattaError:
        return RattaError(f"the project {self.path} is damaged ({cause}); restore it from a backup")

    def _check(self, connection: Connection) -> bool:
        """Refuse a file that is no whole project, and say whether its format is an older one."""
        if _pragma(connection, "application_id") != _APPLICATION_ID:
            raise UsageError(f"{self.path} is not a ratta project")
        # SQLite fills a short last page with zeros, and so would lose labels in silence.
        length = _pragma(connection, "page_count") * _pragma(connection, "page_size")
        if self._resolved.stat().st_size < length:
            raise self.damaged("its end is cut off")
        return bool(steps_due(self.path, _pragma(connection, "user_version"), schema.UPGRADES))

    def _upgrade(self, connection: Connection) -> None:
        for step in steps_due(self.path, _pragma(connection, "user_version"), schema.UPGRADES):
            step(connection)
        connection.execute(f"PRAGMA user_version = {newest_version(schema.UPGRADES)}")


def check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists, and will not be overwritten")


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so the server of a Windows share is written as part of the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _pragma(connection: Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]
