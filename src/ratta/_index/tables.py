"""The three tables of an index, and the changes that must keep them in step."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ratta._index import origins
from ratta._index.aliases import Aliases
from ratta._index.file_table import FileRecord, FileTable
from ratta._index.moves import Move
from ratta._index.place import Place
from ratta._index.store import Store, image_schema


class Tables:
    """No commit spans two tables. Each change is ordered so that doing it again finishes it after a kill."""

    def __init__(self, place: Place, dimension: int, moves: Callable[[], Sequence[Move]] = tuple) -> None:
        self.images = Store(place, "images", image_schema(dimension), moves)
        self.files = FileTable(place, moves)
        self.aliases = Aliases(place)

    def each(self) -> tuple[Store, ...]:
        return self.images, self.files, self.aliases

    def compact(self) -> bool:
        """Leave only the live rows on disk. Return whether a reader's older version had to stay."""
        kept = [table.compact() for table in self.each()]
        return any(kept)

    def resolve(self, ids: Collection[str]) -> dict[str, str]:
        """Return the row's id for each id that a held image has or had."""
        found = held_ids(self.images, ids)
        by_checksum = self.files.with_checksums(set(ids) - found.keys())
        likely = {str(record.checksum): record.image for record in by_checksum}
        held = self.images.held(set(likely.values()))
        return found | {checksum: image for checksum, image in likely.items() if image in held}

    def forget(
        self,
        records: Collection[FileRecord],
        is_kept: Callable[[FileRecord], bool],
        successors: Mapping[str, str] | None = None,
    ) -> set[str]:
        """Drop some paths, and return the images that went with their last one.

        `is_kept` judges the other paths of those images. `successors` took the place of edited images.
        """
        dropped = {record.id: record for record in records}
        left: dict[str, list[str]] = defaultdict(list)
        for record in self.files.of_images({each.image for each in records}):
            if record.id not in dropped and is_kept(record):
                left[record.image].append(record.source)
            else:
                dropped[record.id] = record
        paths = {(record.image, record.source) for record in dropped.values()}
        sources = self.images.find(list({image for image, _ in paths}), "source")
        lost = [
            image
            for image, source in zip(sources, map(os.fsdecode, sources.values()), strict=True)
            if (image, source) in paths and source not in left[image]
        ]
        orphans = {image for image in lost if not left[image]}
        self.images.update("source", {image: os.fsencode(left[image][0]) for image in lost if left[image]})
        self.drop_images(orphans, dropped.values(), successors or {})
        return orphans

    def drop_images(
        self, image_ids: Collection[str], records: Collection[FileRecord], successors: Mapping[str, str]
    ) -> None:
        untraced = {record.image for record in records if record.picture is None}
        noted = (image for image in image_ids if image in successors or image in untraced)
        self.aliases.note_dropped({image: successors.get(image) for image in noted})
        self.images.delete(image_ids)
        self.files.delete([record.id for record in records])

    def merge(self, into: Mapping[str, str]) -> None:
        """Make some rows aliases of others, which show the same picture."""
        self.aliases.add(into)
        self.images.delete(into.keys())


def held_ids(images: Store, ids: Collection[str]) -> dict[str, str]:
    """Return the row's id for each of `ids` that is a row's own, or its alias."""
    stored = Aliases(images.place).of(ids)
    held = images.held(set(stored.values()))
    return {each: image for each, image in stored.items() if image in held}


def is_current(record: FileRecord) -> bool:
    """Tell whether the record's path still shows its image."""
    if record.stamp and record.stamp == origins.stamp_of(origins.file_of(record.source)):
        return True
    return origins.shows(record.source, (record.picture, record.image))


def by_file(records: Iterable[FileRecord]) -> dict[str, list[FileRecord]]:
    found = defaultdict(list)
    for record in records:
        found[origins.file_of(record.source)].append(record)
    return dict(found)
