"""Reading a JPEG whose end is missing. Pillow's own switch for that would hold for the whole process."""

import io
import re
from typing import IO

import numpy as np
from PIL import JpegImagePlugin

from ratta._base.errors import ImageError
from ratta._inputs.images.opening import open_image

CUT_SHORT = "A JPEG that lacks its end was read as far as it goes."
_END_MARKER = b"\xff\xd9"
_MOST_MISSING_ROWS = 0.1
# What the decoder gives for a block that has no data.
_BLANK = 128
# The header of a progressive scan that ends one component: up to coefficient 63, down to the last bit.
_FINAL_SCAN = rb"\xff\xda\x00\x08\x01%b.[\x01-\x3f]\x3f[\x00\x10]"


def with_its_end(file: IO[bytes]) -> io.BytesIO:
    """Return the file with an end marker, if little else is missing."""
    file.seek(0)
    content = file.read() + _END_MARKER
    image = open_image(io.BytesIO(content))
    assert isinstance(image, JpegImagePlugin.JpegImageFile)
    if image.info.get("progressive"):
        brightness = re.escape(bytes([image.layer[0][0]]))
        is_nearly_whole = bool(re.search(_FINAL_SCAN % brightness, content, re.DOTALL))
    else:
        is_nearly_whole = _missing_rows(image) <= _MOST_MISSING_ROWS
    if not is_nearly_whole:
        raise ImageError("the image is damaged (the file is cut short, and much of it is missing)")
    return io.BytesIO(content)


def _missing_rows(image: JpegImagePlugin.JpegImageFile) -> float:
    """Return the share of the rows that have no data."""
    image.draft("L", (1, 1))
    values = np.atleast_3d(np.asarray(image)).astype(int)
    # CMYK is stored inverted, which moves the blank by one.
    has_data = (np.abs(values - _BLANK) > (image.mode == "CMYK")).any(axis=(1, 2))
    return float(has_data[::-1].argmax() / len(has_data)) if has_data.any() else 1
