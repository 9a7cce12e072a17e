"""The images of one version of an index, known by their row."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._base.errors import ImageError, UsageError
from ratta._base.parts import WHOLE, group_of, part_name, split_name
from ratta._base.samples import Sample, group_numbers
from ratta._base.work import counted
from ratta._core.arrays import Array, unit
from ratta._index.columns import SAMPLE_COLUMNS, samples_of, vectors_of
from ratta._index.copies import Copy
from ratta._index.index import Index
from ratta._index.origins import absolute
from ratta._inputs.files.folders import PathInput
from ratta._inputs.images.pictures import sample_id


class Labelled(NamedTuple):
    rows: Array
    """[labels], in rising order."""
    outputs: Array
    """[labels]."""


class Images:
    def __init__(self, index: Index, copy: Copy | None = None) -> None:
        """With a `copy` of the index, there are no thumbnails."""
        self.index = index
        self._table = copy or index.store.latest()
        self.version = None if self._table is None else index.store.version(self._table)
        self.ids: list[str] = []
        self.sources: list[str] = []
        for block in index.store.scan(["id", "source"], self._table) if self.version else ():
            self.ids += block["id"].to_pylist()
            self.sources += map(os.fsdecode, block["source"].to_pylist())
        self.rows = {image_id: row for row, image_id in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def groups(self) -> Array:
        """[images]: the number of each one's file, which its frames, tiles or boxes share."""
        return np.array(group_numbers(self.ids), np.int64)

    @property
    def files(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def has_parts(self) -> bool:
        return self.files < len(self)

    def read_vectors(self) -> Array:
        """[images, dim]: unit vectors in float32."""
        vectors = np.empty((len(self), self.index.identity.dimension), np.float32)
        start = 0
        for block in self.index.store.scan(["vector"], self._table) if self.version else ():
            vectors[start : start + len(block)] = unit(vectors_of(block).astype(np.float32))
            start += len(block)
        return vectors

    def read_some_vectors(self, rows: Array) -> Array:
        """The same for `rows`, which are sorted and distinct."""
        if not len(rows):
            return np.empty((0, self.index.identity.dimension), np.float32)
        found = self.index.store.take(self._table, rows.tolist(), ["vector"])
        return unit(vectors_of(found).astype(np.float32))

    def read_samples(self) -> list[Sample]:
        """Of every row, with captions, and with the imported ones told apart."""
        blocks = self.index.store.scan([*SAMPLE_COLUMNS, "vector"], self._table) if self.version else ()
        return [sample for block in blocks for sample in samples_of(block)]

    def thumbnail(self, image_id: str) -> bytes | None:
        """By row, which is much quicker than a search by id."""
        if image_id not in self.rows:
            return None
        return self.index.store.take(self._table, [self.rows[image_id]], ["thumbnail"])["thumbnail"][
            0
        ].as_py()

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        return [Sample(self.ids[row], self.sources[row]) for row in rows]

    def rows_of(self, image_ids: Iterable[str]) -> Array:
        """Of those that the index holds, in rising order."""
        return np.array(sorted(self.rows[each] for each in image_ids if each in self.rows), np.int64)

    def labelled(self, labels: Mapping[str, int], outputs: Mapping[int, int]) -> Labelled:
        """`labels` are the ids of classes, and `outputs` their places."""
        rows = self.rows_of(labels)
        return Labelled(rows, np.array([outputs[labels[self.ids[row]]] for row in rows.tolist()], np.int64))

    def identify(self, image: PathInput) -> str:
        """The id of an image that is given by its id, by its name in the index, or as a copy of its file."""
        name = os.path.expanduser(image)
        if name in self.rows:
            return name
        path, part = split_name(name)
        # The content comes first, since another picture may have taken the path.
        content = None
        with suppress(ImageError):
            content = sample_id(name) if os.path.isfile(path) else None
        if content and content in self.rows:
            return content
        for source in (name, part_name(absolute(path), part)):
            if source in self._ids_by_source:
                return self._ids_by_source[source]
        if content and part == WHOLE:
            parts = [
                self.sources[row] for key, row in self.rows.items() if group_of(key) == group_of(content)
            ]
            if parts:
                raise UsageError(held_in_parts(name, parts))
        raise UsageError(f"the index {self.index.path} does not hold the image {name}")

    @cached_property
    def _ids_by_source(self) -> dict[str, str]:
        return dict(zip(self.sources, self.ids, strict=True))


def held_in_parts(name: str, parts: Sequence[str]) -> str:
    """Why a file's name alone will not do. One label for all its parts would be wrong for an empty frame."""
    return (
        f"the index holds {name} as {counted(len(parts), 'part')}, such as {parts[0]}: "
        "name a part in that way, or by its id"
    )
