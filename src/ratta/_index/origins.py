"""What the `source` of a row means: a file, a part of one, `ARCHIVE#MEMBER`, or a URL."""

import os
import re
import unicodedata
from collections.abc import Container
from functools import lru_cache

from ratta._base.errors import ImageError
from ratta._base.parts import split_name
from ratta._inputs.files import zips
from ratta._inputs.files.urls import is_url
from ratta._inputs.images.identities import FileVersion, sample_checksum, sample_id, version_of

CAPTION_SUFFIXES = (".txt", ".json")
_MEMBER = re.compile(r"(.*?\.(?:tar|tar\.gz|tgz|parquet|zip))#.*", re.IGNORECASE | re.DOTALL)


def absolute(source: str) -> str:
    if is_url(source):
        return source
    container = container_of(source)
    return os.path.abspath(container) + source[len(container) :]


def container_of(source: str) -> str:
    """Return the archive that holds a member, the file that holds a part, or else the source itself."""
    if "#" not in source:
        return source
    member = _MEMBER.fullmatch(source)
    return member[1] if member and not os.path.exists(source) else split_name(source)[0]


def file_of(source: str) -> str:
    """Return the source without the fragment that names a part."""
    return split_name(source)[0]


def is_file(source: str) -> bool:
    """Tell whether the source can be read again on its own, as a URL or a shard's member cannot."""
    return not is_url(source) and container_of(source) == zips.file_on_disk(file_of(source))


def is_gone(source: str) -> bool:
    if is_url(source):
        return False
    container, member = zips.split_member(file_of(source))
    if member is None or not os.path.exists(container):
        return not os.path.exists(container_of(source))
    try:
        return member not in _members(version_of(container))
    except ImageError:  # A damaged zip has not lost its images for good.
        return False


def stamp_of(file: str) -> str | None:
    """Return a text that changes when the file does, or gets a caption. None if the file is gone."""
    try:
        _, *facts = version_of(file)
    except ImageError:
        return None
    stem = os.path.splitext(file)[0]
    captions = [suffix for suffix in CAPTION_SUFFIXES if os.access(stem + suffix, os.F_OK)]
    return " ".join(map(str, (*facts, *captions)))


def shows(source: str, ids: Container[str | None]) -> bool:
    """Tell whether `source` is still the image that has those ids. Shards and URLs are not opened."""
    if not is_file(source):
        return not is_gone(source)
    try:
        return sample_id(source) in ids or sample_checksum(source) in ids
    except ImageError:
        file = container_of(source)
        return os.path.isfile(file) and not os.access(file, os.R_OK)  # Locked away is not gone.


def is_respelling(source: str, other: str) -> bool:
    """Tell whether two names lead to one entry of one folder, as through a link or in other capitals."""
    folders, names = zip(*map(os.path.split, (source, other)), strict=True)
    if source == other or len({unicodedata.normalize("NFC", name).casefold() for name in names}) > 1:
        return False
    try:
        return os.path.samefile(*folders) and os.path.samefile(file_of(source), file_of(other))
    except OSError:
        return False


@lru_cache(1)
def _members(archive: FileVersion) -> frozenset[str]:
    return frozenset(zips.members(archive.path))
