"""Embeddings on disk, in one SQLite file of bounded size. Deleting it costs time and nothing else."""

import atexit
import hashlib
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ratta._base import limits
from ratta._base.cache_folder import cache_folder
from ratta._base.errors import first_line
from ratta._base.work import log
from ratta._encoders.identity import ModelIdentity

# All models share a file, so that one transaction can drop the oldest entries of any of them.
_FILE = "embeddings-3.sqlite"
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS embeddings (key PRIMARY KEY, used, cut, checksum, vectors);
    CREATE INDEX IF NOT EXISTS by_use ON embeddings (used);
    PRAGMA user_version = 1;
    COMMIT;
"""
_STORED_TYPE = "<f4"
_LOCK_WAIT_SECONDS = 30
# A full cache is cut to this share of its limit, so that the next writes need not evict.
_SHARE_KEPT = 0.9
# Reads are recorded this many at a time, since a write costs far more than a read.
_READS_A_WRITE = 512
# What the machine or another process is to blame for. Any other error comes from the file's content.
_PASSING_TROUBLES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_INTERRUPT,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)
_PRIMARY_CODE = 0xFF
_SIDE_FILES = ("-journal", "-wal", "-shm")


class Entry(NamedTuple):
    vectors: np.ndarray
    """The vectors [vectors, dim], in float32."""
    cut: bool = False
    """Whether a text was too long for the model."""


class EmbeddingCache:
    def __init__(self, model: ModelIdentity, variant: str) -> None:
        """`variant` names whatever else the vectors depend on."""
        self._path = cache_folder().absolute() / _FILE
        self._model = repr((model.fingerprint, model.preprocessing, variant))
        self._dimension = model.dimension
        self._warned = False

    def get(self, kind: str, keys: Sequence[str], width: int | None = None) -> dict[str, Entry]:
        found = {}
        digests = {key: self._digest(kind, key) for key in keys}
        query = "SELECT vectors, cut, checksum FROM embeddings WHERE key = ?"
        with self._if_possible(), closing(_connect(self._path)) as connection:
            for key, digest in digests.items():
                content, cut, checksum = connection.execute(query, [digest]).fetchone() or (None, None, None)
                # A damaged entry is a missing one, and the next `put` replaces it.
                if isinstance(content, bytes) and checksum == _checksum(digest, cut, content):
                    vectors = np.frombuffer(content, _STORED_TYPE).reshape(-1, width or self._dimension)
                    found[key] = Entry(vectors, bool(cut))
        _reads.add(self._path, (digests[key] for key in found))
        return found

    def put(self, kind: str, entries: Mapping[str, Entry]) -> None:
        most_bytes = limits.CACHE_MB.value * limits.MEGA
        now = time.time_ns()
        rows = []
        for key, entry in entries.items():
            digest = self._digest(kind, key)
            content = entry.vectors.astype(_STORED_TYPE).tobytes()
            rows.append((digest, now, bool(entry.cut), _checksum(digest, entry.cut, content), content))
        with self._if_possible(), closing(_connect(self._path)) as connection, connection:
            _reads.record(self._path, connection)
            connection.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?, ?, ?)", rows)
            if _bytes_used(connection) > most_bytes:
                _evict(connection, _SHARE_KEPT * most_bytes)

    def _digest(self, kind: str, key: str) -> bytes:
        return hashlib.sha256(f"{self._model}\0{kind}\0{key}".encode()).digest()

    @contextmanager
    def _if_possible(self) -> Iterator[None]:
        """A full, read-only or damaged cache slows the work down, and must not stop it."""
        try:
            yield
        # SQLite quotes a damaged schema in its message, which is then not text.
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            if _is_damage(error, self._path) and _discard(self._path):
                log.warning("The cache %s was damaged, and is being rebuilt.", self._path)
            elif not self._warned:
                log.warning("Going on without the cache %s: %s", self._path, first_line(error))
                self._warned = True


def _checksum(digest: bytes, cut: object, content: bytes) -> int:
    """SQLite notices damage to its own structure, but none to the bytes that it stores."""
    return zlib.crc32(content, zlib.crc32(digest, bool(cut)))


def _is_damage(error: Exception, path: Path) -> bool:
    if isinstance(error, OSError):
        return False
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
    if code == sqlite3.SQLITE_READONLY:  # A damaged header can claim that.
        return os.access(path, os.W_OK)
    return code & _PRIMARY_CODE not in _PASSING_TROUBLES


def _discard(path: Path) -> bool:
    """Delete the cache, so that the next use starts a new file."""
    try:
        for ending in (*_SIDE_FILES, ""):
            path.with_name(path.name + ending).unlink(missing_ok=True)
    except OSError:
        return False
    return True


class _Reads:
    """When this process read which entries, until the file is told."""

    def __init__(self) -> None:
        self._times: dict[Path, dict[bytes, int]] = {}
        self._lock = threading.Lock()

    def add(self, path: Path, digests: Iterable[bytes]) -> None:
        with self._lock:
            times = self._times.setdefault(path, {})
            times.update(dict.fromkeys(digests, time.time_ns()))
        if len(times) >= _READS_A_WRITE:
            self.flush()

    def record(self, path: Path, connection: sqlite3.Connection) -> None:
        _mark_used(connection, self._take(path))

    def flush(self) -> None:
        """A busy or read-only file is passed over: the order of eviction is not worth a wait."""
        for path in list(self._times):
            times = self._take(path)
            if not (times and path.exists()):
                continue
            with (
                suppress(sqlite3.Error, UnicodeDecodeError),
                closing(sqlite3.connect(path, timeout=0)) as connection,
                connection,
            ):
                _mark_used(connection, times)

    def _take(self, path: Path) -> dict[bytes, int]:
        with self._lock:
            return self._times.pop(path, {})


_reads = _Reads()
atexit.register(_reads.flush)


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS)
    try:
        if not _pragma(connection, "user_version"):
            connection.executescript(_SCHEMA)
    except BaseException:
        connection.close()
        raise
    return connection


def _mark_used(connection: sqlite3.Connection, times: Mapping[bytes, int]) -> None:
    rows = [(used, digest) for digest, used in times.items()]
    connection.executemany("UPDATE embeddings SET used = max(used, ?) WHERE key = ?", rows)


def _evict(connection: sqlite3.Connection, most_bytes: float) -> None:
    """Drop the least recently used entries. The file shrinks at the commit."""
    oldest = "DELETE FROM embeddings WHERE rowid = (SELECT rowid FROM embeddings ORDER BY used LIMIT 1)"
    while _bytes_used(connection) > most_bytes:
        if not connection.execute(oldest).rowcount:
            break


def _bytes_used(connection: sqlite3.Connection) -> int:
    pages = _pragma(connection, "page_count") - _pragma(connection, "freelist_count")
    return pages * _pragma(connection, "page_size")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]
