"""One fixed version of an index, known by row and read in blocks.

A small index is held in memory. A large one is read as needed, so its size does not bound what can be done.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ratta._base.samples import Sample, group_key, group_numbers
from ratta._base.work import batched, progress
from ratta._core.arrays import NO_COLUMNS, Array, Columns, Found, blocks, nearest_in_blocks, unit
from ratta._index.columns import FILLED, SAMPLE_COLUMNS, features_in_all, features_of, samples_of, vectors_of
from ratta._index.copies import Copy
from ratta._index.lazy_columns import LazyFeatures, RowLookup, TextColumn
from ratta._index.provenance import Provenance, provenance_version, read_provenance
from ratta._index.store import Store

MOST_IN_MEMORY = 50_000
BLOCK = 8192
SAME_IMAGE = 0.998
"""A cosine. An input that came as pixels has no id, and a stored image this near is taken to be itself."""
SAME_AS_IMPORTED = 0.99
"""A cosine. Another tool's vector has no file's id, and differs by that tool's resizing and precision."""
_FILE_DIGITS = 16
"""Of an id's hexadecimal digits: 64 bits tell the files of any index apart."""


class Block(NamedTuple):
    rows: slice
    ids: Sequence[str]
    embeddings: Array
    """[images, dim]."""
    columns: Columns = NO_COLUMNS


