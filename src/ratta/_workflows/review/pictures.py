"""An image of the archive as a browser can show it."""

import io
import os
from collections.abc import Callable

from PIL import Image, ImageOps

from ratta._base import limits
from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, split_name
from ratta._base.samples import Sample
from ratta._inputs.files import zips
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.reducing import WORKING_SIDE
from ratta._inputs.images.rendering import Rendering

_JPEG_OPENING = b"\xff\xd8\xff"
_QUALITY = 92

Identify = Callable[[str], str | None]
"""Gives the id that an index has for a file. An older index's ids are not those of `Picture`."""


def full_size(
    sample: Sample, rendering: Rendering, side: int | None = None, identify: Identify = lambda _: None
) -> bytes | None:
    """Return a JPEG, within `side` if that is given, provided that the file is still the indexed image."""
    path, part = split_name(sample.source)
    try:
        if not os.path.isfile(zips.file_on_disk(path)):
            return None
        picture = Picture(sample.source, rendering, side or WORKING_SIDE)
        if picture.id != sample.id and identify(sample.source) != sample.id:
            return None
        is_as_stored = part == WHOLE and rendering.bands is None and side is None
        # Browsers cannot read some other formats, and would show deep images dark.
        return (is_as_stored and _stored_jpeg(path)) or _as_jpeg(picture.image, side)
    except (OSError, ImageError):
        return None


def _stored_jpeg(path: str) -> bytes | None:
    with zips.open_bytes(path) as file:
        if file.read(len(_JPEG_OPENING)) != _JPEG_OPENING:
            return None
        limits.IMAGE_MB.check(file.seek(0, os.SEEK_END) / limits.MEGA, "the file", ImageError)
        file.seek(0)
        return file.read()


def _as_jpeg(image: Image.Image, side: int | None) -> bytes:
    if side and max(image.size) > side:
        image = ImageOps.contain(image, (side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_QUALITY, subsampling=0)
    return buffer.getvalue()
