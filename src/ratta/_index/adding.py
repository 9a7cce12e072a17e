"""Committing rows to a store as they come, each image once."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ratta._base.work import counted, log
from ratta._index.aliases import Aliases
from ratta._index.columns import FEATURE_BITS, FILLED, filled_of
from ratta._index.origins import absolute, is_file, is_respelling, shows
from ratta._index.rows import Row
from ratta._index.store import Store
from ratta._index.tables import held_ids

# The most work that a hard stop can cost.
_COMMIT_SECONDS = 10
_ROWS_PER_COMMIT = 65_536
_COPIES_NAMED = 3


@dataclass
class AddResult:
    """What `Index.add` did."""

    added: int = 0
    known: int = 0
    """Images that the index already held, copies included."""
    moved: int = 0
    """Known images whose old file is gone, and which now have their new path."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by path."""
    edited: int = 0
    """Images that left the index because their file now shows another picture, which is among `added`."""
    deleted: int = 0
    """Images that left the index because their last file was deleted, or is now split in another way."""


class Committed(NamedTuple):
    """What became of the rows of a commit."""

    new: list[Row]
    ids: dict[str, str]
    """The id under which the index holds each."""
    moved: int
    copies: list[tuple[bytes, bytes]]
    """The source of each copy, and the one under which the index holds that image."""


def commit_all(
    store: Store,
    rows: Iterable[Row],
    result: AddResult,
    after_commit: Callable[[list[Row], Committed], None] | None = None,
) -> None:
    """Commit rows as they come, and count them in `result`. The caller holds the index's lock."""

    def readable() -> Iterator[Row]:
        for row in rows:
            if row.fault:
                result.failed[os.fsdecode(row.source)] = row.fault
                log.warning("%s: %s", os.fsdecode(row.source), row.fault)
            else:
                yield row

    copies = 0
    for some in commits(readable()):
        committed = commit_rows(store, some)
        if after_commit:
            after_commit(some, committed)
        result.added += len(committed.new)
        result.moved += committed.moved
        result.known += len(some) - len(committed.new) - committed.moved
        for copy, original in committed.copies[: max(0, _COPIES_NAMED - copies)]:
            log.info("%s is already there, as %s.", os.fsdecode(copy), os.fsdecode(original))
        copies += len(committed.copies)
    if copies > _COPIES_NAMED:
        more = counted(copies - _COPIES_NAMED, "more copy is", "more copies are")
        log.info("%s there under another path; `ratta index search --image` shows which.", more)


def commits(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Group rows by the time that they took to arrive."""
    pending = []
    started = time.monotonic()
    for row in rows:
        pending.append(row)
        if time.monotonic() - started > _COMMIT_SECONDS or len(pending) >= _ROWS_PER_COMMIT:
            yield pending
            pending = []
            started = time.monotonic()
    if pending:
        yield pending


def commit_rows(store: Store, rows: list[Row]) -> Committed:
    ids = stored_ids(store, rows)
    first: dict[str, Row] = {}
    for row in rows:
        first.setdefault(ids[str(row.id)], row)
    stored = store.find(list(first), "source")
    moved = _refresh(store, {key: first[key] for key in stored}, stored)
    new = [row._replace(id=key) for key, row in first.items() if key not in stored and row.vector]
    if new:
        store.append(_as_table(new, store.schema))
    if new or moved:
        store.tidy()
    homes = stored | moved | {str(row.id): _source(row) for row in new}
    sources = ((_source(row), homes.get(ids[str(row.id)])) for row in rows)
    copies = [(source, home) for source, home in sources if home and home != source]
    return Committed(new, {key: image for key, image in ids.items() if image in homes}, len(moved), copies)


def stored_ids(store: Store, rows: list[Row]) -> dict[str, str]:
    """Return the id under which each row is stored, or will be. A row from format 1 has its checksum."""
    aliases = Aliases(store.place)
    held = held_ids(store, {key for row in rows for key in (row.id, row.checksum) if key})
    older = [row for row in rows if row.id not in held and row.checksum in held]
    aliases.add({str(row.id): held[str(row.checksum)] for row in older if is_file(os.fsdecode(row.source))})
    return aliases.of({str(row.id) for row in rows}) | {str(row.id): held[str(row.checksum)] for row in older}


def _refresh(store: Store, rows: dict[str, Row], sources: dict[str, bytes]) -> dict[str, bytes]:
    """Give known images their new path, and a caption if they had none. Return the new paths."""
    moved = {}
    for key, row in rows.items():
        old, new = map(os.fsdecode, (sources[key], _source(row)))
        if new != old and (is_respelling(old, new) or not shows(old, (key, row.id))):
            moved[key] = _source(row)
    captions = store.find([key for key, row in rows.items() if row.caption], "caption")
    store.update("source", moved)
    store.update("caption", {key: rows[key].caption for key, caption in captions.items() if not caption})
    return moved


def _source(row: Row) -> bytes:
    # An imported vector has no thumbnail, and its source is whatever its own records say.
    imported = row.vector and not row.thumbnail
    return row.source if imported else os.fsencode(absolute(os.fsdecode(row.source)))


def _as_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    vectors = np.frombuffer(b"".join(row.vector or b"" for row in rows), np.float16)
    columns = {
        "id": [row.id for row in rows],
        "vector": pa.FixedSizeListArray.from_arrays(vectors, len(vectors) // len(rows)),
        "source": [_source(row) for row in rows],
        "caption": [row.caption for row in rows],
        "thumbnail": [row.thumbnail for row in rows],
        **{name: [getattr(row, name) for row in rows] for name in FEATURE_BITS},
        FILLED: list(map(filled_of, rows)),
    }
    return pa.table(columns, schema=schema)
