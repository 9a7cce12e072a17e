"""Opening an image file under ratta's limit on pixels, leaving Pillow as the host program set it.

Pillow has one limit and one table of formats for the whole process, and `Image.open` obeys both. So
its readers are called directly.
"""

import io
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import IO, Any

import pi_heif
from PIL import Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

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
_OVER_PILLOWS_LIMIT = (Image.DecompressionBombError, Image.DecompressionBombWarning)
_changing_pillows_limit = Lock()

_Reader = Callable[..., ImageFile.ImageFile]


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
    """Fail this one image if an extra is missing, so that a run goes on."""
    try:
        extras.require(extra, subject, module)
    except RattaError as error:
        raise ImageError(str(error)) from None


def check_pixels(size: tuple[int, int], bands: int = 1, subject: str = "the image") -> None:
    width, height = size
    weight = max(1, bands / _BANDS_A_PIXEL)
    subject = f"{subject}, at {width} x {height}{f' with {bands} bands' if weight > 1 else ''},"
    limits.MEGAPIXELS.check(width * height * weight / limits.MEGA, subject, TooManyPixels)


def _identify(file: IO[bytes]) -> ImageFile.ImageFile:
    signature = read_signature(file)
    for name in FORMATS:
        read, accepts = _reader(name)
        with suppress(*_NOT_THIS_FORMAT):
            verdict = accepts(signature)
            if verdict and not isinstance(verdict, str):  # A text says why this build cannot read it.
                return _read_header(read, file)
    if signature.startswith(_JPEG):
        # Pillow looks for the resolution in the EXIF data, and damage there makes it disown the file.
        file.seek(0)
        with suppress(*_NOT_THIS_FORMAT):
            content = file.read()
            image = _reader("JPEG")[0](io.BytesIO(content.replace(_EXIF, bytes(len(_EXIF)), 1)), "")
            image.info["exif"] = content.partition(_EXIF)[2][:_LONGEST_SEGMENT]
            return image
    raise UnidentifiedImageError


def _read_header(read: _Reader, file: IO[bytes]) -> ImageFile.ImageFile:
    """Read a header. Those of GIF and WebP ask Pillow's limit, so if it refuses, ratta's stands in."""
    file.seek(0)
    with suppress(*_OVER_PILLOWS_LIMIT):
        return read(file, "")
    file.seek(0)
    with _changing_pillows_limit:
        hosts_limit = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = limits.MEGAPIXELS.value * limits.MEGA  # type: ignore[assignment]
        try:
            return read(file, "")
        except _OVER_PILLOWS_LIMIT:
            raise TooManyPixels(f"the image is {limits.MEGAPIXELS.refusal()}") from None
        finally:
            Image.MAX_IMAGE_PIXELS = hosts_limit


@cache
def _reader(name: str) -> tuple[_Reader, Any]:
    """Return what opens a format, and what knows it by its first bytes."""
    if name == "HEIF":
        return pi_heif.HeifImageFile, pi_heif.is_supported
    Image.preinit()
    if name not in Image.OPEN:
        Image.init()
    read, accepts = Image.OPEN[name]
    return _TiffImageFile if name == "TIFF" else read, accepts


class _TiffImageFile(TiffImagePlugin.TiffImageFile):
    def load_prepare(self) -> None:
        """Take the memory here, where Pillow's reader would first ask its own limit."""
        size = self.tag_v2[TiffImagePlugin.IMAGEWIDTH], self.tag_v2[TiffImagePlugin.IMAGELENGTH]
        self.im = Image.new(self.mode, size, None).im
        super().load_prepare()
