"""The table of an index's files: every path of each image, and what tells that a file is unchanged."""

import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ratta._index.moves import Move
from ratta._index.place import Place
from ratta._index.store import Store
from ratta._inputs.images.orientation import UPRIGHT

_ID_BYTES = 32
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "source": pa.binary(),
        "image": pa.string(),
        "picture": pa.string(),
        "checksum": pa.string(),
        "stamp": pa.string(),
        "split": pa.string(),
        "parts": pa.int64(),
        "orientation": pa.int8(),
        "taken": pa.timestamp("ms"),
    }
)


class FileRecord(NamedTuple):
    """One path of one image. A file that is held in parts has a record for each."""

    id: str
    source: str
    image: str
    """The id of its row among the images."""
    picture: str | None = None
    """The digest of what it showed. A record that came from format 1 has none until its file is read."""
    checksum: str | None = None
    stamp: str | None = None
    """See `origins.stamp_of`."""
    split: str | None = None
    """The flags that gave this part. None for a part that was named outright, or came from format 1."""
    parts: int = 0
    """How many records those flags gave for the file."""
    orientation: int = UPRIGHT
    taken: datetime | None = None


def new_record_id() -> str:
    return secrets.token_hex(_ID_BYTES)


class FileTable(Store):
    def __init__(self, place: Place, moves: Callable[[], Sequence[Move]] = tuple) -> None:
        super().__init__(place, "files", _SCHEMA, moves)

    def starting_with(self, prefix: str) -> Iterator[FileRecord]:
        blocks = self.scan(_SCHEMA.names)
        return _records(each.filter(pc.starts_with(each["source"], os.fsencode(prefix))) for each in blocks)

    def of_images(self, image_ids: Collection[str]) -> Iterator[FileRecord]:
        return _records(self.scan_among("image", image_ids, _SCHEMA.names))

    def with_checksums(self, checksums: Collection[str]) -> Iterator[FileRecord]:
        return _records(self.scan_among("checksum", checksums, _SCHEMA.names))

    def paths_of_copies(self) -> dict[str, set[str]]:
        """Return the paths of each image that has more than one."""
        images = pa.chunked_array([block["image"] for block in self.scan(["image"])], pa.string())
        counts = images.value_counts()
        paths = defaultdict(set)
        for record in self.of_images(
            counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist()
        ):
            paths[record.image].add(record.source)
        return {image: own for image, own in paths.items() if len(own) > 1}

    def untraced(self) -> Iterator[FileRecord]:
        """Give the records from format 1 whose files have not been read since."""
        return _records(self.scan(_SCHEMA.names, where="picture IS NULL"))

    def add(self, records: Sequence[FileRecord]) -> None:
        if records:
            self.append(_as_table(records))
            self.tidy()

    def replace(self, records: Sequence[FileRecord]) -> None:
        if records:
            self.put(_as_table(records))


def _records(blocks: Iterable[pa.RecordBatch]) -> Iterator[FileRecord]:
    for block in blocks:
        columns = block.to_pydict()
        columns["source"] = map(os.fsdecode, columns["source"])
        yield from map(FileRecord, *columns.values())


def _as_table(records: Sequence[FileRecord]) -> pa.Table:
    columns = dict(zip(_SCHEMA.names, map(list, zip(*records, strict=True)), strict=True))
    columns["source"] = list(map(os.fsencode, columns["source"]))
    return pa.table(columns, schema=_SCHEMA)