class IndexView(ABC):
    """Every embedding is a unit vector in float32. Several threads may share a view."""

    dimension: int
    version: str | None = None
    """Changes whenever the content does. Work on a view that has one is cached."""
    columns: tuple[str, ...] = ()
    """The names of the features that every row has."""
    store: Store | None = None
    _provenance: tuple[object, Provenance] | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @cached_property
    @abstractmethod
    def ids(self) -> Sequence[str]:
        """By row. On a large index this reads a whole column, which `samples` does not."""

    @cached_property
    @abstractmethod
    def sources(self) -> Sequence[str]:
        """By row, at the same cost as `ids`."""

    @cached_property
    @abstractmethod
    def rows(self) -> Mapping[str, int]:
        """By id. To look up many at once, use `rows_of`."""

    @cached_property
    @abstractmethod
    def groups(self) -> Array:
        """[images]: the number of each one's file, which its frames, tiles or boxes share."""

    @abstractmethod
    def embeddings(self, rows: Array) -> Array:
        """[...] to [..., dim]."""

    @abstractmethod
    def samples(self, rows: Iterable[int]) -> list[Sample]: ...

    @abstractmethod
    def all_samples(self) -> Iterator[Sample]:
        """Give the sample of every row, in order."""

    @abstractmethod
    def blocks(self, features: bool = False) -> Iterator[Block]:
        """Give every row, in order, and with `features` its columns too."""

    def features(self, rows: Array) -> Columns:
        """Return each of `columns` for some rows, in their order: [rows, width] in float16."""
        return NO_COLUMNS

    @property
    def files(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def has_parts(self) -> bool:
        return self.files < len(self)

    def rows_of(self, image_ids: Iterable[str]) -> Array:
        """Return the rows of those images that the index holds, in rising order."""
        return np.array(sorted(self.rows[each] for each in image_ids if each in self.rows), np.int64)

    def embedding_of(self, image_id: str) -> Array | None:
        return self.embeddings(np.array(self.rows[image_id])) if image_id in self.rows else None

    def thumbnail(self, image_id: str) -> bytes | None:
        return self.store.find([image_id], "thumbnail").get(image_id) if self.store else None

    def nearest(self, queries: Array, count: int) -> Found:
        """Search exactly for the `count` images nearest to each of `queries` [queries, dim]."""
        return nearest_in_blocks(queries, (block.embeddings for block in self.blocks()), count)

    def known_as(self, image_id: str | None, embedding: Array) -> set[str]:
        """Return the ids that an image has here: its own, and that of a row in memory with its embedding."""
        return set() if image_id is None else {image_id}

    def provenance(self) -> Provenance:
        """Return the sites, times and bursts, which may change within a version. Do not call it per row."""
        version = provenance_version(self.store) if self.store else None
        if self._provenance is None or self._provenance[0] != version:
            ids, sources = self._ids_and_sources()
            self._provenance = (
                version,
                read_provenance(self.store, ids, sources) if self.store else Provenance(sources),
            )
        return self._provenance[1]

    def _ids_and_sources(self) -> tuple[pa.Array, pa.Array]:
        return pa.array(self.ids, pa.string()), pa.array(map(os.fsencode, self.sources), pa.binary())

    def uncached(self) -> Self:
        """Return the same view with no version, so that work on it leaves nothing on the disk."""
        view = copy(self)
        view.version = None
        return view

    def lazy_features(self, rows: Array) -> Columns:
        """Return `features`, which are read only if they are used."""
        return LazyFeatures(self.columns, partial(self.features, rows)) if self.columns else NO_COLUMNS

    def subset(self, rows: Array) -> "ArrayView":
        return ArrayView(self.embeddings(rows), self.samples(rows.tolist()), columns=self.lazy_features(rows))


class ArrayView(IndexView):
    def __init__(
        self,
        embeddings: Array,
        samples: Sequence[Sample] | None = None,
        version: str | None = None,
        store: Store | None = None,
        columns: Columns = NO_COLUMNS,
    ) -> None:
        """With no `samples`, a row's number is its id."""
        self._embeddings = unit(np.asarray(embeddings, np.float32))
        self._samples = samples or [Sample(str(row), str(row)) for row in range(len(embeddings))]
        self.dimension = embeddings.shape[1]
        self._features = columns
        self.columns = tuple(columns)
        self.version = version
        self.store = store

    def __len__(self) -> int:
        return len(self._embeddings)

    @cached_property
    def ids(self) -> Sequence[str]:
        return [sample.id for sample in self._samples]

    @cached_property
    def sources(self) -> Sequence[str]:
        return [sample.source for sample in self._samples]

    @cached_property
    def rows(self) -> Mapping[str, int]:
        return {image_id: row for row, image_id in enumerate(self.ids)}

    @cached_property
    def groups(self) -> Array:
        return np.array(group_numbers(self.ids), np.int64)

    def embeddings(self, rows: Array) -> Array:
        return self._embeddings[rows]

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        return [self._samples[row] for row in rows]

    def all_samples(self) -> Iterator[Sample]:
        return iter(self._samples)

    def features(self, rows: Array) -> Columns:
        return {name: column[np.asarray(rows, np.int64)] for name, column in self._features.items()}

    def blocks(self, features: bool = False) -> Iterator[Block]:
        for rows in blocks(len(self), BLOCK):
            columns = self.features(np.arange(len(self))[rows]) if features else NO_COLUMNS
            yield Block(rows, self.ids[rows], self._embeddings[rows], columns)

    def known_as(self, image_id: str | None, embedding: Array) -> set[str]:
        """No id can tell that an image is itself if it came as pixels, or its row came as a vector."""
        own = super().known_as(image_id, embedding)
        if not len(self) or (image_id is not None and not self._imported.any()):
            return own
        cosines = self._embeddings @ embedding
        bars = np.where(self._imported, SAME_AS_IMPORTED, SAME_IMAGE if image_id is None else np.inf)
        same = cosines > bars
        return own | {self.ids[int(np.where(same, cosines, -1).argmax())]} if same.any() else own

    def rows_in_files_of(self, image_ids: Iterable[str]) -> Array:
        """Return the rows of some images and of every other part of their files, in rising order."""
        rows = {row for each in image_ids for row in self._rows_by_file.get(group_key(each), ())}
        return np.array(sorted(rows), np.int64)

    @cached_property
    def _imported(self) -> Array:
        return np.array([sample.imported for sample in self._samples], bool)

    @cached_property
    def _rows_by_file(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for row, image_id in enumerate(self.ids):
            found.setdefault(group_key(image_id), []).append(row)
        return found


class _SmallView(ArrayView):
    """A stored index whose embeddings are in memory. Its features are far larger, and are read as needed."""

    store: Store

    def __init__(self, store: Store, whole: Copy, table: Callable[[], Any]) -> None:
        super().__init__(vectors_of(whole.rows), samples_of(whole.rows), whole.version, store)
        self.columns = features_in_all(whole.rows.to_batches()) if FILLED in whole.rows.schema.names else ()
        self._table = table

    def features(self, rows: Array) -> Columns:
        return _stored_features(self.store, self._table(), self.columns, rows) if self.columns else NO_COLUMNS


class StoredView(IndexView):
    store: Store

    def __init__(self, store: Store, table: Any) -> None:
        self.store = store
        self.dimension = _dimension(store)
        self.version = store.version(table)
        self._table = table
        self._size = table.count_rows()
        self.columns = features_in_all(store.scan([FILLED], table)) if FILLED in table.schema.names else ()
        self._lookup = RowLookup(store, table)
        self._read_samples: dict[int, Sample] = {}

    def __len__(self) -> int:
        return self._size

    @cached_property
    def ids(self) -> Sequence[str]:
        return self._column("id")

    @cached_property
    def sources(self) -> Sequence[str]:
        return self._column("source")

    @cached_property
    def rows(self) -> Mapping[str, int]:
        return self._lookup

    @cached_property
    def groups(self) -> Array:
        files = (
            bytes.fromhex("".join(each[:_FILE_DIGITS] for each in block["id"].to_pylist()))
            for block in self.store.scan(["id"], self._table)
        )
        return np.unique(np.frombuffer(b"".join(files), np.uint64), return_inverse=True)[1]

    def rows_of(self, image_ids: Iterable[str]) -> Array:
        image_ids = list(image_ids)
        self._lookup.fetch(image_ids)
        return super().rows_of(image_ids)

    def embeddings(self, rows: Array) -> Array:
        distinct, places = np.unique(rows, return_inverse=True)
        found = [vectors_of(self._take(some, "vector")) for some in batched(distinct.tolist(), BLOCK)]
        return unit(np.concatenate([np.empty((0, self.dimension), np.float32), *found]))[places]

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        rows = list(rows)
        for some in batched(sorted(set(rows).difference(self._read_samples)), BLOCK):
            self._take(some)
        return [self._read_samples[row] for row in rows]

    def all_samples(self) -> Iterator[Sample]:
        for block in self.store.scan([*SAMPLE_COLUMNS, "vector"], self._table):
            yield from samples_of(block)

    def blocks(self, features: bool = False) -> Iterator[Block]:
        start = 0
        names = self.columns if features else ()
        with progress("Reading the index", len(self)) as bar:
            for block in self.store.scan(["id", "vector", *names], self._table):
                rows = slice(start, start + len(block))
                yield Block(
                    rows,
                    TextColumn(block["id"]),
                    unit(vectors_of(block).astype(np.float32)),
                    features_of(block, names),
                )
                start = rows.stop
                bar.update(len(block))

    def features(self, rows: Array) -> Columns:
        return _stored_features(self.store, self._table, self.columns, rows) if self.columns else NO_COLUMNS

    def _ids_and_sources(self) -> tuple[pa.Array, pa.Array]:
        schema = pa.schema({"id": pa.large_string(), "source": pa.large_binary()})
        rows = pa.Table.from_batches(
            block.cast(schema) for block in self.store.scan(schema.names, self._table)
        )
        return rows["id"].combine_chunks(), rows["source"].combine_chunks()

    def _column(self, name: str) -> "TextColumn":
        return TextColumn(pa.chunked_array([block[name] for block in self.store.scan([name], self._table)]))

    def _take(self, rows: list[int], *columns: str) -> pa.Table:
        """Read some rows, which are sorted and distinct, and remember their samples."""
        found = self.store.take(self._table, rows, [*SAMPLE_COLUMNS, *columns])
        self._read_samples |= zip(rows, samples_of(found), strict=True)
        return found


def open_view(store: Store) -> IndexView:
    """Return a view of the newest version."""
    whole = store.copy()
    if whole is not None and len(whole.rows) <= MOST_IN_MEMORY and (opener := store.opener(whole)):
        return _SmallView(store, whole, opener)
    if (table := store.latest()) is None:
        return ArrayView(np.empty((0, _dimension(store))), store=store)
    if table.count_rows() > MOST_IN_MEMORY:
        return StoredView(store, table)
    return _SmallView(store, store.read_whole(table), lambda: table)


def _stored_features(store: Store, table: Any, names: Sequence[str], rows: Array) -> Columns:
    distinct, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    # With no rows, one is read all the same, for the widths.
    taken = (store.take(table, some, list(names)) for some in batched(distinct.tolist() or [0], BLOCK))
    found = [features_of(each, names) for each in taken]
    return {name: np.concatenate([each[name] for each in found])[places] for name in names}


def _dimension(store: Store) -> int:
    return store.schema.field("vector").type.list_size
