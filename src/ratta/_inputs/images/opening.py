"""Opening an image file under ratta's limit on pixels, leaving Pillow as the host program set it.

Pillow has one limit and one table of formats for the whole process, and `Image.open` obeys both. So
its readers are called directly.
"""

import io
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import IO, Any

import pi_heif
from PIL import Image, ImageFile, UnidentifiedImageError

from ratta._base import extras, limits
from ratta._base.errors import ImageError, RattaError

# A closed list, because some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM")
_SIGNATURE_BYTES = 16
_JPEG = b"\xff\xd8\xff"
_EXIF = b"Exif\0\0"
_LONGEST_SEGMENT = 2**16
# As in RGBA. Past that, bands count towards the limit on pixels.
_BANDS_A_PIXEL = 4
# How a reader says that a file is of some other format.
_NOT_THIS_FORMAT = (SyntaxError, IndexError, TypeError, struct.error)
_PILLOWS_GUARD = "_decompression_bomb_check"


class TooManyPixels(ImageError):
    """The file is an image, but one over the limit."""


def open_image(file: IO[bytes], frame: int = 0) -> ImageFile.ImageFile:
    """Read the header only, as `Image.open` does."""
    image = _identify(file)
    if frame:
        image.seek(frame)
    check_pixels(image.size)
    return image


def read_signature(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(_SIGNATURE_BYTES)


def require_decoder(extra: str, subject: str, module: str) -> None:
    """Only this image fails, so that a run goes on."""
    try:
        extras.require(extra, subject, module)
    except RattaError as error:
        raise ImageError(str(error)) from None


def _identify(file: IO[bytes]) -> ImageFile.ImageFile:
    signature = read_signature(file)
    for name in FORMATS:
        read, accepts = _reader(name)
        with suppress(*_NOT_THIS_FORMAT):
            verdict = accepts(signature)
            if verdict and not isinstance(verdict, str):  # A text says why this build cannot read it.
                file.seek(0)
                return read(file, "")
    if signature.startswith(_JPEG):
        # Pillow looks for the resolution in the EXIF data, and damage there makes it disown the file.
        file.seek(0)
        with suppress(*_NOT_THIS_FORMAT):
            content = file.read()
            image = _reader("JPEG")[0](io.BytesIO(content.replace(_EXIF, bytes(len(_EXIF)), 1)), "")
            image.info["exif"] = content.partition(_EXIF)[2][:_LONGEST_SEGMENT]
            return image
    raise UnidentifiedImageError


def check_pixels(size: tuple[int, int], bands: int = 1) -> None:
    width, height = size
    weight = max(1, bands / _BANDS_A_PIXEL)
    subject = f"the image, at {width} x {height}{f' with {bands} bands' if weight > 1 else ''},"
    limits.MEGAPIXELS.check(width * height * weight / limits.MEGA, subject, TooManyPixels)


@cache
def _reader(name: str) -> tuple[Callable[..., ImageFile.ImageFile], Any]:
    """What opens a format, and what knows it by its first bytes."""
    if name == "HEIF":
        return pi_heif.HeifImageFile, pi_heif.is_supported
    Image.preinit()
    if name not in Image.OPEN:
        Image.init()
    read, accepts = Image.OPEN[name]
    return _under_own_limit(read) if isinstance(read, type) else read, accepts


def _under_own_limit(reader: type) -> type:
    """The readers of TIFF, GIF and WebP ask Pillow's guard themselves. This subclass asks ratta's."""
    guarded = {
        name: _with_own_guard(method)
        for name, method in vars(reader).items()
        if isinstance(method, FunctionType) and _PILLOWS_GUARD in method.__code__.co_names
    }
    return type(reader.__name__, (reader,), guarded) if guarded else reader


def _with_own_guard(method: FunctionType) -> FunctionType:
    """A copy of the method, to which the name `Image` means `_ImageModule`."""
    names = method.__globals__ | {"Image": _ImageModule()}
    copy = FunctionType(method.__code__, names, method.__name__, method.__defaults__, method.__closure__)
    copy.__kwdefaults__ = method.__kwdefaults__
    return copy


class _ImageModule:
    """`PIL.Image` in all but its guard."""

    def __getattr__(self, name: str) -> Any:
        if name == _PILLOWS_GUARD:
            return lambda size, **_: check_pixels(size)
        return getattr(Image, name)
