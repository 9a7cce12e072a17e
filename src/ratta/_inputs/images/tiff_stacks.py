"""The planes of a TIFF, and which of them are a microscope's channels of one scene."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tifffile import TiffFile, TiffPage

# A pyramid's levels are rounded to whole pixels.
_ASPECT_TOLERANCE = 0.02
_OME_PIXELS = re.compile(r"<(?:\w+:)?Pixels\s([^>]*)>")
_ATTRIBUTE = re.compile(r"""(\w+)=["']([^"']*)["']""")


class Plane(NamedTuple):
    """One picture of a stack. Most have a directory of tags to themselves."""

    page: TiffPage
    depth: int = 0
    """Its place in a page that is a volume."""
    offset: int | None = None
    """Where its pixels are in the file, in a stack that has one directory for all."""


class Channels(NamedTuple):
    """How a stack's planes are ordered. Planes count from 0 here."""

    number: int = 1
    stride: int = 1
    """The planes from one channel of a scene to the next."""

    def channel_of(self, plane: int) -> int:
        return plane // self.stride % self.number

    def plane_of(self, channel: int, beside: int) -> int:
        """Return the plane that holds `channel` of the scene that the plane `beside` shows."""
        return beside + (channel - self.channel_of(beside)) * self.stride


def planes_of(tiff: TiffFile) -> Iterator[Plane | None]:
    """Yield the full planes, and None for each overview, thumbnail or mask."""
    first = tiff.pages.first
    if offsets := _offsets_in_one_directory(tiff):
        yield from (Plane(first, offset=offset) for offset in offsets)
        return
    last = None
    for each in tiff.pages:
        page = each.aspage()
        if page.is_reduced or page.is_mask or (last and _is_level_of(page, last)):
            yield None
        else:
            last = page
            yield from (Plane(page, depth) for depth in range(page.imagedepth))


def channels_of(tiff: TiffFile) -> Channels:
    """Return what ImageJ, OME or tifffile has recorded of the channels, if each is a grey plane."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        sizes = _sizes_by_axis(tiff)
        if tiff.pages.first.samplesperpixel == 1 and min(sizes.values()) >= 1:
            return Channels(sizes["C"], math.prod(list(sizes.values())[: list(sizes).index("C")]))
    return Channels()


def _sizes_by_axis(tiff: TiffFile) -> dict[str, int]:
    """Return the sizes of the axes that run across planes, the fastest first."""
    first = tiff.pages.first
    if first.is_imagej:
        return {"C": int((tiff.imagej_metadata or {})["channels"])}
    # Not by tifffile's reader of OME, which opens the other files that the XML names.
    if pixels := _OME_PIXELS.search(first.description):
        facts = dict(_ATTRIBUTE.findall(pixels[1]))
        return {axis: int(facts[f"Size{axis}"]) for axis in facts["DimensionOrder"].removeprefix("XY")}
    facts = json.loads(first.description)
    sizes = dict(zip(facts["axes"][::-1], map(int, facts["shape"][::-1]), strict=True))
    return {axis: size for axis, size in sizes.items() if axis not in "YXS"}


def _offsets_in_one_directory(tiff: TiffFile) -> range:
    """Return where the planes lie, as ImageJ saves a stack over 4 GB. Other stacks give none."""
    first = tiff.pages.first
    if (first.is_imagej or first.is_shaped or first.is_stk) and not tiff.pages.is_multipage:
        with suppress(Exception):  # The first plane may be sound where the description is not.
            series = tiff.series[0]
            if series.is_truncated and (start := series.dataoffset):
                return range(start, start + series.nbytes, first.nbytes)
    return range(0)


def _is_level_of(page: TiffPage, full: TiffPage) -> bool:
    """Return whether a page is a smaller copy. Some writers of tiled pyramids do not mark the levels."""
    if not full.is_tiled or not 0 < page.imagewidth < full.imagewidth:
        return False
    height = full.imagelength * page.imagewidth / full.imagewidth
    return abs(page.imagelength - height) <= 1 + _ASPECT_TOLERANCE * height
