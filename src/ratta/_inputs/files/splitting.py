"""From files to the samples in them: frames, pages, tiles and boxes."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ratta._base import limits
from ratta._base.errors import ImageError, UsageError
from ratta._base.parts import WHOLE, Part, Region, split_name
from ratta._inputs.files.folders import Kinds, PathInput
from ratta._inputs.images.decoder import page_count, upright_size
from ratta._inputs.images.video import Video, is_video

if TYPE_CHECKING:
    from ratta._inputs.files.boxes import Drawn

_USUAL_EVERY_SECONDS = 1.0
_SMALLEST_TILE = 8


@dataclass(frozen=True, kw_only=True)
class Splitting:
    """What a user asked to have read, beyond whole images."""

    every: float | None = None
    """Seconds between the frames of a video. It asks for pages too."""
    pages: bool = False
    tiles: int | None = None
    """The side of a tile, in pixels."""
    boxes: PathInput | None = None
    min_box_score: float | None = None
    raw: bool = False

    def __post_init__(self) -> None:
        if self.every is not None and not 0 < self.every < math.inf:
            raise UsageError(f"the seconds between frames must be more than 0, not {self.every}")
        if self.tiles is not None and not (isinstance(self.tiles, int) and self.tiles >= _SMALLEST_TILE):
            raise UsageError(
                f"a tile is a whole number of pixels, at least {_SMALLEST_TILE}, not {self.tiles}"
            )
        if self.boxes is not None and (self.tiles or self.reads_pages):
            raise UsageError(
                "--boxes is for still images, so it does not go with --tiles, --every or --pages"
            )
        if self.boxes is None and self.min_box_score is not None:
            raise UsageError("--min-box-score needs --boxes")

    @property
    def reads_pages(self) -> bool:
        return self.pages or self.every is not None

    @property
    def gives_parts(self) -> bool:
        return self.reads_pages or self.tiles is not None or self.boxes is not None

    @property
    def kinds(self) -> Kinds:
        return Kinds(raw=self.raw, video=self.every is not None)


WHOLE_FILES = Splitting()


class Splitter:
    """Building one checks a file of boxes against the inputs."""

    def __init__(self, splitting: Splitting, inputs: Iterable[object]) -> None:
        """`inputs` are read only if there are boxes."""
        self.splitting = splitting
        self._boxes: dict[str, Drawn] | None = None
        if splitting.boxes is not None:
            from ratta._inputs.files.boxes import boxes_by_path  # pydantic is slow to load.

            paths = (os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike))
            self._boxes = boxes_by_path(Path(splitting.boxes), paths, splitting.min_box_score)

    def parts(self, path: str) -> list[Part]:
        """In the order of reading. There are none in an image with no box. Raises `ImageError`."""
        if self._boxes is not None:
            drawn = self._boxes.get(path)
            return [Part(region) for region in drawn.regions(*upright_size(path))] if drawn else []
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
        pages = page_count(path) if self.splitting.reads_pages else 1
        return [Part(page=page) for page in range(1, pages + 1)] if pages > 1 else [WHOLE]

    def _tiles(self, path: str) -> Iterator[Part]:
        frames = self._frames(path)
        frame_size = Video(path).upright_size if is_video(path) else None
        for frame in frames:
            size = frame_size or upright_size(path, page=frame.page or 1)
            yield from (replace(frame, region=tile) for tile in tiles(*size, side=self.splitting.tiles or 0))


def tiles(width: int, height: int, side: int) -> Iterator[Region]:
    """Row by row. The last of a row or a column is moved inwards, so that all have the same size."""
    across = min(side, width)
    down = min(side, height)
    for top in range(0, height, side):
        for left in range(0, width, side):
            yield Region(min(left, width - across), min(top, height - down), across, down)
