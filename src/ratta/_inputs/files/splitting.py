"""From files to the samples in them: frames, pages, tiles and boxes."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ratta._base import limits
from ratta._base.errors import ImageError, UsageError
from ratta._base.parts import WHOLE, Part, Region, split_name
from ratta._inputs.files.folders import Kinds, PathInput
from ratta._inputs.images.decoder import page_numbers, upright_size
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._inputs.images.video import Video, is_video

if TYPE_CHECKING:
    from ratta._inputs.files.boxes import Boxes

_USUAL_EVERY_SECONDS = 1.0
_SMALLEST_TILE = 8


@dataclass(frozen=True, kw_only=True)
class Splitting:
    """What a user asked to have read, beyond whole images."""

    every: float | None = None
    """Seconds between the frames of a video. It asks for pages too."""
    pages: bool = False
    tiles: int | None = None
    """The side of a tile, in pixels. 0 asks for whole images again, where an index remembers tiles."""
    boxes: PathInput | None = None
    min_box_score: float | None = None
    raw: bool = False
    box_categories: str | Sequence[str] | None = None
    """The categories of box to take, as a list or joined by commas."""
    point_size: int | None = None
    """The side of the square around a point, in pixels."""

    def __post_init__(self) -> None:
        if self.every is not None and not 0 < self.every < math.inf:
            raise UsageError(f"the seconds between frames must be more than 0, not {self.every}")
        for subject, side in (("a tile", self.tiles or None), ("a point's square", self.point_size)):
            if side is not None and not (isinstance(side, int) and side >= _SMALLEST_TILE):
                raise UsageError(
                    f"{subject} is a whole number of pixels, at least {_SMALLEST_TILE}, not {side}"
                )
        if self.boxes is not None and (self.tiles or self.reads_pages):
            raise UsageError(
                "--boxes is for still images, so it does not go with --tiles, --every or --pages"
            )
        for option in ("min_box_score", "box_categories", "point_size"):
            if self.boxes is None and getattr(self, option) is not None:
                raise UsageError(f"--{option.replace('_', '-')} needs --boxes")

    @property
    def categories(self) -> list[str]:
        given = self.box_categories or ()
        return [
            name
            for each in (given.split(",") if isinstance(given, str) else given)
            if (name := str(each).strip())
        ]

    @property
    def reads_pages(self) -> bool:
        return self.pages or self.every is not None

    @property
    def gives_parts(self) -> bool:
        return self.reads_pages or bool(self.tiles) or self.boxes is not None

    @property
    def kinds(self) -> Kinds:
        return Kinds(raw=self.raw, video=self.every is not None)


WHOLE_FILES = Splitting()


class Splitter:
    """Lists the parts of each input. Building one checks a file of boxes against the inputs."""

    def __init__(
        self, splitting: Splitting, inputs: Iterable[object], rendering: Rendering = AUTOMATIC
    ) -> None:
        self.splitting = splitting
        self._rendering = rendering
        self._boxes: Boxes | None = None
        if splitting.boxes is not None:
            from ratta._inputs.files import boxes  # pydantic is slow to load.

            paths = (os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike))
            self._boxes = boxes.Boxes(
                Path(splitting.boxes),
                paths,
                splitting.min_box_score,
                splitting.categories,
                splitting.point_size,
            )

    def category(self, path: str, part: Part) -> str | None:
        """Return what the file of boxes calls one of the parts that `parts` gave."""
        return self._boxes.category(path, part.region) if self._boxes and part.region else None

    def parts(self, path: str) -> list[Part]:
        """Return the parts in the order of reading. An image with no box has none. Raises `ImageError`."""
        if self._boxes is not None:
            return list(map(Part, self._boxes.regions(path)))
        if split_name(path)[1] != WHOLE:
            return [WHOLE]
        found = []
        for part in self._tiles(path) if self.splitting.tiles else self._frames(path):
            found.append(part)
            limits.PARTS.check(len(found), "the number of its parts", ImageError)
        return found

    def _frames(self, path: str) -> list[Part]:
        if is_video(path):
            return [
                Part(time=time) for time in Video(path).times(self.splitting.every or _USUAL_EVERY_SECONDS)
            ]
        pages = page_numbers(path, self._rendering) if self.splitting.reads_pages else [1]
        return [Part(page=page) for page in pages] if len(pages) > 1 else [WHOLE]

    def _tiles(self, path: str) -> Iterator[Part]:
        frames = self._frames(path)
        frame_size = Video(path).upright_size if is_video(path) else None
        for frame in frames:
            size = frame_size or upright_size(path, page=frame.page or 1)
            yield from (replace(frame, region=tile) for tile in tiles(*size, side=self.splitting.tiles or 0))


def tiles(width: int, height: int, side: int) -> Iterator[Region]:
    """Yield tiles row by row. The last of a row or a column is moved inwards, so all have one size."""
    across = min(side, width)
    down = min(side, height)
    for top in range(0, height, side):
        for left in range(0, width, side):
            yield Region(min(left, width - across), min(top, height - down), across, down)
