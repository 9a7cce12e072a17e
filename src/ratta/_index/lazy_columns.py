"""Columns of an index that are read, or made into Python objects, only as they are needed."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from ratta._core.arrays import Array, Columns, blocks
from ratta._index.store import ROWS_PER_SCAN, Store


class TextColumn(Sequence[str]):
    """Texts that stay in Arrow's memory, at a third of the size of Python's strings."""

    def __init__(self, cells: pa.Array | pa.ChunkedArray) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return list(map(os.fsdecode, self._cells[at].to_pylist()))
        return os.fsdecode(self._cells[int(at)].as_py())

    def __iter__(self) -> Iterator[str]:
        for block in blocks(len(self), ROWS_PER_SCAN):
            yield from self[block]


class RowLookup(Mapping[str, int]):
    """Rows by id, each fetched from the store once."""

    def __init__(self, store: Store, table: Any) -> None:
        self._store = store
        self._table = table
        self._known: dict[str, int | None] = {}

    def fetch(self, image_ids: Iterable[str]) -> None:
        if new := [each for each in image_ids if each not in self._known]:
            self._known |= dict.fromkeys(new) | self._store.find(new, "_rowoffset", self._table)

    def __getitem__(self, image_id: str) -> int:
        self.fetch([image_id])
        if (row := self._known[image_id]) is None:
            raise KeyError(image_id)
        return row

    def __iter__(self) -> Iterator[str]:
        for block in self._store.scan(["id"], self._table):
            yield from block["id"].to_pylist()

    def __len__(self) -> int:
        return self._table.count_rows()


class LazyFeatures(Mapping[str, Array]):
    """Reading features loads LanceDB, which a warm start does without."""

    def __init__(self, names: Sequence[str], read: Callable[[], Columns]) -> None:
        self._names = names
        self._read = read

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _columns(self) -> Columns:
        return self._read()
