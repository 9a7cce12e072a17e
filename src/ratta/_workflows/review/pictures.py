"""An image of the archive as a browser can show it."""

import io
import os
from pathlib import Path

from ratta._base import limits
from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, split_name
from ratta._base.samples import Sample
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.rendering import Rendering

_JPEG_OPENING = b"\xff\xd8\xff"
_QUALITY = 92


def full_size(sample: Sample, rendering: Rendering) -> bytes | None:
    """A JPEG. None unless the file is still the image that was indexed, so nothing else can be read."""
    path, part = split_name(sample.source)
    if not os.path.isfile(path):
        return None
    try:
        return _whole(sample, rendering) if part == WHOLE else _part(sample, rendering)
    except (OSError, ImageError):
        return None


def _whole(sample: Sample, rendering: Rendering) -> bytes | None:
    if os.path.getsize(sample.source) > limits.IMAGE_MB.value * limits.MEGA:
        return None
    content = Path(sample.source).read_bytes()
    picture = Picture(content, rendering)
    if picture.id != sample.id:
        return None
    if content.startswith(_JPEG_OPENING) and rendering.bands is None:
        return content
    # Browsers cannot read some formats, and would show deep images dark.
    return _as_jpeg(picture)


def _part(sample: Sample, rendering: Rendering) -> bytes | None:
    picture = Picture(sample.source, rendering)
    return _as_jpeg(picture) if picture.id == sample.id else None


def _as_jpeg(picture: Picture) -> bytes:
    buffer = io.BytesIO()
    picture.image.save(buffer, "JPEG", quality=_QUALITY, subsampling=0)
    return buffer.getvalue()
