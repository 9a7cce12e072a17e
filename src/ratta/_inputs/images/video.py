"""Frames of a video, through PyAV."""

import hashlib
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PIL import Image

from ratta._base import limits
from ratta._base.errors import ImageError, RattaError, first_line
from ratta._base.extras import require
from ratta._base.parts import TIME_DECIMALS
from ratta._inputs.images import hdr
from ratta._inputs.images.opening import check_pixels
from ratta._inputs.images.orientation import UPRIGHT, turned

_SUFFIXES = ".mp4 .mov .m4v .avi .mkv .webm .wmv .asf .mpg .mpeg .mts .m2ts .3gp .flv"
VIDEO_SUFFIXES = frozenset(_SUFFIXES.split())
# A closed list, because FFmpeg's playlist formats open other files and URLs.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,asf,mpeg,mpegvideo,mpegts,flv",
    "protocol_whitelist": "file",
}
_FINEST_SECONDS = 10.0**-TIME_DECIMALS
_ROUNDING = _FINEST_SECONDS / 2
_STAND_IN_SECONDS = 0.5
# Up to this far ahead, decoding on is quicker than going back to a key frame.
_NEAR_SECONDS = 3
_BEFORE_THE_START = -1.0
# By whether a frame is transposed, and then flipped across and flipped down.
_ORIENTATIONS = {
    (False, False, False): 1,
    (False, True, False): 2,
    (False, True, True): 3,
    (False, False, True): 4,
    (True, False, False): 5,
    (True, True, False): 6,
    (True, True, True): 7,
    (True, False, True): 8,
}


def is_video(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in VIDEO_SUFFIXES


def video_id(path: str) -> str:
    with _as_image_errors(), open(_checked(path), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Video:
    """An open video. It reads on from the frame that it last gave, so one thread may use it at a time."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._position = _BEFORE_THE_START
        self._damaged_packets = 0
        with _as_image_errors():
            self._rewind()

    @property
    def upright_size(self) -> tuple[int, int]:
        with _as_image_errors():
            return self._picture(self._first_frame()).size

    @property
    def orientation(self) -> int:
        """The EXIF orientation that turns its frames as the file asks."""
        with _as_image_errors():
            return _orientation(self._first_frame())

    @property
    def created(self) -> str | None:
        """The time of recording, as the file writes it."""
        return self._container.metadata.get("creation_time") or self._stream.metadata.get("creation_time")

    def packets(self) -> Iterator[bytes]:
        """Yield the coded pictures from the start, which a change to the file's tags leaves alone."""
        with _as_image_errors():
            self._rewind()
            yield from (bytes(packet) for packet in self._container.demux(self._stream) if packet.size)
            self._rewind()

    def times(self, every: float) -> list[float]:
        """Return the time of the first frame in each span of `every` seconds, decoding no picture."""
        with _as_image_errors():
            self._rewind()
            packets = (each for each in self._container.demux(self._stream) if not each.is_discard)
            stamps = [each.dts if each.pts is None else each.pts for each in packets]
            self._rewind()
        every = max(every, _FINEST_SECONDS)
        first_in_span: dict[int, float] = {}
        for time in sorted(self._seconds(stamp) for stamp in stamps if stamp is not None):
            if time >= 0:
                first_in_span.setdefault(int((time + _ROUNDING) // every), time)
        if not first_in_span:
            raise ImageError("the video has no frames")
        return list(first_in_span.values())

    def frame(self, time: float) -> Image.Image:
        """Return the first frame at or after `time`, upright. A damaged one gives way to a neighbour."""
        with _as_image_errors():
            if not self._position < time <= self._position + _NEAR_SECONDS:
                self._go_back_from(time)
            damaged_before = self._damaged_packets
            for frame in self._frames:
                self._position = self._time_of(frame)
                if self._position < time - _ROUNDING:
                    damaged_before = self._damaged_packets
                elif self._damaged_packets == damaged_before or self._position <= time + _STAND_IN_SECONDS:
                    return self._picture(frame)
                else:
                    break
        self._position = math.inf
        if self._damaged_packets > damaged_before:
            raise ImageError(f"the video is damaged at {time:g} s")
        raise ImageError(f"the video ends before {time:g} s")

    def _first_frame(self) -> Any:
        self._rewind()
        first = next(self._frames, None)
        self._rewind()
        if first is None:
            raise ImageError("the video has no frames")
        return first

    def _picture(self, frame: Any) -> Image.Image:
        transfer = self._stream.codec_context.color_trc
        if transfer in (hdr.PQ, hdr.HLG):
            image = Image.fromarray(hdr.tone_mapped(frame.to_ndarray(format="rgb48le"), transfer))
        else:
            image = frame.to_image()
        if (aspect := self._stream.sample_aspect_ratio or 1) != 1:  # Its pixels are not square.
            size = round(image.width * max(aspect, 1)), round(image.height / min(aspect, 1))
            check_pixels(size)
            image = image.resize(size, Image.Resampling.BICUBIC)
        return turned(image, _orientation(frame))

    def _decoded(self) -> Iterator[Any]:
        """Yield the frames from here on, a packet at a time, so that one bad packet loses no other."""
        import av

        for packet in self._container.demux(self._stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self._damaged_packets += 1
            else:
                yield from frames

    def _go_back_from(self, time: float) -> None:
        stamp = self._start + int(time / self._stream.time_base)
        self._container.seek(stamp, stream=self._stream)
        first = next(self._decoded(), None)
        # A stream with no table of key frames, as camcorders write, may be sought too far.
        if first is None or self._time_of(first) > time + _ROUNDING:
            self._rewind()
            return
        self._container.seek(stamp, stream=self._stream)
        self._frames = self._decoded()

    def _rewind(self) -> None:
        require("video", "reading video", "av")
        import av

        # A full path, so that FFmpeg takes no part of the name for a protocol.
        path = os.path.abspath(_checked(self._path))
        self._container = av.open(path, container_options=_OPTIONS, metadata_errors="replace")
        if not self._container.streams.video:
            raise ImageError("the file holds no video")
        self._stream: Any = self._container.streams.video[0]
        check_pixels((self._stream.width, self._stream.height))
        self._start = self._stream.start_time or 0
        self._frames = self._decoded()
        self._position = _BEFORE_THE_START

    def _time_of(self, frame: Any) -> float:
        return self._seconds(frame.dts if frame.pts is None else frame.pts)

    def _seconds(self, stamp: int) -> float:
        return round(float((stamp - self._start) * self._stream.time_base), TIME_DECIMALS)


def _orientation(frame: Any) -> int:
    """Return the EXIF orientation that a display matrix means. It takes x, y to ax + cy, bx + dy."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return UPRIGHT
    a, b, c, d = struct.unpack_from("=2i4x2i", bytes(matrix))
    is_sideways = abs(b) > abs(a)
    return _ORIENTATIONS[(True, c < 0, b < 0) if is_sideways else (False, a < 0, d < 0)]


def _checked(path: str) -> str:
    size = os.stat(path).st_size
    if not os.path.isfile(path):
        raise ImageError("not a regular file")
    if size == 0:
        raise ImageError("the file is empty")
    limits.VIDEO_MB.check(size / limits.MEGA, "the video", ImageError)
    return path


@contextmanager
def _as_image_errors() -> Iterator[None]:
    try:
        yield
    except RattaError as error:
        raise ImageError(str(error)) from None
    except Exception as error:  # FFmpeg's errors are of many types.
        raise ImageError(f"the video cannot be read ({first_line(error)})") from None
