"""One input, whole or a part of a file, which is read only when that is needed."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Lock
from typing import NamedTuple

from PIL import Image

from ratta._base.errors import ImageError, first_line
from ratta._base.parts import WHOLE, Part, Region, part_id, split_name
from ratta._inputs.images.colours import to_srgb
from ratta._inputs.images.decoder import Decoded, ImageInput, file_id, read_image
from ratta._inputs.images.pixel_budget import room_for
from ratta._inputs.images.reducing import WORKING_SIDE
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._inputs.images.video import Video, is_video, video_id

# The parts of a file come one after another, and the threads that read ahead may straddle two files.
_FILES_HELD = 2
_IDS_HELD = 256
_READING_A_PARENT = Lock()


@dataclass(frozen=True)
class Broken:
    """An input that is already known to be unreadable. It keeps its place among the others."""

    name: str | None
    cause: str


class Picture:
    def __init__(
        self, source: ImageInput | Broken, rendering: Rendering = AUTOMATIC, side: int = WORKING_SIDE
    ) -> None:
        """A path may name a part of its file, as `map.tif#xywh=0,0,512,512` does.

        A large image is reduced to a short side of no less than `side`: see `needed_side`.
        """
        self._side = side
        self._source = source
        self._rendering = rendering
        self.path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        if isinstance(source, Broken):
            self.path = source.name
        self._file, self._part = split_name(self.path) if self.path else ("", WHOLE)

    @cached_property
    def id(self) -> str | None:
        """From the SHA-256 of the file's bytes. An image that came as pixels has none."""
        source = self._readable()
        if self.path is not None:
            return sample_id(self.path)
        return hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else None

    @property
    def checksum(self) -> str | None:
        return self.id

    @property
    def image(self) -> Image.Image:
        return self.decoded.image

    @cached_property
    def decoded(self) -> Decoded:
        source = self._readable()
        part = self._part
        if part == WHOLE:
            return read_image(source, self._rendering, side=self._side)
        if part.region is None and part.page is not None:
            return read_image(self._file, self._rendering, page=part.page, side=self._side)
        with _READING_A_PARENT:
            parent = _parent(_version_of(self._file), Part(None, part.time, part.page), self._rendering)
        region = part.region or Region(0, 0, *parent.image.size)
        with room_for(region.width * region.height):
            image = _cropped(parent.image, region) if part.region else parent.image
            return Decoded(to_srgb(image, self._side).image, parent.notes)

    def _readable(self) -> ImageInput:
        if isinstance(self._source, Broken):
            raise ImageError(self._source.cause)
        return self._source


def sample_id(name: str) -> str:
    """Of a file, or of a part of one."""
    path, part = split_name(name)
    if part == WHOLE:
        return _file_id(path)
    return part_id(_id_of_version(_version_of(path)), part)


sample_checksum = sample_id


def release_parents() -> None:
    """Frees the large images and open videos that were held for the sake of their next parts."""
    _parent.cache_clear()
    _video.cache_clear()


class _Version(NamedTuple):
    """A file as it is now, so that nothing held is used once it has changed."""

    path: str
    size: int
    changed: int


def _version_of(path: str) -> _Version:
    try:
        facts = os.stat(path)
    except OSError as error:
        raise ImageError(f"cannot be read ({first_line(error)})") from None
    return _Version(os.path.abspath(path), facts.st_size, facts.st_mtime_ns)


def _file_id(path: str) -> str:
    return video_id(path) if is_video(path) else file_id(path)


@lru_cache(_IDS_HELD)
def _id_of_version(file: _Version) -> str:
    return _file_id(file.path)


@lru_cache(_FILES_HELD)
def _parent(file: _Version, part: Part, rendering: Rendering) -> Decoded:
    """A frame, or a page at its full size."""
    if part.time is not None:
        return Decoded(_video(file).frame(part.time), ())
    return read_image(file.path, rendering, page=part.page, side=None)


@lru_cache(_FILES_HELD)
def _video(file: _Version) -> Video:
    return Video(file.path)


def _cropped(image: Image.Image, region: Region) -> Image.Image:
    if not (region.width and region.height):
        raise ImageError("the image has no pixels")
    right = region.x + region.width
    bottom = region.y + region.height
    if right > image.width or bottom > image.height:
        raise ImageError(f"the region lies outside the image, which is {image.width} x {image.height}")
    # Not `crop`, which obeys the limit that the host program gave Pillow.
    size = (region.width, region.height)
    return image.transform(size, Image.Transform.EXTENT, (region.x, region.y, right, bottom))
