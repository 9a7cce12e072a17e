"""A LanceDB table of an index, whose rows are known by a hash."""

import hashlib
import re
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ratta._base.errors import RattaError, first_line
from ratta._base.samples import ID
from ratta._base.work import batched
from ratta._index.columns import FEATURE_BITS, FILLED
from ratta._index.copies import Copy, forget_copy, keep_copy, read_copy
from ratta._index.moves import Move, rebased
from ratta._index.place import Place, manifest_name

_FRAGMENTS_BEFORE_COMPACTING = 64
_ROWS_BEFORE_INDEXING = 20_000
ROWS_PER_SCAN = 8192
_IDS_PER_LOOKUP = 512
_ROWS_WORTH_A_LOOKUP = 200  # A scan passes about this many rows in the time that finding one id takes.
_BLOCKS_PER_MATCH = 32  # Arrow hashes the values that are wanted again for each match.
_IDS_PER_DELETE = 4096
# A fragment of this size is left alone, which bounds what a merge or a removal has to rewrite.
_ROWS_PER_FRAGMENT = 16_384
# What a merge replaces stays on disk while a reader holds it, so merging is put off for longer.
_PATIENCE_WITH_READERS = 8
_MOST_WASTE = 0.25
_BYTES_NOT_WORTH_FREEING = 65_536
_MOST_DEAD_IN_A_FRAGMENT = 0.1
_VERSIONS_KEPT = 2  # If the newest is torn, the index opens at the one before.
_TRIES_AT_OPENING = 5
_LANCE_ERRORS = (OSError, RuntimeError, ValueError, pa.ArrowException)
_FOR_EVER = timedelta(days=10_000)


def image_schema(dimension: int) -> pa.Schema:
    return pa.schema(
        {
            "id": pa.string(),
            "vector": pa.list_(pa.float16(), dimension),
            "source": pa.binary(),  # A file's name need not be valid Unicode.
            "caption": pa.string(),
            "thumbnail": pa.binary(),
            **dict.fromkeys(FEATURE_BITS, pa.binary()),
            FILLED: pa.int8(),
        }
    )


