"""The one image decoder: anything a user brings becomes an upright, 8-bit sRGB image."""

import hashlib
import io
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from PIL import Image, JpegImagePlugin, UnidentifiedImageError

from ratta._base import limits
from ratta._base.errors import ImageError, RattaError, first_line
from ratta._inputs.images import deep_colour, jpeg_xl, jpegs, rasters, raw
from ratta._inputs.images.colours import to_srgb
from ratta._inputs.images.opening import TooManyPixels, check_pixels, open_image, read_signature
from ratta._inputs.images.orientation import read_orientation, turned, turned_size
from ratta._inputs.images.pixel_budget import ALL_THE_ROOM, room_for
from ratta._inputs.images.rasters import Decoded, Raster, render
from ratta._inputs.images.reducing import WORKING_SIDE, drafted
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

if TYPE_CHECKING:
    from tifffile import TiffPage

    from ratta._inputs.images.tiffs import Tiff

ImageInput = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

THUMBNAIL_SIDE = 160
_THUMBNAIL_QUALITY = 75
_MORE_PAGES = "Only the first page of a TIFF stack was read; --pages reads them all."
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def file_id(path: str) -> str:
    with _open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode(source: ImageInput, rendering: Rendering = AUTOMATIC) -> Image.Image:
    """An RGB image whose short side is under twice `WORKING_SIDE`."""
    return read_image(source, rendering).image


def read_image(
    source: ImageInput,
    rendering: Rendering = AUTOMATIC,
    *,
    page: int | None = None,
    side: int | None = WORKING_SIDE,
) -> Decoded:
    """Pages count from 1. `side` is the least short side that is needed, or None for the full size."""
    with _as_image_errors(), ExitStack() as held:
        if isinstance(source, Image.Image):
            _check_only_page(page)
            held.enter_context(room_for(math.prod(source.size)))
            image, notes = _from_callers_image(source, rendering)
        elif isinstance(source, np.ndarray):
            _check_only_page(page)
            held.enter_context(room_for(math.prod(source.shape[:2])))
            image, notes = render(rasters.from_array(source), rendering)
        else:
            file = held.enter_context(_opened(source))
            held.enter_context(room_for(_pixels_to_decode(file, side)))
            image, notes = _from_file(file, _is_named_raw(source), rendering, page, side)
        return _noting(to_srgb(image, side), notes)


def upright_size(path: str | os.PathLike[str], page: int = 1) -> tuple[int, int]:
    """The width and height of the page at its full size."""
    with _as_image_errors(), _opened(path) as file:
        tiff = _as_tiff(file)
        if not (_is_raw(file, tiff, _is_named_raw(path)) or jpeg_xl.is_jpeg_xl(read_signature(file))):
            if tiff:
                return tiff.upright_size(_page_of(tiff, page))
            _check_only_page(page)
            image = open_image(file)
            return turned_size(image.size, read_orientation(image)[0])
    return read_image(path, page=page, side=None).image.size


def page_count(path: str | os.PathLike[str]) -> int:
    """The full pages of a TIFF stack, and 1 for any other image."""
    with _as_image_errors(), _opened(path) as file:
        tiff = _as_tiff(file)
        if _is_raw(file, tiff, _is_named_raw(path)) or jpeg_xl.is_jpeg_xl(read_signature(file)):
            return 1
        if tiff:
            return sum(1 for _ in tiff.pages())
        open_image(file)
        return 1


def looks_like_image(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            signature = read_signature(file)
            if raw.has_raw_signature(signature) or jpeg_xl.is_jpeg_xl(signature):
                return True
            return bool(_as_tiff(file) or open_image(file))
    except TooManyPixels:
        return True
    except Exception:
        return False


def thumbnail(image: Image.Image, side: int = THUMBNAIL_SIDE) -> bytes:
    small = image.copy()
    small.thumbnail((side, side))
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=_THUMBNAIL_QUALITY)
    return buffer.getvalue()


@contextmanager
def _as_image_errors() -> Iterator[None]:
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


def _opened(source: object) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        return _open_file(os.fspath(source))
    if not isinstance(source, bytes):
        raise ImageError(f"expected a path, bytes, a PIL image or an array, not {type(source).__name__}")
    if not source:
        raise ImageError("the file is empty")
    limits.IMAGE_MB.check(len(source) / limits.MEGA, "the image", ImageError)
    return io.BytesIO(source)


def _open_file(path: str) -> io.BufferedReader:
    try:
        size = os.stat(path).st_size
        if not Path(path).is_file():
            raise ImageError("not a regular file")
        if size == 0:
            raise ImageError("the file is empty")
        limits.IMAGE_MB.check(size / limits.MEGA, "the file", ImageError)
        return open(path, "rb")
    except OSError as error:
        raise ImageError(f"cannot be read ({first_line(error)})") from None


