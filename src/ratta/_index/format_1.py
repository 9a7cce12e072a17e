"""Bringing along an index of format 1, which knew an image by its file's bytes and had no table of files.

The upgrade only lists each row's path. A file is *traced* when it is next read: its picture's digest then
becomes an alias of the row, which keeps its id.
"""

import hashlib
import io
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, Part, split_name
from ratta._base.work import batched, counted, log, progress, read_ahead
from ratta._encoders.identity import Preprocessing
from ratta._index import origins
from ratta._index.file_table import FileRecord, new_record_id
from ratta._index.folders import Flags, Folder, Folders, common_folder, is_within, way_from
from ratta._index.rows import side_for
from ratta._index.store import Store
from ratta._index.tables import Tables, held_ids
from ratta._inputs.files.splitting import tiles
from ratta._inputs.images import deep_colour
from ratta._inputs.images.decoder import thumbnail
from ratta._inputs.images.identities import file_tags, sample_checksum, sample_id
from ratta._inputs.images.opening import open_image
from ratta._inputs.images.pictures import Picture

_RECORDS_AT_ONCE = 16_384
_FILES_PER_THREAD = 64
_SOURCES_SAMPLED = 20_000
_PATCH = 8
_MOST_GAP = 4
"""Of 255: how far the mean of any patch may differ between two thumbnails of one picture."""
_MOST_MEAN_GAP = 3


def list_files(tables: Tables) -> None:
    """Give each row that came from a file a record. This is the whole of the step to format 2."""
    listed = {image for block in tables.files.scan(["image"]) for image in block["image"].to_pylist()}
    rows = (row for row in rows_from_files(tables.images) if row[0] not in listed)
    for some in batched(rows, _RECORDS_AT_ONCE):
        tables.files.add([FileRecord(new_record_id(), source, image) for image, source in some])


def guess_folders(images: Store, home: str | None) -> Folders:
    """Work out the archive's folder from the paths, and where the index lay when it was filled."""
    sources = [source for _, source in rows_from_files(images)]
    if not (folder := common_folder({os.path.dirname(source) for source in sources})):
        return Folders(home)
    flags, parted = _guess_flags(sources[:_SOURCES_SAMPLED])
    if home and (first_home := _first_home(home, folder, sources)):
        return Folders(
            os.path.realpath(first_home), (Folder(os.path.dirname(first_home), "..", True, flags),)
        )
    folders: dict[str, Flags] = {folder: {}} | ({parted: flags} if flags else {})
    return Folders(
        home, tuple(Folder(path, way_from(home, path), False, own) for path, own in folders.items())
    )


def trace(tables: Tables, records: Collection[FileRecord], steps: Preprocessing, drop_misread: bool) -> None:
    """Find the pictures of some untraced records, and merge the rows that retagging had doubled.

    With `drop_misread`, a row that ratta 0.1 made from wrong pixels is dropped, and adding its file
    brings it back under its id. Otherwise it stays untraced.
    """
    merged = 0
    with progress("Upgrading the index", len(records)) as bar:
        for some in batched(records, _RECORDS_AT_ONCE):
            held = tables.images.held({record.image for record in some})
            read = []
            for batch in read_ahead(
                _read, batched((each for each in some if each.image in held), _FILES_PER_THREAD)
            ):
                read += batch
                bar.update(len(batch))
            doubtful = [record for record, is_sure in read if not is_sure]
            refuted = _refuted(tables.images, doubtful, steps)
            misread = {
                each.image for each in doubtful if each.image in refuted and each.checksum == each.image
            }
            passed_over = refuted - misread if drop_misread else refuted
            merged += _store_traced(
                tables, [each for each, _ in read if each.image not in passed_over], misread - passed_over
            )
    if merged:
        log.info("Merged %s that differed from another only in its tags.", counted(merged, "image"))


def trace_all(tables: Tables, steps: Preprocessing) -> None:
    trace(tables, list(tables.files.untraced()), steps, drop_misread=False)


def merge_twins(tables: Tables, lost: Collection[str], found: Collection[str]) -> set[str]:
    """Merge untraced rows whose files are gone with images that have the very same thumbnail.

    Those are files that were both moved and retagged before the upgrade. Return the merged rows.
    """
    lost_by_look = defaultdict(list)
    for image, look in _looks(tables.images, set(lost) - set(found)):
        lost_by_look[look].append(image)
    twins = defaultdict(list)
    for image, look in _looks(tables.images, found if lost_by_look else ()):
        if look in lost_by_look:
            twins[look].append(image)
    # Blank frames share a thumbnail, and then it does not tell which is which.
    into = {old: new[0] for look, new in twins.items() if len(new) == 1 for old in lost_by_look[look]}
    tables.merge(into)
    return set(into)


def is_same_picture(name: str, jpeg: bytes, steps: Preprocessing) -> bool:
    """Tell whether a file gives this thumbnail, whichever way up its tag now turns it."""
    image = Picture(name, steps.rendering, side_for(steps)).image
    turns = Image.Transpose if split_name(name)[1].region is None else ()
    return _are_alike(thumbnail(image), jpeg) or any(
        _are_alike(thumbnail(image.transpose(turn)), jpeg) for turn in turns
    )


def rows_from_files(images: Store) -> Iterator[tuple[str, str]]:
    for block in images.scan(["id", "source"], where="thumbnail IS NOT NULL"):
        rows = zip(block["id"].to_pylist(), map(os.fsdecode, block["source"].to_pylist()), strict=True)
        yield from (row for row in rows if origins.is_file(row[1]))


