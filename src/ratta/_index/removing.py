"""Dropping images from an index."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.parts import group_of, split_name
from ratta._base.samples import ID
from ratta._base.work import counted, log, progress
from ratta._index import format_1, origins
from ratta._index.compacting import ERASING_FILE
from ratta._index.file_table import FileRecord
from ratta._index.folders import Folders
from ratta._index.identifying import IdSet
from ratta._index.manifest import Manifest
from ratta._index.syncing import absent_place, tell_of_absent
from ratta._index.tables import Tables, is_current
from ratta._inputs.files.folders import IMAGE_SUFFIXES, is_hidden
from ratta._inputs.images.identities import sample_checksum, sample_id


def remove(
    tables: Tables,
    manifest: Manifest,
    names: Sequence[str],
    missing: bool,
    approve: Callable[[int, int], None] | None = None,
) -> int:
    """Drop images by id, file or folder, and return how many. The caller holds the index's lock.

    `approve` is told how many are about to go, and of how many. It may raise, and then none does.
    """
    if not all(names):
        raise UsageError("an empty text names nothing to remove")
    wanted = {
        name if ID.fullmatch(name) else origins.absolute(os.path.expanduser(name)): name for name in names
    }
    if missing:
        format_1.trace_all(tables, manifest.model.preprocessing)
    search = _Search(tables, set(wanted))
    doomed, dead = search.by_name()
    copies = search.by_content() - doomed
    if unmatched := [name for key, name in wanted.items() if key not in search.matched]:
        raise UsageError(f"nothing in the index matches {unmatched[0]}, so nothing was removed")
    if copies:
        log.info("Found %s by content, indexed under another path.", counted(len(copies), "image"))
    doomed |= copies
    if missing:
        dead += _missing(tables, manifest.folders)
    dead_ids = {record.id for record in dead}
    bereft = {record.image for record in dead}
    doomed |= bereft - {each.image for each in (_paths(tables) if dead else ()) if each.id not in dead_ids}
    doomed = tables.images.held(doomed)
    if approve:
        approve(len(doomed), tables.images.count())
    tables.drop_images(doomed, list(tables.files.of_images(doomed)), {})
    tables.forget([record for record in dead if record.image not in doomed], lambda record: True)
    if doomed or dead:
        _erase(tables)
    return len(doomed)


class _Search:
    """A search for the images that some ids and absolute paths stand for."""

    def __init__(self, tables: Tables, wanted: set[str]) -> None:
        self.matched: set[str] = set()
        self._tables = tables
        self._wanted = wanted
        self._files_found: set[str] = set()
        self._suffixes = set(IMAGE_SUFFIXES)

    def by_name(self) -> tuple[set[str], list[FileRecord]]:
        """Return the images that are named, and the named paths that are gone. A copy outlives those."""
        by_id = self._tables.resolve(set(filter(ID.fullmatch, self._wanted)))
        self.matched.update(by_id)
        found = set(by_id.values())
        gone = []
        for record in _paths(self._tables) if self._wanted - self.matched else ():
            file, _ = split_name(record.source)
            self._suffixes.add(_suffix(file))
            container = origins.container_of(file)
            if hits := self._wanted & {record.source, file, container, *map(str, Path(container).parents)}:
                self.matched |= hits
                self._files_found.add(container)
                if origins.is_gone(record.source):
                    gone.append(record)
                else:
                    found.add(record.image)
        return found, gone

    def by_content(self) -> set[str]:
        """Call it after `by_name`, so that only files that the index does not know by their path are read."""
        files = [(name, file) for name in self._wanted for file in self._files_under(name)]
        names_by_group: dict[str, set[str]] = defaultdict(set)
        with progress("Looking for copies", len(files), "file") as bar:
            for name, file in files:
                if file not in self._files_found:
                    with suppress(ImageError):
                        names_by_group[group_of(sample_id(file))].add(name)
                        names_by_group[group_of(sample_checksum(file))].add(name)
                bar.update()
        found = set()
        for record in _paths(self._tables) if names_by_group else ():
            if hits := names_by_group.get(group_of(record.picture or record.image)):
                found.add(record.image)
                self.matched |= hits
        return found

    def _files_under(self, name: str) -> Iterator[str]:
        if ID.fullmatch(name):
            return
        if os.path.isfile(name):
            yield name
        for folder, folders, files in os.walk(name):
            folders[:] = [each for each in folders if not is_hidden(each)]
            likely = (each for each in files if _suffix(each) in self._suffixes and not is_hidden(each))
            yield from filter(os.path.isfile, (os.path.join(folder, each) for each in likely))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _paths(tables: Tables) -> Iterator[FileRecord]:
    """Give the record of every path, and one made up for each URL, shard's member or image with none."""
    recorded = set()
    with progress("Checking", None) as bar:
        for record in tables.files.starting_with(""):
            recorded.add(record.image)
            yield record
            bar.update()
        for block in tables.images.scan(["id", "source"]):
            for image_id, source in zip(*block.to_pydict().values(), strict=True):
                if image_id not in recorded or not origins.is_file(os.fsdecode(source)):
                    yield FileRecord(f"row {image_id}", os.fsdecode(source), image_id, image_id)
                    bar.update()


def _missing(tables: Tables, folders: Folders) -> list[FileRecord]:
    """Return the paths that were deleted or show another picture, but none on a drive that is away."""
    # An imported vector has no thumbnail, and never had a file here.
    blocks = tables.images.scan(["id"], where="thumbnail IS NULL")
    imported = IdSet(block["id"].to_pylist() for block in blocks)
    lost = [each for each in _paths(tables) if each.image not in imported and not is_current(each)]
    aliases = tables.aliases.every() if lost else {}
    absent = Counter[str]()
    found = []
    for record in lost:
        if place := absent_place(record, folders):
            absent[place] += 1
        elif not _shows_by_alias(record, aliases):
            found.append(record)
    tell_of_absent(absent)
    return found


def _shows_by_alias(record: FileRecord, aliases: dict[str, str]) -> bool:
    with suppress(ImageError):
        return bool(aliases) and aliases.get(sample_id(record.source)) == record.image
    return False


def _erase(tables: Tables) -> None:
    try:
        if tables.compact():
            tables.images.place.write(ERASING_FILE, b"")
            log.warning(
                "A running program still reads the removed images. Once it has stopped, the next "
                "`ratta index add` or `ratta index compact` erases them from the disk."
            )
    except (RattaError, OSError) as error:
        raise RattaError(f"{error}; the images are removed, and `ratta index compact` erases them") from None
