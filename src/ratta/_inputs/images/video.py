"""Frames of a video, through PyAV."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PIL import Image

from ratta._base import limits
from ratta._base.errors import ImageError, RattaError, first_line
from ratta._base.extras import require
from ratta._base.parts import TIME_DECIMALS
from ratta._inputs.images.opening import check_pixels

_SUFFIXES = ".mp4 .mov .m4v .avi .mkv .webm .wmv .asf .mpg .mpeg .mts .m2ts .3gp .flv"
VIDEO_SUFFIXES = frozenset(_SUFFIXES.split())
# A closed list, because FFmpeg's playlist formats open other files and URLs.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,asf,mpeg,mpegvideo,mpegts,flv",
    "protocol_whitelist": "file",
}
_ROUNDING = 10.0**-TIME_DECIMALS / 2
# Up to this far ahead, decoding on is quicker than going back to a key frame.
_NEAR_SECONDS = 3
_BEFORE_THE_START = -1.0


def is_video(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in VIDEO_SUFFIXES


def video_id(path: str) -> str:
    with _explaining(), open(_checked(path), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Video:
    """It reads on from the frame that it last gave, so one thread may use it at a time."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._position = _BEFORE_THE_START
        with _explaining():
            self._rewind()

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.frame(0).size

    def times(self, every: float) -> list[float]:
        """Those of the first frame in each span of `every` seconds. No picture is decoded to find them."""
        with _explaining():
            self._rewind()
            packets = (each for each in self._container.demux(self._stream) if not each.is_discard)
            stamps = [each.dts if each.pts is None else each.pts for each in packets]
            self._rewind()
        first_in_span: dict[int, float] = {}
        for time in sorted(self._seconds(stamp) for stamp in stamps if stamp is not None):
            if time >= 0:
                first_in_span.setdefault(int((time + _ROUNDING) // every), time)
        if not first_in_span:
            raise ImageError("the video has no frames")
        return list(first_in_span.values())

    def frame(self, time: float) -> Image.Image:
        """The first at or after `time`, upright."""
        with _explaining():
            if not self._position < time <= self._position + _NEAR_SECONDS:
                self._go_back_from(time)
            for frame in self._frames:
                self._position = self._time_of(frame)
                if self._position >= time - _ROUNDING:
                    return frame.to_image().rotate(frame.rotation, expand=True)
        raise ImageError(f"the video ends before {time:g} s")

    def _go_back_from(self, time: float) -> None:
        stamp = self._start + int(time / self._stream.time_base)
        self._container.seek(stamp, stream=self._stream)
        first = next(self._container.decode(self._stream), None)
        # A stream with no table of key frames, as camcorders write, may be sought too far.
        if first is None or self._time_of(first) > time + _ROUNDING:
            self._rewind()
            return
        self._container.seek(stamp, stream=self._stream)
        self._frames = self._container.decode(self._stream)

    def _rewind(self) -> None:
        require("video", "reading video", "av")
        import av

        # A full path, so that FFmpeg takes no part of the name for a protocol.
        self._container = av.open(os.path.abspath(_checked(self._path)), container_options=_OPTIONS)
        if not self._container.streams.video:
            raise ImageError("the file holds no video")
        self._stream: Any = self._container.streams.video[0]
        check_pixels((self._stream.width, self._stream.height))
        self._start = self._stream.start_time or 0
        self._frames = self._container.decode(self._stream)
        self._position = _BEFORE_THE_START

    def _time_of(self, frame: Any) -> float:
        return self._seconds(frame.dts if frame.pts is None else frame.pts)

    def _seconds(self, stamp: int) -> float:
        return round(float((stamp - self._start) * self._stream.time_base), TIME_DECIMALS)


def _checked(path: str) -> str:
    size = os.stat(path).st_size
    if not os.path.isfile(path):
        raise ImageError("not a regular file")
    if size == 0:
        raise ImageError("the file is empty")
    limits.VIDEO_MB.check(size / limits.MEGA, "the video", ImageError)
    return path


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except RattaError as error:
        raise ImageError(str(error)) from None
    except Exception as error:  # FFmpeg's errors are of many types.
        raise ImageError(f"the video cannot be read ({first_line(error)})") from None
