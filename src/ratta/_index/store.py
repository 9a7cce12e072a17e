"""The LanceDB table under an index, made to survive a hard stop."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from ratta._work import batched, log
from ratta.errors import RattaError, first_line

TABLE = "images"
LOCK_FILE = "writer.lock"
ID = re.compile(r"[0-9a-f]{64}")
_FOOTER = b"LANC"
_FRAGMENTS_BEFORE_COMPACTING = 64
_ROWS_BEFORE_INDEXING = 20_000
# A reader holds on to the version that it opened, so replaced files are kept for a while.
_KEEP_OLD_VERSIONS = timedelta(days=1)


def schema(dimension: int) -> pa.Schema:
    return pa.schema(
        {
            "id": pa.string(),
            "vector": pa.list_(pa.float16(), dimension),
            "source": pa.binary(),  # A file's name need not be valid Unicode.
            "caption": pa.string(),
            "thumbnail": pa.binary(),
        }
    )


class Store:
    """Rows of images. Every call sees the newest whole version."""

    def __init__(self, folder: Path, dimension: int) -> None:
        self.folder = folder
        self.schema = schema(dimension)
        self._table_folder = folder / f"{TABLE}.lance"
        self._synced: set[Path] = set()

    def latest(self) -> Any:
        """The LanceDB table, fixed at its newest whole version. None before the first commit."""
        self._set_aside_torn_manifests()
        if not self._manifests():
            return None
        with self.explaining("read"):
            return self._connect().open_table(TABLE)

    def count(self) -> int:
        table = self.latest()
        return 0 if table is None else table.count_rows()

    def scan(self, columns: Sequence[str], table: Any = None) -> Iterator[pa.RecordBatch]:
        """Every row, in the table's order, a block at a time."""
        table = self.latest() if table is None else table
        if table is not None:
            with self.explaining("read"):
                yield from table.search().select(list(columns)).limit(None).to_batches(8192)

    def find(self, ids: Sequence[str], column: str, table: Any = None) -> dict[str, Any]:
        """One column of those of `ids` that the index holds."""
        table = self.latest() if table is None else table
        found: dict[str, Any] = {}
        for some in batched(ids if table is not None else [], 512):
            with self.explaining("read"):
                rows = table.search().where(_among(some)).select(["id", column]).limit(None).to_arrow()
            found |= dict(zip(rows["id"].to_pylist(), rows[column].to_pylist(), strict=True))
        return found

    def take(self, table: Any, rows: list[int], columns: list[str]) -> pa.Table:
        """By position in the order of `scan`. `rows` are sorted and distinct."""
        with self.explaining("read"):
            return table.take_offsets(rows).select([*columns, "_rowoffset"]).to_arrow().sort_by("_rowoffset")

    def version(self, table: Any) -> str:
        """Differs after any change, and for an index that was deleted and made again."""
        with self.explaining("read"):
            made = next(
                each["timestamp"] for each in table.list_versions() if each["version"] == table.version
            )
        return f"{table.uri} {table.version} {made.isoformat()}"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock that every change needs."""
        with sole_writer(self.folder):
            self._synced = set(self._table_folder.rglob("*"))
            yield

    def append(self, rows: pa.Table) -> None:
        with self._committing():
            table = self.latest()
            if table is None:
                self._connect().create_table(TABLE, rows, schema=self.schema)
            else:
                table.add(rows)

    def set_sources(self, sources: dict[str, bytes]) -> None:
        rows = pa.table({"id": list(sources), "source": pa.array(sources.values(), pa.binary())})
        with self._committing():
            self.latest().merge_insert("id").when_matched_update_all().execute(rows)

    def delete(self, ids: Sequence[str]) -> None:
        for some in batched(ids, 4096):
            with self._committing():
                self.latest().delete(_among(some))

    def tidy(self) -> None:
        """Merge the small files that many commits leave, and keep the look-up by id quick."""
        from lancedb.index import BTree

        if (table := self.latest()) is None:
            return
        if table.count_rows() > _ROWS_BEFORE_INDEXING and not table.list_indices():
            with self._committing():
                table.create_index("id", config=BTree())
        fragments = table.stats()["fragment_stats"]
        if fragments["num_small_fragments"] >= _FRAGMENTS_BEFORE_COMPACTING:
            with self._committing():
                table.optimize(cleanup_older_than=_KEEP_OLD_VERSIONS)

    @contextmanager
    def explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError, pa.ArrowException) as error:
            # Lance wraps the system's message in its own, and ends with a place in its source code.
            system = re.search(r"[\w ]+(?= \(os error \d+\))", str(error))
            cause = system[0].strip() if system else re.sub(r",? \S+\.rs:.*", "", first_line(error))
            raise RattaError(f"cannot {verb} the index {self.folder}: {cause}") from error

    @contextmanager
    def _committing(self) -> Iterator[None]:
        with self.explaining("write to"):
            yield
            # Lance leaves its files in the page cache, where a power cut would lose them.
            present = set(self._table_folder.rglob("*"))
            fresh = sorted(present - self._synced, key=lambda path: path.suffix == ".manifest")
            for path in (*fresh, *{path.parent for path in fresh}):
                _sync(path)
            self._synced = present

    def _connect(self) -> Any:
        import lancedb  # Slow to load, and a compiled classifier does without it.

        return lancedb.connect(self.folder.absolute())

    def _manifests(self) -> list[Path]:
        """Newest first, because Lance names them by counting down."""
        return sorted((self._table_folder / "_versions").glob("*.manifest"))

    def _set_aside_torn_manifests(self) -> None:
        # Lance links a manifest into place once it is whole, so a torn one is never a live writer's.
        for manifest in self._manifests():
            with self.explaining("read"), suppress(FileNotFoundError):
                if _is_whole(manifest):
                    return
                manifest.replace(self.folder / f"{manifest.name}.torn")
                log.warning("The last change to %s was cut short; using the version before it.", self.folder)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait for any other writer. The system frees the lock of a process that dies."""
    lock = FileLock(folder / LOCK_FILE)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Another process is writing to %s; waiting for it to finish.", folder)
            lock.acquire()
    except OSError as error:
        raise RattaError(f"cannot write to the index {folder}: {first_line(error)}") from None
    try:
        yield
    finally:
        lock.release()


def _among(ids: Sequence[str]) -> str:
    # Only hexadecimal digits reach the query. The empty text, which matches nothing, keeps it valid.
    return "id IN ({})".format(", ".join(f"'{each}'" for each in ("", *filter(ID.fullmatch, ids))))


def _is_whole(manifest: Path) -> bool:
    with manifest.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_FOOTER)))
        return file.read() == _FOOTER


def _sync(path: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Windows does not open folders.
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
