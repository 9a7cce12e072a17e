"""A heat map, drawn over its image."""

import numpy as np
from PIL import Image

from ratta._core.arrays import Array
from ratta._inputs.images.decoder import thumbnail

_WARM = np.array([255, 40, 0], np.float32)
_HOT = np.array([255, 230, 0], np.float32)
# The image must stay visible under the hottest part.
_MOST_TINT = 0.55


def heat_picture(image: Image.Image, heat: Array, side: int) -> bytes:
    """Return a JPEG of at most `side` pixels each way, tinted from red to yellow as `heat` nears 1."""
    small = image.copy()
    small.thumbnail((side, side))
    spread = Image.fromarray(heat.astype(np.float32)).resize(small.size, Image.Resampling.BICUBIC)
    level = np.asarray(spread).clip(0, 1)[:, :, None]
    colour = _WARM + (_HOT - _WARM) * level**2
    tinted = np.asarray(small) + _MOST_TINT * level * (colour - np.asarray(small))
    return thumbnail(Image.fromarray(tinted.round().astype(np.uint8)), side)
