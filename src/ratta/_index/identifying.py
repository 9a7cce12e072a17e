"""Finding the row of a file by what it shows, quickly enough to do so for every file of an export."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ratta._base.samples import ID
from ratta._encoders.identity import Preprocessing
from ratta._index import format_1, origins
from ratta._index.tables import Tables
from ratta._inputs.images.identities import sample_checksum, sample_id

_KEY_BYTES = 12


class IdSet:
    """96 bits of each id tell images apart, in 120 MB for ten million. The parts of a file begin alike."""

    def __init__(self, blocks: Iterable[list[str]]) -> None:
        self._keys = np.sort(np.concatenate([_keys([]), *map(_keys, blocks)]))

    def __contains__(self, image_id: object) -> bool:
        if not (isinstance(image_id, str) and ID.fullmatch(image_id)):
            return False
        key = _keys([image_id])
        return bool(self._keys.searchsorted(key, "right") > self._keys.searchsorted(key, "left"))


class Finder:
    """It serves one version of the index, and reads each table only when it must."""

    def __init__(self, tables: Tables, steps: Preprocessing, is_format_1: bool) -> None:
        self.version = version_of_tables(tables)
        self._tables = tables
        self._steps = steps
        self._is_format_1 = is_format_1

    def identify(self, name: str) -> str | None:
        if (picture := sample_id(name)) in self._rows:
            return picture
        if (image := self._aliases.get(picture)) in self._rows:
            return image
        if (checksum := sample_checksum(name)) in self._rows:
            return checksum
        # A row from format 1 whose file has been retagged since is known by its thumbnail alone.
        thumbnails = self._tables.images.find(self._untraced.get(origins.absolute(name), []), "thumbnail")
        alike = (
            key
            for key, jpeg in thumbnails.items()
            if jpeg and format_1.is_same_picture(name, jpeg, self._steps)
        )
        return next(alike, None)

    def every_id(self) -> IdSet:
        """Return the ids of the rows, and their aliases."""
        aliases = [alias for alias, image in self._aliases.items() if image in self._rows]
        return IdSet([*(block["id"].to_pylist() for block in self._tables.images.scan(["id"])), aliases])

    @cached_property
    def _rows(self) -> IdSet:
        return IdSet(block["id"].to_pylist() for block in self._tables.images.scan(["id"]))

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return self._tables.aliases.every()

    @cached_property
    def _untraced(self) -> dict[str, list[str]]:
        rows = ((each.image, each.source) for each in self._tables.files.untraced())
        found = defaultdict(list)
        for image, source in format_1.rows_from_files(self._tables.images) if self._is_format_1 else rows:
            found[source].append(image)
        return found


def version_of_tables(tables: Tables) -> tuple[str | None, ...]:
    return tuple(table.newest_version() for table in tables.each())


def _keys(ids: list[str]) -> np.ndarray:
    digits = "".join(key[-2 * _KEY_BYTES :] for key in ids)
    return np.frombuffer(bytes.fromhex(digits), f"S{_KEY_BYTES}")
