"""Parts of a file: a frame, a page, a tile or a box. Each has a name and an id, as a whole file has.

The name is the file's with a fragment, after the W3C's media fragments: `clip.mp4#t=2.5`,
`stack.tif#page=3`, `map.tif#xywh=0,512,512,512`. The id begins as its file's does, so the id alone
says which samples belong together.
"""

import hashlib
import os
import re
from dataclasses import dataclass

GROUP_DIGITS = 32
"""How much of an id stands for the file: half of a SHA-256."""
TIME_DECIMALS = 3
_ID_DIGITS = 64
_FRAGMENT = re.compile(
    r"(?:t=(?P<time>\d{1,9}(?:\.\d{1,9})?)(?:&|\Z)|page=(?P<page>[1-9]\d{0,8})(?:&|\Z))?"
    r"(?:xywh=(?P<region>\d{1,9}(?:,\d{1,9}){3}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Region:
    """In pixels of the upright, full-size image, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    def as_stored(self, orientation: int, upright_size: tuple[int, int]) -> "Region":
        """Return the same pixels' place in the file, before its EXIF orientation is applied."""
        return _transposed(_mirrored(self, orientation, upright_size), orientation)

    def as_upright(self, orientation: int, upright_size: tuple[int, int]) -> "Region":
        """Undo `as_stored`."""
        return _mirrored(_transposed(self, orientation), orientation, upright_size)


@dataclass(frozen=True)
class Part:
    region: Region | None = None
    time: float | None = None
    """Seconds from the start of a video."""
    page: int | None = None
    """Of a stack, from 1."""

    @property
    def fragment(self) -> str:
        """Ids are made from this text, so its form may not change."""
        terms = []
        if self.time is not None:
            terms.append(f"t={self.time:.{TIME_DECIMALS}f}".rstrip("0").rstrip("."))
        if self.page is not None:
            terms.append(f"page={self.page}")
        if region := self.region:
            terms.append(f"xywh={region.x},{region.y},{region.width},{region.height}")
        return "&".join(terms)


WHOLE = Part()


def part_name(path: str, part: Part) -> str:
    return path if part == WHOLE else f"{path}#{part.fragment}"


def split_name(name: str) -> tuple[str, Part]:
    """Return the file and the part that a name stands for. A file that really has such a name is whole."""
    path, mark, fragment = name.rpartition("#")
    terms = _FRAGMENT.fullmatch(fragment) if mark and fragment else None
    if terms is None or os.path.exists(name):
        return name, WHOLE
    region = Region(*map(int, terms["region"].split(","))) if terms["region"] else None
    time = float(terms["time"]) if terms["time"] else None
    page = int(terms["page"]) if terms["page"] else None
    return path, Part(region, time, page)


def part_id(file_id: str, part: Part) -> str:
    if part == WHOLE:
        return file_id
    own = hashlib.sha256(f"{file_id}#{part.fragment}".encode()).hexdigest()
    return group_of(file_id) + own[: _ID_DIGITS - GROUP_DIGITS]


def group_of(sample_id: str) -> str:
    """Return the start of an id, which is the same for a file and all its parts."""
    return sample_id[:GROUP_DIGITS]


def _transposed(region: Region, orientation: int) -> Region:
    return Region(region.y, region.x, region.height, region.width) if orientation in (5, 6, 7, 8) else region


def _mirrored(region: Region, orientation: int, size: tuple[int, int]) -> Region:
    x = size[0] - region.x - region.width if orientation in (2, 3, 6, 7) else region.x
    y = size[1] - region.y - region.height if orientation in (3, 4, 7, 8) else region.y
    return Region(x, y, region.width, region.height)