class Store:
    """Every call sees the newest whole version. Every change needs `place.sole_writer`."""

    def __init__(
        self, place: Place, name: str, schema: pa.Schema, moves: Callable[[], Sequence[Move]] = tuple
    ) -> None:
        """`moves` gives the folders that came along with a moved index. Sources are read as they are now."""
        self.moves = moves
        self.place = place
        self.schema = schema
        self._name = name
        self._swept_around: int | None = None

    def latest(self) -> Any:
        """Return the LanceDB table at its newest whole version, or None before the first commit.

        That version stays readable for as long as the result lives.
        """
        for tries_left in reversed(range(_TRIES_AT_OPENING)):
            try:
                if (table := self._newest()) is None:
                    return None
            except RattaError:
                if tries_left and isinstance(
                    self.place.path, Path
                ):  # A writer may just have dropped that version.
                    continue
                raise
            with self.explaining("read"):
                release = self.place.hold(self._name, table.version)
            if release:
                weakref.finalize(table, release)
                return table
        raise RattaError(f"cannot read the index {self.place}: its newest version cannot be found")

    def copy(self) -> Copy | None:
        """Return the newest version, if `read_whole` has cached it. It can stand in for a table."""
        version = self.newest_version() if isinstance(self.place.path, Path) else None
        return None if version is None else read_copy(self.place.uri, version)

    def opener(self, copy: Copy) -> Callable[[], Any] | None:
        """Return what opens the table behind a copy, and keeps it readable meanwhile. None if it is gone."""
        number = int(copy.version.split()[-2])

        @cache
        def table() -> Any:
            with self.explaining("read"):
                opened = self._newest()
                opened.checkout(number)
            return opened

        with self.explaining("read"):
            release = self.place.hold(self._name, number)
        if release:
            weakref.finalize(table.__wrapped__, release)
        return release and table

    def newest_version(self) -> str | None:
        """Return what `version` would give for `latest`, without loading LanceDB."""
        with self.explaining("read"):
            number = self.place.newest_version(self._name)
        return None if number is None else self._version(number)

    def read_whole(self, table: Any) -> Copy:
        """Read every row, less its thumbnail and features, of a table that fits in memory."""
        schema = pa.schema(each for each in table.schema if each.name not in ("thumbnail", *FEATURE_BITS))
        copy = Copy(self.version(table), pa.Table.from_batches(self.scan(schema.names, table), schema))
        if isinstance(self.place.path, Path):
            keep_copy(self.place.uri, copy)
        return copy

    def bytes_stored(self) -> int:
        with self.explaining("read"):
            return self.place.bytes_of(self._name)

    def count(self) -> int:
        table = self.latest()
        return 0 if table is None else table.count_rows()

    def scan(
        self, columns: Sequence[str], table: Any = None, where: str | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Give every row, or those that an SQL condition picks, in the table's order, a block at a time."""
        table = self.latest() if table is None else table
        if isinstance(table, Copy):
            yield from table.rows.select(columns).to_batches(ROWS_PER_SCAN)
        elif table is not None:
            with self._reading(table):
                query = table.search().where(where) if where else table.search()
                yield from map(self.as_now, query.select(list(columns)).limit(None).to_batches(ROWS_PER_SCAN))

    def scan_among(
        self, column: str, values: Collection[str], columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        """Give the rows whose `column`, which is among `columns`, holds one of some hashes."""
        if not values or (table := self.latest()) is None:
            return
        has_quick_lookup = column == "id" and len(values) * _ROWS_WORTH_A_LOOKUP < table.count_rows()
        if has_quick_lookup or len(values) <= _IDS_PER_LOOKUP:
            for some in batched(values, _IDS_PER_LOOKUP):
                yield from self.scan(columns, table, _among(some, column))
            return
        wanted = pa.array(list(values), pa.string())
        for blocks in batched(self.scan(columns, table), _BLOCKS_PER_MATCH):
            rows = pa.Table.from_batches(blocks)
            yield from rows.filter(pc.is_in(rows[column], wanted)).to_batches()

    def as_now(self, rows: Any) -> Any:
        """Return a table or a block of rows, with each source where its file now lies."""
        if "source" not in rows.schema.names or not (moves := self.moves()):
            return rows
        return rows.set_column(
            rows.schema.get_field_index("source"), "source", rebased(rows["source"], moves)
        )

    def find(self, ids: Sequence[str], column: str, table: Any = None) -> dict[str, Any]:
        """Return one column, by id, of those of `ids` that the table holds."""
        table = self.latest() if table is None else table
        found: dict[str, Any] = {}
        if table is None:
            return found
        for some in batched(ids, _IDS_PER_LOOKUP):
            with self._reading(table):
                rows = table.search().where(_among(some)).select(["id", column]).limit(None).to_arrow()
            found |= dict(zip(rows["id"].to_pylist(), self.as_now(rows)[column].to_pylist(), strict=True))
        return found

    def held(self, ids: Collection[str]) -> set[str]:
        """Return those of `ids` that the table holds."""
        return {each for block in self.scan_among("id", ids, ["id"]) for each in block["id"].to_pylist()}

    def take(self, table: Any, rows: list[int], columns: list[str]) -> pa.Table:
        """Read rows by their position in the order of `scan`. `rows` are sorted and distinct."""
        if isinstance(table, Copy):
            return pa.concat_tables(table.rows.slice(row, 1) for row in rows).select(columns)
        with self._reading(table):
            found = table.take_offsets(rows).select([*columns, "_rowoffset"]).to_arrow()
        return self.as_now(found.sort_by("_rowoffset"))

    def version(self, table: Any) -> str:
        """Return a text that differs after any change, and for an index that was deleted and made again."""
        return table.version if isinstance(table, Copy) else self._version(table.version)

    def append(self, rows: pa.Table) -> None:
        with self._committing():
            table = self._newest()
            if table is None:
                self._connect().create_table(self._name, rows, schema=self.schema)
            else:
                table.add(rows)

    def update(self, column: str, values: dict[str, Any]) -> None:
        """Set one column of some rows. `values` are by id."""
        if not values:
            return
        cells = pa.array(values.values(), self.schema.field(column).type)
        self.update_rows(pa.table({"id": list(values), column: cells}))

    def update_rows(self, rows: pa.Table) -> None:
        """Set the columns that `rows` have, in the rows with their ids."""
        with self._committing():
            self._newest().merge_insert("id").when_matched_update_all().execute(rows)

    def put(self, rows: pa.Table) -> None:
        """Add rows, in place of any that have their ids."""
        if self._newest() is None:
            self.append(rows)
            return
        with self._committing():
            merge = self._newest().merge_insert("id")
            merge.when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def add_missing_columns(self) -> None:
        """Add, empty, the columns that an older table lacks."""
        if (table := self._newest()) is not None:
            with self.explaining("read"):
                missing = [each for each in self.schema if each.name not in table.schema.names]
            if missing:
                with self._committing():
                    table.add_columns(missing)

    def store_moves(self) -> None:
        """Write down the sources as they are now."""
        table = self.latest()
        for block in Store(self.place, self._name, self.schema).scan(["id", "source"], table):
            now = self.as_now(block)
            changed = now.filter(pc.not_equal(now["source"], block["source"]))
            self.update("source", dict(zip(*changed.to_pydict().values(), strict=True)))

    def delete(self, ids: Collection[str]) -> None:
        for some in batched(ids, _IDS_PER_DELETE):
            with self._committing():
                self._newest().delete(_among(some))

    def tidy(self) -> None:
        """Keep the files few and their size near that of the live rows, and the look-up by id quick."""
        from lancedb.index import BTree

        if (table := self._newest()) is None:
            return
        with self._committing():
            if table.count_rows() > _ROWS_BEFORE_INDEXING and not table.list_indices():
                table.create_index("id", config=BTree())
            stats = table.stats()
        if self.place.grace is not None:
            if _is_scattered(stats):
                self._merge(_MOST_DEAD_IN_A_FRAGMENT, self.place.grace)
            return
        held = self._drop_versions(_VERSIONS_KEPT)
        is_wasteful = _is_wasteful(stats, self.bytes_stored())
        if _is_scattered(stats, _PATIENCE_WITH_READERS) if held else is_wasteful or _is_scattered(stats):
            self._merge(_MOST_DEAD_IN_A_FRAGMENT)
            self._sweep()
        elif is_wasteful and held != self._swept_around:  # Nothing more is free until that reader moves on.
            self._sweep()

    def compact(self) -> bool:
        """Leave only the live rows on disk. Return whether a reader's older version had to stay."""
        forget_copy(self.place.uri)
        if self._newest() is None:
            return False
        with self._committing():
            # Lance deletes only files that are older than a version, and in a copied index none is.
            self._newest().delete(_among(()))
        self._merge(most_dead=0)
        held = self._sweep()
        return held is not None and held < self._newest().version

    @contextmanager
    def explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except _LANCE_ERRORS as error:
            # Lance wraps the system's message in its own, and ends with a place in its source code.
            system = re.search(r"[\w ]+(?= \(os error \d+\))", str(error))
            cause = system[0].strip() if system else re.sub(r",? \S+\.rs:.*", "", first_line(error))
            raise RattaError(f"cannot {verb} the index {self.place}: {cause}") from error

    def _merge(self, most_dead: float, keep_versions: timedelta = _FOR_EVER) -> None:
        """Rewrite small fragments, and those with a larger share of deleted rows than `most_dead`."""
        options = {
            "target_rows_per_fragment": _ROWS_PER_FRAGMENT,
            "materialize_deletions_threshold": most_dead,
        }
        with self._committing():
            self._newest().optimize(cleanup_older_than=keep_versions, compaction_options=options)

    def _sweep(self) -> int | None:
        """Delete the files that no reader needs. A step of its own, so that their successors are synced."""
        self._swept_around = self._drop_versions(keep=1)
        no_merging = {"target_rows_per_fragment": 1, "materialize_deletions": False}
        with self._committing():
            # No other writer can be at work, so a file that no version lists is waste.
            self._newest().optimize(
                cleanup_older_than=_FOR_EVER, delete_unverified=True, compaction_options=no_merging
            )
        return self._swept_around

    def _drop_versions(self, keep: int) -> int | None:
        with self._committing():
            return self.place.drop_versions(self._name, keep)

    def _newest(self) -> Any:
        """Return the table with no hold on it, which the writer does not need."""
        with self.explaining("read"):
            return self._connect().open_table(self._name) if self.place.has_table(self._name) else None

    def _version(self, number: int) -> str:
        with self.explaining("read"):
            manifest = self._manifest(number) or b""  # It holds the time of the commit.
        return f"{self.place.uri} {number} {hashlib.sha256(manifest).hexdigest()}"

    def _manifest(self, number: int) -> bytes | None:
        return self.place.read(manifest_name(self._name, number))

    @contextmanager
    def _reading(self, table: Any) -> Iterator[None]:
        with self.explaining("read"):
            try:
                yield
            except _LANCE_ERRORS:
                if self._manifest(table.version) is not None:
                    raise
                raise RattaError(
                    f"the index {self.place} was rewritten while in use; reload, or run the command again"
                ) from None

    @contextmanager
    def _committing(self) -> Iterator[None]:
        with self.explaining("write to"), self.place.committing():
            yield

    def _connect(self) -> Any:
        import lancedb  # Slow to load, and a compiled classifier does without it.

        return lancedb.connect(self.place.uri, storage_options=self.place.options)


def _is_scattered(stats: dict[str, Any], patience: int = 1) -> bool:
    # Only neighbours are merged, so each full fragment may have a small one beside it for good.
    settled = 2 * (stats["num_rows"] // _ROWS_PER_FRAGMENT)
    return stats["fragment_stats"]["num_fragments"] >= settled + patience * _FRAGMENTS_BEFORE_COMPACTING


def _is_wasteful(stats: dict[str, Any], bytes_stored: int) -> bool:
    rows = stats["num_rows"]
    live = stats["total_bytes"] * rows / max(1, rows + stats["num_deleted_rows"])
    return bytes_stored - live > max(_MOST_WASTE * live, _BYTES_NOT_WORTH_FREEING)


def _among(ids: Collection[str], column: str = "id") -> str:
    # Only hexadecimal digits reach the query. The empty text, which matches nothing, keeps it valid.
    safe = ["", *filter(ID.fullmatch, ids)]
    listed = ", ".join(f"'{each}'" for each in safe)
    return f"{column} IN ({listed})"
