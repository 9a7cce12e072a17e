"""Bringing an index in step with files: what is new, changed, copied, moved or deleted."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, Part, group_of, part_name, split_name
from ratta._base.work import counted, log
from ratta._encoders.identity import Preprocessing
from ratta._index import format_1, origins
from ratta._index.adding import AddResult, Committed
from ratta._index.file_table import FileRecord, new_record_id
from ratta._index.folders import Folders, common_folder, drives_between, is_within
from ratta._index.rows import Row, side_for
from ratta._index.sources import Entry, SourceGroup, Sources
from ratta._index.tables import Tables, by_file, is_current
from ratta._inputs.images.decoder import thumbnail
from ratta._inputs.images.identities import file_tags, sample_id, turned_part
from ratta._inputs.images.pictures import Picture

_FILES_NAMED = 3
_RECORDS_TRIED = 200


class _Plan(NamedTuple):
    """What a record will hold, as it was before the file was read."""

    stamp: str | None
    split: str | None
    parts: int


class Sync:
    """One run of `add`. It needs the index's lock."""

    def __init__(self, tables: Tables, sources: Sources, steps: Preprocessing) -> None:
        self._tables = tables
        self._sources = sources
        self._steps = steps
        self._names = list(sources.names())
        self._plans: dict[str, _Plan] = {}
        self._seen: set[str] = set()
        self._read: dict[str, list[FileRecord]] = defaultdict(list)
        """The new records of the files that had some before."""
        self._named_parts: set[str] = set()
        self._arrived: set[str] = set()
        self._load()
        if untraced := [each for records in self._before.values() for each in records if not each.picture]:
            format_1.trace(tables, untraced, steps, drop_misread=True)
            self._load()
        self._spared = [folder for folder in sources.folders if self._is_another_drive(folder)]

    def unknown_files(self) -> Iterator[str]:
        names = (name for name, group in self._names if group)
        return (name for name in names if origins.absolute(name) not in self._before)

    def unread_names(self) -> Iterator[str]:
        """Give the images of the files that are new, or their parts."""
        for name, group in self._names:
            if group and origins.absolute(name) not in self._before:
                with suppress(ImageError):
                    yield from [part_name(name, part) for part in group.splitter.parts(name)]

    def entries(self, skip: Callable[[str, int], bool]) -> Iterator[Entry]:
        """Give what must be read. `skip` is told of each unchanged file's images, and may end the run."""
        for name, group in self._names:
            if group is None:
                yield name
                continue
            source = origins.absolute(name)
            file, part = split_name(source)
            self._seen.add(file)
            stamp = origins.stamp_of(file)
            records = self._before.get(file, [])
            if part != WHOLE:
                self._named_parts.add(file)
                self._plans[source] = _Plan(stamp, None, 0)
                yield name
            elif _is_cut_as_wanted(records, group) and all(self._is_intact(each, stamp) for each in records):
                if not skip(name, len({each.source for each in records})):
                    return
            else:
                yield from self._parts(name, file, stamp, group)

    def record(self, rows: Sequence[Row], committed: Committed) -> None:
        """Write down the paths of some rows, once their images are committed."""
        records = []
        for row in rows:
            source = origins.absolute(os.fsdecode(row.source))
            if (plan := self._plans.get(source)) and (image := committed.ids.get(str(row.id))):
                facts = (row.id, row.checksum, *plan, row.orientation, row.taken)
                records.append(FileRecord(new_record_id(), source, image, *facts))
        arrived = {}
        turned = []
        for record in records:
            self._plans.pop(record.source, None)
            before = self._before.get(file := origins.file_of(record.source), ())
            if before:
                self._read[file].append(record)
            same = next((each for each in before if each.image == record.image), None)
            if same is None:
                arrived[record.image] = record.source
            elif same.picture and same.orientation != record.orientation:
                turned.append(record)
        self._arrived.update(arrived)
        self._drop_former_paths(
            {key: arrived[key] for key in arrived.keys() - {row.id for row in committed.new}}
        )
        self._turn_thumbnails(turned)
        self._tables.files.add(records)

    def drives(self) -> Iterator[str]:
        """Give the mount points and links that lead to the files seen."""
        inner = set(map(os.path.dirname, self._seen))
        return (drive for folder in self._sources.folders for drive in drives_between(folder, inner))

    def finish(self, result: AddResult, folders: Folders, keep_deleted: bool) -> None:
        """Drop what was replaced or deleted. Every file has been seen, so nothing dropped has only moved."""
        replaced = [old for file in self._read for old in self._replaced(file)]
        deleted = [] if keep_deleted else list(self._deleted(folders))
        stale = self._merge_twins([*replaced, *deleted])
        spared = {each.id for each in stale if any(is_within(each.source, top) for top in self._spared)}
        self._tables.files.delete(spared)
        stale = [each for each in stale if each.id not in spared]
        successors = {old.image: new for old in replaced if (new := self._successor(old))}
        gone = self._tables.forget(
            stale, lambda record: is_current(record) or bool(absent_place(record, folders)), successors
        )
        edited = {each.image: each.source for each in replaced if each.image in gone & successors.keys()}
        recut = {
            each.image: each.source for each in replaced if each.image in gone and each.image not in edited
        }
        result.edited = len(edited)
        result.deleted = len(gone) - len(edited)
        _tell(edited.values(), "was edited, and replaces its old picture", "edited")
        _tell(recut.values(), "is now split in another way", "split anew")
        if gone:
            dropped = counted(len(gone), "image has", "images have")
            log.info("%s left the index. A project keeps their labels, which return if they do.", dropped)

    def _load(self) -> None:
        named = self._sources.local
        records = self._tables.files.starting_with(common_folder(named)) if named else ()
        files = set(named)
        tops = tuple(os.path.join(folder, "") for folder in self._sources.folders)
        found = by_file(records).items()
        self._before = {
            file: each
            for file, each in found
            if file.startswith(tops) or not files.isdisjoint((file, origins.container_of(file)))
        }
        self._held = self._tables.images.held({each.image for own in self._before.values() for each in own})

    def _is_intact(self, record: FileRecord, stamp: str | None) -> bool:
        return stamp is not None and record.stamp == stamp and record.image in self._held

    def _parts(self, name: str, file: str, stamp: str | None, group: SourceGroup) -> list[Entry]:
        records = self._before.get(file, [])
        try:
            if _is_cut_as_wanted(records, group) and (kept := _parts_now(file, records)):
                plans = {part: (each.split, each.parts) for part, each in kept.items()}
            else:
                parts = dict.fromkeys(group.splitter.parts(name))
                plans = dict.fromkeys(parts, (group.signature, len(parts)))
        except ImageError as error:
            return [{"name": name, "fault": str(error)}]
        self._plans |= {part_name(file, part): _Plan(stamp, *plan) for part, plan in plans.items()}
        return [part_name(name, part) for part in plans]

    def _drop_former_paths(self, arrived: dict[str, str]) -> None:
        """An image at a new path is a copy only if its other paths still show it."""
        former = [
            each.id
            for each in self._tables.files.of_images(arrived)
            if not is_current(each) or origins.is_respelling(each.source, arrived[each.image])
        ]
        self._tables.files.delete(former)

    def _turn_thumbnails(self, records: Iterable[FileRecord]) -> None:
        thumbnails = {}
        for record in records:
            with suppress(ImageError):
                picture = Picture(record.source, self._steps.rendering, side_for(self._steps))
                thumbnails[record.image] = thumbnail(picture.image)
        self._tables.images.update("thumbnail", thumbnails)

    def _replaced(self, file: str) -> Iterator[FileRecord]:
        """Give the old records of a file that was read. One whose part failed this time stays."""
        read = {each.source for each in self._read[file]}
        for old in self._before[file]:
            if old.source in read or not (file in self._named_parts or old.source in self._plans):
                yield old

    def _successor(self, old: FileRecord) -> str | None:
        """Return the image that took the place of one that was edited."""
        new = self._read[origins.file_of(old.source)]
        is_edited = group_of(old.picture or old.image) not in map(
            group_of, (str(new[0].picture), str(new[0].checksum))
        )
        return next((each for each in new if each.source == old.source), new[0]).image if is_edited else None

    def _deleted(self, folders: Folders) -> Iterator[FileRecord]:
        absent: dict[str, int] = defaultdict(int)
        for file in self._before.keys() - self._seen:
            if origins.is_gone(file):
                records = self._before[file]
                if place := absent_place(records[0], folders):
                    absent[place] += len(records)
                else:
                    yield from records
        tell_of_absent(absent)

    def _merge_twins(self, stale: list[FileRecord]) -> list[FileRecord]:
        """Return `stale`, and the records of any rows from format 1 that have turned up elsewhere."""
        if not self._arrived:
            return stale
        keys = {each.id for each in stale}
        lost = [
            each for each in self._tables.files.untraced() if each.id in keys or origins.is_gone(each.source)
        ]
        merged = format_1.merge_twins(self._tables, {each.image for each in lost}, self._arrived)
        return stale + [each for each in lost if each.image in merged and each.id not in keys]

    def _is_another_drive(self, folder: str) -> bool:
        """Tell whether a second memory card has taken the first one's place. Its images are not deleted."""
        if _is_beside(self._tables.images.place.home, folder):
            return False
        records = [own[0] for file, own in self._before.items() if is_within(file, folder)]
        if not records or any(map(_is_same_shot, records[:: max(1, len(records) // _RECORDS_TRIED)])):
            return False
        if os.listdir(folder):
            log.info(
                "%s holds none of its earlier files, like another memory card, so their images stay.", folder
            )
        return True


def absent_place(record: FileRecord, folders: Folders) -> str | None:
    """Return the folder whose absence explains why the record's file is not there, if one does."""
    file = origins.container_of(record.source)
    return None if os.path.isfile(file) else folders.absent_place(file, bool(record.picture))


def tell_of_absent(images_by_place: dict[str, int]) -> None:
    for place, count in sorted(images_by_place.items())[:_FILES_NAMED]:
        log.warning(
            "%s is missing or empty, like a drive that is unplugged, so the index keeps its %s. "
            "If they are gone for good, name that folder to `ratta index remove`.",
            place,
            counted(count, "image"),
        )
    if len(images_by_place) > _FILES_NAMED:
        log.warning("The same goes for %s.", counted(len(images_by_place) - _FILES_NAMED, "more folder"))


def _is_cut_as_wanted(records: Sequence[FileRecord], group: SourceGroup) -> bool:
    """Tell whether a file has all its parts already. With no flags given, any way of cutting it stands."""
    splits = {each.split for each in records}
    if not group.is_asked:
        splits.discard(None)
    is_whole = all(origins.file_of(each.source) == each.source for each in records)
    is_wanted = splits <= {group.signature} or (not group.cuts and (is_whole or not group.is_asked))
    return (
        bool(records)
        and is_wanted
        and len({each.source for each in records}) >= max(e.parts for e in records)
    )


def _parts_now(file: str, records: Sequence[FileRecord]) -> dict[Part, FileRecord]:
    """Return where a file's parts now lie, or nothing if any of them shows something else."""
    parts = {turned_part(file, split_name(each.source)[1], each.orientation): each for each in records}
    if parts.keys() == {WHOLE} or any(
        sample_id(part_name(file, part)) != each.picture for part, each in parts.items()
    ):
        return {}
    return parts


def _is_beside(index: str | None, folder: str) -> bool:
    return index is not None and os.stat(index).st_dev == os.stat(folder).st_dev


def _is_same_shot(record: FileRecord) -> bool:
    with suppress(ImageError):
        return is_current(record) or file_tags(origins.file_of(record.source)).taken == record.taken
    return False


def _tell(sources: Iterable[str], what: str, briefly: str) -> None:
    files = sorted(set(map(origins.file_of, sources)))
    for file in files[:_FILES_NAMED]:
        log.warning("%s %s.", file, what)
    if others := len(files[_FILES_NAMED:]):
        log.warning("%s %s.", counted(others, "more file was", "more files were"), briefly)
