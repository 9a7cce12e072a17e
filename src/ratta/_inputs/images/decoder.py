"""The one image decoder: anything a user brings becomes an upright, 8-bit sRGB image."""

import hashlib
import io
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import IO, TYPE_CHECKING, cast

import numpy as np
from PIL import Image, JpegImagePlugin

from ratta._base.errors import ImageError
from ratta._inputs.files import zips
from ratta._inputs.images import deep_colour, jpeg_xl, jpegs, rasters, raw
from ratta._inputs.images.colours import to_srgb
from ratta._inputs.images.containers import (
    TIFF_SIGNATURES,
    as_image_errors,
    as_tiff,
    hides_its_header,
    is_named_raw,
    is_raw,
    open_file,
    open_source,
)
from ratta._inputs.images.opening import TooManyPixels, check_pixels, open_image, read_signature
from ratta._inputs.images.orientation import UPRIGHT, read_orientation, turned, turned_size
from ratta._inputs.images.pixel_budget import ALL_THE_ROOM, room_for
from ratta._inputs.images.rasters import Decoded, Raster, render
from ratta._inputs.images.reducing import WORKING_SIDE, drafted
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._inputs.images.video import Video, is_video

if TYPE_CHECKING:
    from ratta._inputs.images.slides import Slide
    from ratta._inputs.images.tiff_stacks import Plane
    from ratta._inputs.images.tiffs import Tiff

ImageInput = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

THUMBNAIL_SIDE = 160
_THUMBNAIL_QUALITY = 75
_PAGES_SAMPLED = 8
# Shrunk to the model's input, an image this many times as long as wide, and this long, loses its subject.
_LONG_ASPECT = 4
_LONG_SIDE = 1000
_TOO_LONG = (
    "A very long image was shrunk to fit the model, which may lose its subject; --tiles reads it in squares."
)


def file_id(path: str) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256").hexdigest()


def decode(source: ImageInput, rendering: Rendering = AUTOMATIC) -> Image.Image:
    """Return an RGB image whose short side is under twice `WORKING_SIDE`."""
    return read_image(source, rendering).image


def read_image(
    source: ImageInput,
    rendering: Rendering = AUTOMATIC,
    *,
    page: int | None = None,
    side: int | None = WORKING_SIDE,
) -> Decoded:
    """Decode a page, counted from 1. `side` is the least short side needed, or None for the full size."""
    with as_image_errors(), ExitStack() as held:
        if isinstance(source, Image.Image):
            _check_only_page(page)
            held.enter_context(room_for(math.prod(source.size)))
            image, notes = _from_callers_image(source, rendering)
        elif isinstance(source, np.ndarray):
            _check_only_page(page)
            held.enter_context(room_for(math.prod(source.shape[:2])))
            image, notes = render(rasters.from_array(source), rendering)
        else:
            file = held.enter_context(open_source(source))
            held.enter_context(room_for(_pixels_to_decode(file, side)))
            image, notes = _from_file(file, is_named_raw(source), rendering, page, side)
        if side and max(image.size) >= max(_LONG_SIDE, _LONG_ASPECT * min(image.size)):
            notes += (_TOO_LONG,)
        return _noting(to_srgb(image, side), notes)


def upright_size(path: str | os.PathLike[str], page: int = 1) -> tuple[int, int]:
    """Return the width and height of the page at its full size."""
    with as_image_errors(), open_source(path) as file:
        tiff = as_tiff(file)
        if not hides_its_header(file, tiff, path):
            if tiff:
                return tiff.upright_size(tiff.plane(page))
            _check_only_page(page)
            image = open_image(file)
            return turned_size(image.size, read_orientation(image)[0])
    return read_image(path, page=page, side=None).image.size


def stored_orientation(path: str) -> int:
    """Return the EXIF orientation by which the first page is turned. HEIC, RAW and JPEG XL give 1."""
    if is_video(path):
        return Video(path).orientation
    with as_image_errors(), open_source(path) as file:
        tiff = as_tiff(file)
        if hides_its_header(file, tiff, path):
            return UPRIGHT
        return tiff.orientation(tiff.plane(1)) if tiff else read_orientation(open_image(file))[0]


def page_numbers(path: str | os.PathLike[str], rendering: Rendering = AUTOMATIC) -> list[int]:
    """Return the numbers of the full pages of a TIFF stack. Any other image has one page."""
    with as_image_errors(), open_source(path) as file:
        tiff = as_tiff(file)
        if not hides_its_header(file, tiff, path):
            if tiff:
                return tiff.page_numbers(bool(rendering.bands))
            open_image(file)
        return [1]


def open_slide(path: str, page: int, rendering: Rendering) -> "tuple[Slide, Rendering] | None":
    """Return a page that is to be read tile by tile, and the rendering for its rasters."""
    with as_image_errors(), open_source(path) as file:
        tiff = as_tiff(file)
        if tiff is None or hides_its_header(file, tiff, path) or not tiff.is_slide(tiff.plane(page)):
            return None
        # A member of a zip is unpacked once, and not for each tile.
        source = file.getvalue() if isinstance(file, io.BytesIO) else os.path.abspath(path)
        return _slide(source, tiff, page, rendering)


