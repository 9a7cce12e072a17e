"""WebDataset shards: tar files whose members are grouped by the part of the name before the first dot."""

import posixpath
import re
import tarfile
from collections.abc import Iterator
from typing import IO, Self

from ratta._base import limits
from ratta._base.errors import ImageError
from ratta._base.work import counted
from ratta._index.origins import CAPTION_SUFFIXES
from ratta._index.rows import Item
from ratta._index.sources import captions
from ratta._inputs.files import urls
from ratta._inputs.files.folders import IMAGE_SUFFIXES, is_hidden

SUFFIXES = (".tar", ".tar.gz", ".tgz")
_BLOCK_BYTES = 2**20


class _Header(tarfile.TarInfo):
    """tarfile takes a missing or damaged header for the end of the archive, without a word."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None


def items(name: str) -> Iterator[Item]:
    source = urls.shown(name)
    count = 0
    listed = captions.of_shard(re.sub(r"\.(tar|tar\.gz|tgz)$", "", name))
    with urls.opened(name) as file:
        try:
            for key, images, notes in _samples(file):
                caption = captions.from_side_cars(notes.get) or listed.get(key)
                for member, content in images.items():
                    count += 1
                    yield Item(f"{source}#{member}", content, caption)
        except tarfile.TarError as error:
            before = counted(count, "image")
            raise ImageError(f"the shard is truncated or damaged after {before} ({error})") from None


def read_image(file: IO[bytes]) -> bytes:
    """Stops just past the limit, so that the decoder refuses it."""
    most = limits.IMAGE_MB.value * limits.MEGA
    content = bytearray()
    while len(content) <= most and (block := file.read(_BLOCK_BYTES)):
        content += block
    return bytes(content)


def _samples(file: IO[bytes]) -> Iterator[tuple[str, dict[str, bytes], dict[str, bytes]]]:
    """Each key, with its images by name and its side-cars by suffix."""
    current = ""
    images: dict[str, bytes] = {}
    notes: dict[str, bytes] = {}
    try:
        with tarfile.open(fileobj=file, mode="r|*", tarinfo=_Header) as archive:
            for member in archive:
                folder, base = posixpath.split(member.name)
                if not member.isfile() or is_hidden(base) or not (content := archive.extractfile(member)):
                    continue
                key = posixpath.join(folder, base.partition(".")[0])
                suffix = posixpath.splitext(base)[1].lower()
                if key != current:
                    yield current, images, notes
                    current = key
                    images = {}
                    notes = {}
                if suffix in IMAGE_SUFFIXES:
                    images[member.name] = read_image(content)
                elif suffix in CAPTION_SUFFIXES:
                    notes[suffix] = content.read(captions.MOST_BYTES)
    except Exception:
        yield current, images, notes
        raise
    yield current, images, notes
