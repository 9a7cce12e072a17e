"""The other ids of an image: the digest of a row from format 1, and the ids of rows that were merged."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from ratta._index.place import Place
from ratta._index.store import Store

# An image that was dropped may be its own alias, so that a project can tell that the index knew it.
_SCHEMA = pa.schema({"id": pa.string(), "image": pa.string(), "successor": pa.string()})


class Aliases(Store):
    """An alias outlives its image, so that the image comes back under the id that its labels have."""

    def __init__(self, place: Place) -> None:
        super().__init__(place, "aliases", _SCHEMA)

    def of(self, ids: Collection[str]) -> dict[str, str]:
        """Return the id under which each is stored, which is its own unless it is an alias."""
        return {each: each for each in ids} | self._column(ids, "image")

    def every(self) -> dict[str, str]:
        blocks = (block.to_pydict().values() for block in self.scan(["id", "image"]))
        return {alias: image for columns in blocks for alias, image in zip(*columns, strict=True)}

    def successors(self, ids: Collection[str]) -> dict[str, str]:
        """Return, for each image that was edited, the image that took its place."""
        return self._column(ids, "successor")

    def add(self, images: Mapping[str, str]) -> None:
        self._put([{"id": alias, "image": image} for alias, image in images.items()])

    def note_dropped(self, successors: Mapping[str, str | None]) -> None:
        self._put([{"id": old, "image": old, "successor": new} for old, new in successors.items()])

    def _put(self, rows: list[dict]) -> None:
        if rows:
            self.put(pa.Table.from_pylist(rows, _SCHEMA))
            self.tidy()

    def _column(self, ids: Collection[str], name: str) -> dict[str, str]:
        blocks = (block.to_pydict().values() for block in self.scan_among("id", ids, ["id", name]))
        return {key: value for columns in blocks for key, value in zip(*columns, strict=True) if value}
