"""Opening the file behind an image within the limits on size, and telling which reader it needs."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from PIL import Image, UnidentifiedImageError

from ratta._base import limits
from ratta._base.errors import ImageError, RattaError, first_line
from ratta._inputs.files import zips
from ratta._inputs.images import jpeg_xl, raw
from ratta._inputs.images.opening import open_image, read_signature

if TYPE_CHECKING:
    from ratta._inputs.images.tiffs import Tiff

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@contextmanager
def as_image_errors() -> Iterator[None]:
    try:
        yield
    except RattaError:
        raise
    except UnidentifiedImageError:
        raise ImageError("not an image in a format that ratta reads") from None
    except Image.DecompressionBombError as error:  # From an image that the caller opened.
        raise ImageError(f"the image is over Pillow's limit ({first_line(error)})") from None
    except Exception as error:  # Decoders of damaged files raise nearly every type.
        raise ImageError(f"the image is damaged ({first_line(error)})") from None


def open_source(source: object) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        return open_file(os.fspath(source))
    if not isinstance(source, bytes):
        raise ImageError(f"expected a path, bytes, a PIL image or an array, not {type(source).__name__}")
    if not source:
        raise ImageError("the file is empty")
    limits.IMAGE_MB.check(len(source) / limits.MEGA, "the image", ImageError)
    return io.BytesIO(source)


def open_file(name: str) -> IO[bytes]:
    """Open an image's file, or its member of a zip, if it is within the limit on size."""
    try:
        if not stat.S_ISREG(os.stat(zips.file_on_disk(name)).st_mode):
            raise ImageError("not a regular file")
        with ExitStack() as held:
            file = held.enter_context(zips.open_bytes(name))
            _check_size(file)
            held.pop_all()
            return file
    except OSError as error:
        raise ImageError(f"cannot be read ({first_line(error)})") from None


def _check_size(file: IO[bytes]) -> None:
    if not (megabytes := file.seek(0, os.SEEK_END) / limits.MEGA):
        raise ImageError("the file is empty")
    if megabytes > limits.IMAGE_MB.value:
        tiff = as_tiff(file)
        limit = limits.SLIDE_MB if tiff and tiff.is_tiled else limits.IMAGE_MB
        limit.check(megabytes, "the file", ImageError)
    file.seek(0)


def as_tiff(file: IO[bytes]) -> "Tiff | None":
    if read_signature(file).startswith(TIFF_SIGNATURES):
        from ratta._inputs.images.tiffs import Tiff

        with suppress(Exception):  # Pillow may still read it, or else says what is wrong.
            return Tiff(file)
    return None


def is_named_raw(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in raw.RAW_SUFFIXES


def is_raw(file: IO[bytes], tiff: "Tiff | None", named_raw: bool) -> bool:
    if raw.has_raw_signature(read_signature(file)):
        return True
    if tiff:
        return tiff.is_camera_raw(named_raw)
    if named_raw:
        try:
            open_image(file)
        except UnidentifiedImageError:
            return True
    return False


def hides_its_header(file: IO[bytes], tiff: "Tiff | None", source: object) -> bool:
    """Return whether the file is camera RAW or JPEG XL, of which only decoding tells the size."""
    return is_raw(file, tiff, is_named_raw(source)) or jpeg_xl.is_jpeg_xl(read_signature(file))
