"""A tile, box or frame as a PNG file of its own, which holds its id and so is known under any name."""

import io
import os
import struct

from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

SUFFIX = ".png"
_ID_KEY = "ratta:id"
"""Exported folders depend on this name."""


def part_image(image: Image.Image, sample_id: str) -> bytes:
    texts = PngInfo()
    texts.add_text(_ID_KEY, sample_id)
    content = io.BytesIO()
    image.save(content, "PNG", pnginfo=texts)
    return content.getvalue()


def part_id_in(path: str | os.PathLike[str]) -> str | None:
    """None for any other file. Only the header is read."""
    if not os.fspath(path).lower().endswith(SUFFIX) or not os.path.isfile(path):
        return None
    try:
        with PngImageFile(os.fspath(path)) as image:
            return image.info.get(_ID_KEY)
    except (OSError, SyntaxError, ValueError, struct.error):
        return None
