"""JPEG XL. Its size is read here, because imagecodecs tells it only after it has taken the memory."""

import io
import struct
from typing import IO

import numpy as np

from ratta._base.errors import ImageError
from ratta._inputs.images.opening import check_pixels, require_decoder
from ratta._inputs.images.rasters import Raster, from_channels

_CODESTREAM = b"\xff\x0a"
_CONTAINER = b"\0\0\0\x0cJXL \r\n\x87\n"
# The boxes that hold the codestream, and the bytes that come before it in each.
_CODESTREAM_BOXES = {b"jxlc": 0, b"jxlp": 4}
_BOX_HEADER = struct.Struct(">I4s")
_LONG_LENGTH = struct.Struct(">Q")
_SIZE_BYTES = 9
_SIDE_BITS = (9, 13, 18, 30)
_ASPECTS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def is_jpeg_xl(signature: bytes) -> bool:
    return signature.startswith((_CODESTREAM, _CONTAINER))


def read(file: IO[bytes]) -> Raster:
    """Return the first frame, upright."""
    size = stored_size(file)
    check_pixels(size)
    require_decoder("codecs", "a JPEG XL image", "imagecodecs")
    import imagecodecs

    file.seek(0)
    values = imagecodecs.jpegxl_decode(file.read(), index=0)
    if sorted(values.shape[:2]) != sorted(size):  # Bands other than colour and alpha come first.
        return Raster(np.moveaxis(values, 0, -1))
    return from_channels(values)


def stored_size(file: IO[bytes]) -> tuple[int, int]:
    """Read the SizeHeader of ISO/IEC 18181-1, whose fields start at the lowest bit."""
    _seek_size(file)
    bits = int.from_bytes(file.read(_SIZE_BYTES), "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, field = divmod(bits, 1 << count)
        return field

    def side(in_eights: int) -> int:
        return 8 * (take(5) + 1) if in_eights else take(_SIDE_BITS[take(2)]) + 1

    in_eights = take(1)
    height = side(in_eights)
    aspect = _ASPECTS[take(3)]
    return height * aspect[0] // aspect[1] if aspect else side(in_eights), height


def _seek_size(file: IO[bytes]) -> None:
    file.seek(0)
    if file.read(len(_CODESTREAM)) == _CODESTREAM:
        return
    start = file.seek(0)
    while header := file.read(_BOX_HEADER.size):
        length, kind = _BOX_HEADER.unpack(header)
        if length == 1:
            (length,) = _LONG_LENGTH.unpack(file.read(_LONG_LENGTH.size))
        if kind in _CODESTREAM_BOXES:
            file.seek(_CODESTREAM_BOXES[kind] + len(_CODESTREAM), io.SEEK_CUR)
            return
        if length < _BOX_HEADER.size:
            break
        start = file.seek(start + length)
    raise ImageError("the image is damaged (it has no codestream)")
