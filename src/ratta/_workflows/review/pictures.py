"""An image of the archive as a browser can show it."""

import io
import os
from pathlib import Path

from PIL import ImageOps

from ratta._base import limits
from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, split_name
from ratta._base.samples import Sample
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.reducing import WORKING_SIDE
from ratta._inputs.images.rendering import Rendering

_JPEG_OPENING = b"\xff\xd8\xff"
_QUALITY = 92


def full_size(sample: Sample, rendering: Rendering, side: int | None = None) -> bytes | None:
    """Return a JPEG, within `side` if that is given, provided that the file is still the indexed image."""
    path, part = split_name(sample.source)
    if not os.path.isfile(path):
        return None
    try:
        if part == WHOLE and os.path.getsize(path) > limits.IMAGE_MB.value * limits.MEGA:
            return None
        content = Path(path).read_bytes() if part == WHOLE else b""
        picture = Picture(content or sample.source, rendering, side or WORKING_SIDE)
        if picture.id != sample.id:
            return None
        if content.startswith(_JPEG_OPENING) and rendering.bands is None and side is None:
            return content
        # Browsers cannot read some formats, and would show deep images dark.
        image = picture.image
    except (OSError, ImageError):
        return None
    if side and max(image.size) > side:
        image = ImageOps.contain(image, (side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_QUALITY, subsampling=0)
    return buffer.getvalue()