def _pixels_to_decode(file: IO[bytes], side: int | None) -> int:
    """By the header, which does not tell for TIFF, camera RAW and JPEG XL."""
    if not read_signature(file).startswith(_TIFF_SIGNATURES):
        with suppress(Exception):  # The decoder will say what is wrong.
            image = open_image(file)
            # A progressive JPEG is held whole, however small it is read.
            return math.prod((image if image.info.get("progressive") else drafted(image, side)).size)
    return ALL_THE_ROOM


def _as_tiff(file: IO[bytes]) -> "Tiff | None":
    if read_signature(file).startswith(_TIFF_SIGNATURES):
        from ratta._inputs.images.tiffs import Tiff

        with suppress(Exception):  # Pillow may still read it, or else says what is wrong.
            return Tiff(file)
    return None


def _is_named_raw(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in raw.RAW_SUFFIXES


def _is_raw(file: IO[bytes], tiff: "Tiff | None", named_raw: bool) -> bool:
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


def _check_only_page(page: int | None) -> None:
    if page not in (None, 1):
        raise ImageError(f"there is no page {page}")


def _page_of(tiff: "Tiff", number: int) -> "TiffPage":
    if (page := tiff.page(number)) is None:
        raise ImageError(f"there is no page {number}")
    return page


def _noting(decoded: Decoded, earlier: tuple[str, ...]) -> Decoded:
    return Decoded(decoded.image, earlier + decoded.notes)


# Each of these gives an upright image of 8 bits, with its own colours and transparency.


def _from_file(
    file: IO[bytes], named_raw: bool, rendering: Rendering, page: int | None, side: int | None
) -> Decoded:
    tiff = _as_tiff(file)
    if _is_raw(file, tiff, named_raw):
        _check_only_page(page)
        return _rendered(raw.read(file, side), rendering)
    if tiff:
        notes = (_MORE_PAGES,) if page is None and tiff.has_more_pages() else ()
        return _noting(_from_tiff(file, tiff, _page_of(tiff, 1 if page is None else page), rendering), notes)
    _check_only_page(page)
    if jpeg_xl.is_jpeg_xl(read_signature(file)):
        return render(jpeg_xl.read(file), rendering)
    return _from_pillows_file(file, rendering, side)


def _from_tiff(file: IO[bytes], tiff: "Tiff", page: "TiffPage", rendering: Rendering) -> Decoded:
    if tiff.is_for_pillow(page):
        return _from_image(open_image(file, page.index), rendering)
    return _from_raster(*tiff.raster(page), rendering)


def _from_pillows_file(file: IO[bytes], rendering: Rendering, side: int | None) -> Decoded:
    image = open_image(file)
    if deep_colour.loses_low_bytes(image):
        orientation, notes = read_orientation(image)
        return _noting(_from_raster(deep_colour.read(file), orientation, rendering), notes)
    try:
        return _from_image(drafted(image, side), rendering)
    except OSError as error:
        if not (isinstance(image, JpegImagePlugin.JpegImageFile) and "truncated" in str(error)):
            raise
    mended = open_image(jpegs.with_its_end(file))
    return _noting(_from_image(drafted(mended, side), rendering), (jpegs.CUT_SHORT,))


def _from_callers_image(image: Image.Image, rendering: Rendering) -> Decoded:
    """While Pillow has not loaded it, the bits that it would drop are still in its file."""
    file = getattr(image, "fp", None)
    if file and deep_colour.loses_low_bytes(image):
        if tiff := _as_tiff(file):
            return _from_tiff(file, tiff, tiff.frame(image.tell()), rendering)
        if image.tell() == 0:
            return _from_pillows_file(file, rendering, None)
    return _from_image(image, rendering)


def _from_image(image: Image.Image, rendering: Rendering) -> Decoded:
    if 0 in image.size:
        raise ImageError("the image has no pixels")
    check_pixels(image.size)
    image.load()  # First, since Pillow turns a TIFF as it loads it.
    orientation, notes = read_orientation(image)
    shown, more_notes = _rendered(image, rendering)
    return Decoded(turned(shown, orientation), notes + more_notes)


def _from_raster(raster: Raster, orientation: int, rendering: Rendering) -> Decoded:
    image, notes = render(raster, rendering)
    return Decoded(turned(image, orientation), notes)


def _rendered(image: Image.Image, rendering: Rendering) -> Decoded:
    if rasters.is_deep(image) or rendering.bands:
        return render(rasters.from_image(image), rendering)
    return Decoded(image, ())
