"""What a file, or a part of one, is known by. Nothing is decoded to find out, but for a small PNG."""

import os
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ratta._base.errors import ImageError, first_line
from ratta._base.parts import Part, part_id, split_name
from ratta._inputs.files.zips import file_on_disk
from ratta._inputs.images.decoder import file_id, open_file, stored_orientation, upright_size
from ratta._inputs.images.digests import digest_of, picture_digest
from ratta._inputs.images.exif import HIDDEN, Tags, parse_time, read_tags
from ratta._inputs.images.orientation import UPRIGHT, turned_size
from ratta._inputs.images.video import Video, is_video, video_id

_FILES_REMEMBERED = 256


class FileVersion(NamedTuple):
    """A file as it is now, so that nothing remembered is used once it has changed."""

    path: str
    size: int
    modified: int
    changed: int
    """Tools that keep a file's date cannot keep this one."""


def version_of(path: str) -> FileVersion:
    try:
        facts = os.stat(file_on_disk(path))
    except OSError as error:
        raise ImageError(f"cannot be read ({first_line(error)})") from None
    return FileVersion(os.path.abspath(path), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)


def sample_id(name: str) -> str:
    """Return the id of a file or of a part of one. A change to the file's metadata leaves it as it is."""
    path, part = split_name(name)
    file = version_of(path)
    if part.region is None or (orientation := _tags(file).orientation) == UPRIGHT:
        return part_id(_digest(file), part)
    # A region is known by its place in the stored pixels, or else as a part of a picture of this shape.
    width, height = _size(file, part.page)
    if orientation == HIDDEN:
        return part_id(f"{_digest(file)} {width} {height}", part)
    return part_id(_digest(file), replace(part, region=part.region.as_stored(orientation, (width, height))))


def sample_checksum(name: str) -> str:
    """Return an id that changes with any byte of the file. Format 1 knew an image by it."""
    path, part = split_name(name)
    return part_id(_checksum(version_of(path)), part)


def file_tags(path: str) -> Tags:
    """Return when the file's picture was taken, and which way up it is."""
    return _tags(version_of(path))


def turned_part(path: str, part: Part, former_orientation: int) -> Part:
    """Return where a part lies now, given the orientation that its file had when it was named."""
    file = version_of(path)
    if not part.region or (orientation := _tags(file).orientation) == former_orientation:
        return part
    size = _size(file, part.page)
    former_size = turned_size(turned_size(size, orientation), former_orientation)
    return replace(
        part, region=part.region.as_stored(former_orientation, former_size).as_upright(orientation, size)
    )


@lru_cache(_FILES_REMEMBERED)
def _digest(file: FileVersion) -> str:
    if is_video(file.path):
        try:
            return digest_of(Video(file.path).packets()) or _checksum(file)
        except ImageError:
            return _checksum(file)
    with open_file(file.path) as content:
        return picture_digest(content)


@lru_cache(_FILES_REMEMBERED)
def _checksum(file: FileVersion) -> str:
    return video_id(file.path) if is_video(file.path) else file_id(file.path)


@lru_cache(_FILES_REMEMBERED)
def _tags(file: FileVersion) -> Tags:
    if is_video(file.path):
        try:
            return Tags(parse_time(Video(file.path).created or ""), stored_orientation(file.path))
        except ImageError:
            return Tags()
    with open_file(file.path) as content:
        return read_tags(content)


@lru_cache(_FILES_REMEMBERED)
def _size(file: FileVersion, page: int | None) -> tuple[int, int]:
    return Video(file.path).upright_size if is_video(file.path) else upright_size(file.path, page or 1)
