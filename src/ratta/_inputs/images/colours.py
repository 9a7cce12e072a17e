"""From any 8-bit image to opaque sRGB."""

import io
from contextlib import suppress
from functools import lru_cache

from PIL import Image, ImageCms, ImageStat

from ratta._inputs.images.rasters import Decoded
from ratta._inputs.images.reducing import reduction

_LAID_ON_BLACK = "A white picture on a transparent ground was laid on black."
_OPAQUE = 255
_LEAST_VISIBLE_ALPHA = 32
# Anything brighter is lost on white.
_PALE = 224
# An image that is nearly all ground may have this share of darker pixels, and still be a white picture.
_MOST_DARK = 0.15
_TRANSFORMS_HELD = 8


def to_srgb(image: Image.Image, side: int | None) -> Decoded:
    """Return a new image, reduced by a whole factor to a short side of no less than `side`."""
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if (factor := reduction(image.size, side)) > 1:
        image = image.reduce(factor)
    colour = _by_profile(image, profile)
    is_hidden = False
    if image.mode == "RGBA":
        alpha = image.getchannel("A")
        is_hidden = _is_hidden_by_white(colour, alpha)
        colour = Image.composite(
            colour, Image.new("RGB", image.size, "black" if is_hidden else "white"), alpha
        )
    colour.info = {}
    return Decoded(colour, (_LAID_ON_BLACK,) if is_hidden else ())


def _is_hidden_by_white(colour: Image.Image, alpha: Image.Image) -> bool:
    opacity = ImageStat.Stat(alpha)
    least, most = opacity.extrema[0]
    if least == most:
        return False
    visible = alpha.point(lambda value: _OPAQUE * (value >= _LEAST_VISIBLE_ALPHA))
    brightness = colour.convert("L").histogram(visible)
    clear_share = 1 - opacity.mean[0] / _OPAQUE
    # By the share that is clear, so that a white page with round corners stays on white.
    return sum(brightness[:_PALE]) < _MOST_DARK * clear_share * sum(brightness)


def _by_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        # A damaged profile, or one for another colour space, is ignored, as browsers ignore it.
        with suppress(ImageCms.PyCMSError, OSError, TypeError, ValueError):
            opaque = image.convert("RGB") if image.mode == "RGBA" else image
            return _transform(profile, opaque.mode).apply(opaque)
    return image.convert("RGB")


@lru_cache(_TRANSFORMS_HELD)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    """Build a transform once for all the photos of a phone. LittleCMS lets threads share it."""
    embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    return ImageCms.buildTransform(embedded, ImageCms.createProfile("sRGB"), mode, "RGB")