def deep_rasters(source: str | bytes, rendering: Rendering) -> Iterator[tuple[Raster, Rendering]]:
    """Yield a few pages of a file, if it has more than 8 bits, each with the rendering for it."""
    with as_image_errors(), open_source(source) as file:
        tiff = as_tiff(file)
        if is_raw(file, tiff, is_named_raw(source)):
            return
        if tiff:
            numbers = tiff.page_numbers(bool(rendering.bands))
            for number in numbers[:: math.ceil(len(numbers) / _PAGES_SAMPLED)]:
                plane = tiff.plane(number)
                if np.max(plane.page.bitspersample) <= 8 or tiff.is_for_pillow(plane):
                    continue
                if tiff.is_slide(plane):
                    slide, shown = _slide(source, tiff, number, rendering)
                    yield slide.sample, shown
                else:
                    planes, shown = _planes_shown(tiff, number, rendering)
                    yield tiff.raster(*planes)[0], shown
        elif jpeg_xl.is_jpeg_xl(read_signature(file)):
            yield jpeg_xl.read(file), rendering
        elif deep_colour.loses_low_bytes(image := open_image(file)):
            yield deep_colour.read(file), rendering
        elif rasters.is_deep(image):
            yield rasters.from_image(image), rendering


def looks_like_image(path: str) -> bool:
    try:
        with zips.open_bytes(path) as file:
            signature = read_signature(file)
            if raw.has_raw_signature(signature) or jpeg_xl.is_jpeg_xl(signature):
                return True
            return bool(as_tiff(file) or open_image(file))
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


def _pixels_to_decode(file: IO[bytes], side: int | None) -> int:
    """Estimate the pixels by the header, which does not tell for TIFF, camera RAW and JPEG XL."""
    if not read_signature(file).startswith(TIFF_SIGNATURES):
        with suppress(Exception):  # The decoder will say what is wrong.
            image = open_image(file)
            # A progressive JPEG is held whole, however small it is read.
            return math.prod((image if image.info.get("progressive") else drafted(image, side)).size)
    return ALL_THE_ROOM


def _check_only_page(page: int | None) -> None:
    if page not in (None, 1):
        raise ImageError(f"there is no page {page}")


def _planes_shown(tiff: "Tiff", page: int, rendering: Rendering) -> tuple[list["Plane"], Rendering]:
    """Return the planes that make a page. Where the bands are planes, choosing those uses them up."""
    if channels := tiff.channel_planes(page, rendering.bands):
        return channels, replace(rendering, bands=None)
    return [tiff.plane(page)], rendering


def _slide(source: str | bytes, tiff: "Tiff", page: int, rendering: Rendering) -> "tuple[Slide, Rendering]":
    from ratta._inputs.images.slides import Slide

    def reopen() -> IO[bytes]:
        return open(source, "rb") if isinstance(source, str) else io.BytesIO(source)

    planes, rendering = _planes_shown(tiff, page, rendering)
    return Slide(planes, reopen), rendering


def _noting(decoded: Decoded, earlier: tuple[str, ...]) -> Decoded:
    return Decoded(decoded.image, earlier + decoded.notes)


# Each of these gives an upright image of 8 bits, with its own colours and transparency.


def _from_file(
    file: IO[bytes], named_raw: bool, rendering: Rendering, page: int | None, side: int | None
) -> Decoded:
    tiff = as_tiff(file)
    if is_raw(file, tiff, named_raw):
        _check_only_page(page)
        return _rendered(raw.read(file, side), rendering)
    if tiff:
        notes = tiff.notes_on_the_rest(bool(rendering.bands)) if page is None else ()
        planes, rendering = _planes_shown(tiff, 1 if page is None else page, rendering)
        return _noting(_from_tiff(file, tiff, planes, rendering), notes)
    _check_only_page(page)
    if jpeg_xl.is_jpeg_xl(read_signature(file)):
        return render(jpeg_xl.read(file), rendering)
    return _from_pillows_file(file, rendering, side)


def _from_tiff(file: IO[bytes], tiff: "Tiff", planes: list["Plane"], rendering: Rendering) -> Decoded:
    try:
        if len(planes) == 1 and tiff.is_for_pillow(planes[0]):
            return _from_image(open_image(file, planes[0].page.index), rendering)
        return _from_raster(*tiff.raster(*planes), rendering)
    except TooManyPixels as error:
        if tiff.is_slide(planes[0]):
            raise TooManyPixels(f"{error}, or read it with --tiles") from None
        raise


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
    """Read a PIL image. While it is not loaded, the bits that Pillow would drop are still in its file."""
    file = getattr(image, "fp", None)
    if file and deep_colour.loses_low_bytes(image):
        if tiff := as_tiff(file):
            return _from_tiff(file, tiff, [tiff.frame(image.tell())], rendering)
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
