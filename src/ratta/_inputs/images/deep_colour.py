"""Colour of 16 bits, of which Pillow keeps the high bytes alone. They hold little of 12-bit data."""

import sys
from dataclasses import replace
from typing import IO

import numpy as np
from PIL import Image, ImageFile

from ratta._inputs.images.opening import open_image, require_decoder
from ratta._inputs.images.rasters import Raster, with_metadata

_NATIVE_ORDER = "L" if sys.byteorder == "little" else "B"
_OTHER_ORDER = {"B": "L", "L": "B"}
_GREY_WITH_ALPHA = "LA;16B"
_DEEP_PPM = ("ppm", ("RGB", 65535))
# A JPEG 2000 codestream starts so, and gives its first band's depth, less one, this far on.
_CODESTREAM = b"\xff\x4f\xff\x51"
_DEPTH_AT = 42
_DEPTH_MASK = 0x7F
_HEADER_BYTES = 2**20


def loses_low_bytes(image: Image.Image) -> bool:
    """Return whether Pillow would drop bits. Once it has loaded the image, nothing tells of them."""
    if not (isinstance(image, ImageFile.ImageFile) and image.tile and image.mode in ("RGB", "RGBA")):
        return False
    tile = image.tile[0]
    if image.format == "JPEG2000" and image.fp:
        return _jpeg_2000_depth(image.fp) == 16
    if image.format == "PPM":
        return (tile.codec_name, tile.args) == _DEEP_PPM
    return image.format in ("PNG", "TIFF") and ";16" in _raw_mode(image)


def read(file: IO[bytes], frame: int = 0) -> Raster:
    """Return all the bits of an image that `loses_low_bytes`."""
    image = open_image(file, frame)
    if image.format == "JPEG2000":
        require_decoder("codecs", "a colour JPEG 2000 of 16 bits", "imagecodecs")
        import imagecodecs

        file.seek(0)
        return with_metadata(imagecodecs.jpeg2k_decode(file.read()), image)
    if image.format == "PPM":
        file.seek(image.tile[0].offset)
        values = np.frombuffer(file.read(), ">u2", count=image.height * image.width * 3)
        return Raster(values.reshape(image.height, image.width, 3))
    if _raw_mode(image) == _GREY_WITH_ALPHA:
        return with_metadata(_unpacked(image, "RGBA").view(">u2"), image)
    return _from_both_bytes(image, open_image(file, frame))


def _from_both_bytes(image: ImageFile.ImageFile, twin: ImageFile.ImageFile) -> Raster:
    """Decode twice. Told that the bytes lie in the other order, Pillow keeps the low ones."""
    raw_mode = _raw_mode(image)
    stem = raw_mode[:-1].replace("a", "A")  # Dividing by alpha would mix the bytes up.
    order = raw_mode[-1].replace("N", _NATIVE_ORDER)
    values = _unpacked(image, stem + order).astype(np.uint16)
    values <<= 8
    values |= _unpacked(twin, stem + _OTHER_ORDER[order])
    return replace(with_metadata(values, image), premultiplied="a" in raw_mode)


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _unpacked(image: ImageFile.ImageFile, raw_mode: str) -> np.ndarray:
    image.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
        for tile in image.tile
    ]
    return np.asarray(image)


def _jpeg_2000_depth(file: IO[bytes]) -> int | None:
    file.seek(0)
    header = file.read(_HEADER_BYTES)
    start = header.find(_CODESTREAM)
    return (header[start + _DEPTH_AT] & _DEPTH_MASK) + 1 if start >= 0 else None
