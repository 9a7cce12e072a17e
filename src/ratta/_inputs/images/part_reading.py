"""Decoding a frame, a page, a tile or a box, while its file is held for the next one."""

from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from ratta._base.errors import ImageError
from ratta._base.parts import Part, Region
from ratta._inputs.files.zips import close_zips
from ratta._inputs.images.colours import to_srgb
from ratta._inputs.images.containers import as_image_errors
from ratta._inputs.images.decoder import open_slide, read_image
from ratta._inputs.images.identities import FileVersion, version_of
from ratta._inputs.images.pixel_budget import room_for
from ratta._inputs.images.rasters import Decoded, black_and_white, render
from ratta._inputs.images.rendering import Rendering
from ratta._inputs.images.video import Video

if TYPE_CHECKING:
    from ratta._inputs.images.slides import Slide

# The parts of a file come one after another, and the threads that read ahead may straddle two files.
_FILES_HELD = 2
_reading_a_parent = Lock()


def read_part(path: str, part: Part, rendering: Rendering, side: int) -> Decoded:
    """Decode one part, reduced to a short side of no less than `side`."""
    if part.region is None and part.time is None:
        return read_image(path, rendering, page=part.page, side=side)
    with _reading_a_parent:
        parent = _parent(version_of(path), Part(None, part.time, part.page), rendering)
    region = part.region or Region(0, 0, *parent.size)
    _check_within(region, *parent.size)
    with room_for(region.width * region.height), as_image_errors():
        image, notes = parent.cut(region)
        return Decoded(to_srgb(image, side).image, notes)


def release_parents() -> None:
    """Free the large images and open files that were held for the sake of their next parts."""
    _parent.cache_clear()
    _video.cache_clear()
    close_zips()


class _Whole(NamedTuple):
    decoded: Decoded

    @property
    def size(self) -> tuple[int, int]:
        return self.decoded.image.size

    def cut(self, region: Region) -> Decoded:
        image, notes = self.decoded
        size = (region.width, region.height)
        if size == image.size:
            return self.decoded
        # Not `crop`, which obeys the limit that the host program gave Pillow.
        box = (region.x, region.y, region.x + region.width, region.y + region.height)
        return Decoded(image.transform(size, Image.Transform.EXTENT, box), notes)


class _Tiled:
    def __init__(self, slide: "Slide", rendering: Rendering) -> None:
        self._slide = slide
        self.size = slide.size
        values, self._notes = black_and_white(slide.sample, rendering)
        self._rendering = replace(rendering, range=values)

    def cut(self, region: Region) -> Decoded:
        image, notes = render(self._slide.raster(region), self._rendering)
        return Decoded(image, self._notes + notes)


@lru_cache(_FILES_HELD)
def _parent(file: FileVersion, part: Part, rendering: Rendering) -> _Whole | _Tiled:
    """Return a frame, or a page at its full size."""
    if part.time is not None:
        return _Whole(Decoded(_video(file).frame(part.time), ()))
    if opened := open_slide(file.path, part.page or 1, rendering):
        return _Tiled(*opened)
    return _Whole(read_image(file.path, rendering, page=part.page, side=None))


@lru_cache(_FILES_HELD)
def _video(file: FileVersion) -> Video:
    return Video(file.path)


def _check_within(region: Region, width: int, height: int) -> None:
    if not (region.width and region.height):
        raise ImageError("the image has no pixels")
    if region.x + region.width > width or region.y + region.height > height:
        raise ImageError(f"the region lies outside the image, which is {width} x {height}")