def _first_home(home: str, folder: str, sources: Sequence[str]) -> str | None:
    """Return where the hidden index of a reviewed folder was made, which may be where it is."""
    here, name = os.path.split(home)
    if not name.startswith("."):
        return None
    some = [origins.file_of(source) for source in sources[:: max(1, len(sources) // 100)]]
    for old in map(str, (Path(folder), *Path(folder).parents)):
        if os.path.realpath(old) == here:
            return os.path.join(old, name)
        is_copy = os.path.isdir(os.path.join(old, name))
        for file in some:
            if (is_copy or not os.path.exists(file)) and os.path.exists(
                os.path.join(here, os.path.relpath(file, old))
            ):
                return os.path.join(old, name)
    return None


def _guess_flags(sources: Sequence[str]) -> tuple[Flags, str]:
    """Return the flags that seem to have cut some files into parts, and the folder of those files."""
    parts: dict[str, list[Part]] = defaultdict(list)
    for file, part in map(split_name, sources):
        if part != WHOLE:
            parts[file].append(part)
    folder = common_folder(map(os.path.dirname, parts))
    is_all_cut = all(origins.file_of(each) in parts for each in sources if is_within(each, folder))
    flags: Flags = {}
    times = (sorted({part.time for part in each if part.time is not None}) for each in parts.values())
    if gaps := [(each[-1] - each[0]) / (len(each) - 1) for each in times if len(each) > 1]:
        flags["every"] = float(f"{median(gaps):.2g}")
    if any(part.page for each in parts.values() for part in each):
        flags["pages"] = True
    sides = Counter(_tile_side(each) for each in parts.values() if any(part.region for part in each))
    if sides and is_all_cut:
        side = sides.most_common(1)[0][0]
        # The file of boxes was not recorded.
        flags = flags | {"tiles": side} if side else {"boxes": ""}
    return flags, folder


def _tile_side(parts: Sequence[Part]) -> int | None:
    """Return the side of the first grid of tiles among a file's parts, or None if they are boxes."""
    regions = [part.region for part in parts if part.region]
    side = max(regions[0].width, regions[0].height)
    width = max(each.x + each.width for each in regions)
    height = max(each.y + each.height for each in regions)
    is_grid = side and set(islice(tiles(width, height, side), len(regions) + 1)) <= set(regions)
    return side if is_grid else None


def _read(records: Sequence[FileRecord]) -> list[tuple[FileRecord, bool]]:
    """Fill in the records whose files can be read, and say of each whether its row surely shows that file."""
    found = []
    for record in records:
        file, part = split_name(record.source)
        stamp = origins.stamp_of(file)
        with suppress(ImageError):
            picture = sample_id(record.source)
            checksum = sample_checksum(record.source)
            is_sure = record.image in (picture, checksum) and not (part == WHOLE and _may_be_misread(file))
            facts = {"picture": picture, "checksum": checksum, "stamp": stamp, **file_tags(file)._asdict()}
            found.append((record._replace(**facts), is_sure))
    return found


def _refuted(images: Store, records: Sequence[FileRecord], steps: Preprocessing) -> set[str]:
    """Return the images whose files do not give their thumbnails."""

    def is_confirmed(record: FileRecord) -> bool:
        try:
            return is_same_picture(record.source, thumbnails[record.image], steps)
        except (ImageError, OSError):  # A file that cannot be decoded now keeps the vector that it has.
            return record.checksum == record.image

    thumbnails = images.find([record.image for record in records], "thumbnail")
    verdicts = zip(records, read_ahead(is_confirmed, records), strict=True)
    return {record.image for record, verdict in verdicts if not verdict}


def _store_traced(tables: Tables, records: Sequence[FileRecord], misread: set[str]) -> int:
    """Return how many rows were merged. Of the rows of one picture, the oldest stays."""
    rows = held_ids(tables.images, {str(record.picture) for record in records})
    for record in records:
        rows.setdefault(str(record.picture), record.image)
    into = {each.image: row for each in records if (row := rows[str(each.picture)]) != each.image}
    tables.aliases.add({picture: row for picture, row in rows.items() if picture != row})
    tables.merge(into)
    tables.images.delete(misread)
    tables.files.replace([record._replace(image=rows[str(record.picture)]) for record in records])
    return len(into)


def _may_be_misread(file: str) -> bool:
    """Version 0.1 went wrong on deep colour, values that stand for no data, and transparency."""
    if file.lower().endswith((".jpg", ".jpeg")):
        return False
    with suppress(Exception), open(file, "rb") as content:
        image = open_image(content)
        is_plain = image.mode in ("1", "L", "P", "RGB", "CMYK") and not image.has_transparency_data
        return not is_plain or deep_colour.loses_low_bytes(image)
    return False  # 0.1 read nothing that Pillow does not open.


def _are_alike(jpeg: bytes, other: bytes) -> bool:
    if jpeg == other:
        return True
    first, second = (Image.open(io.BytesIO(each), formats=["JPEG"]).convert("RGB") for each in (jpeg, other))
    if max(abs(first.width - second.width), abs(first.height - second.height)) > 1:
        return False
    second = second.resize(first.size)
    patches = np.asarray(first.reduce(_PATCH), float) - np.asarray(second.reduce(_PATCH))
    pixels = np.asarray(first, float) - np.asarray(second)
    return bool(np.abs(patches).max() <= _MOST_GAP and np.abs(pixels).mean() <= _MOST_MEAN_GAP)


def _looks(images: Store, ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
    for block in images.scan_among("id", ids, ["id", "thumbnail"]):
        for image, jpeg in zip(*block.to_pydict().values(), strict=True):
            if jpeg:
                yield image, hashlib.sha256(jpeg).digest()
