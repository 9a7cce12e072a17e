"""How small a large image may be read, which is most of what a photo costs."""

import math

from PIL import Image, JpegImagePlugin

# The smallest random crop spans a quarter of a side, and should still fill the model's input.
WORKING_SIDE = 1024
# Reducing averages blocks of pixels, which is cruder than the model's own filter, so that gets some room.
# This much lets a model of 224 pixels take a photo of 12 megapixels at an eighth of its size.
_SIDES_AN_INPUT = 5 / 3
# Enough for thumbnails, however small the model.
_LEAST_SIDE = 320
# An image with a shorter side has little to save.
_LEAST_REDUCED_SIDE = 900
# Pillow's 64 kB would have a decoding thread ask for the interpreter some sixty times a photo.
_BYTES_A_READ = 2**22


def needed_side(input_side: int, *, crops: bool) -> int:
    """Return the least short side that serves a model, which takes random crops or only the whole image."""
    return max(math.ceil(_SIDES_AN_INPUT * input_side), WORKING_SIDE if crops else _LEAST_SIDE)


def reduction(size: tuple[int, int], side: int | None) -> int:
    """Return the greatest whole factor that leaves a short side of `side`. None is the full size."""
    if not side or min(size) < _LEAST_REDUCED_SIDE:
        return 1
    return max(1, min(size) // side)


def drafted(image: Image.Image, side: int | None) -> Image.Image:
    """Have a JPEG that is not yet loaded decoded at a half, a quarter or an eighth of its size."""
    if side and reduction(image.size, side) > 1:
        image.draft(None, (side, side))
        if isinstance(image, JpegImagePlugin.JpegImageFile):
            image.decodermaxblock = _BYTES_A_READ
    return image
