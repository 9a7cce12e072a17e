"""AugMix (Hendrycks et al., 2020), at the mild strength that test-time prompt tuning uses."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

_CHAINS = 3
_LONGEST_CHAIN = 3
_WEAKEST = 0.1
_POSTER_BITS = 4
_LEVELS = 256
# What each edit does at full strength.
_SOLARISED_LEVELS = 25.6
_DEGREES = 3
_SHEAR = 0.03
_SHIFT_PIXELS = 7.5


def _affine(image: Image.Image, *matrix: float) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


# Each takes an image and a signed strength, whose size lies between `_WEAKEST` and 1.
_OPERATIONS: tuple[Callable[[Image.Image, float], Image.Image], ...] = (
    lambda image, _: ImageOps.autocontrast(image),
    lambda image, _: ImageOps.equalize(image),
    lambda image, _: ImageOps.posterize(image, _POSTER_BITS),
    lambda image, strength: ImageOps.solarize(image, _LEVELS - int(_SOLARISED_LEVELS * abs(strength))),
    lambda image, strength: image.rotate(int(_DEGREES * strength), Image.Resampling.BILINEAR),
    lambda image, strength: _affine(image, 1, _SHEAR * strength, 0, 0, 1, 0),
    lambda image, strength: _affine(image, 1, 0, 0, _SHEAR * strength, 1, 0),
    lambda image, strength: _affine(image, 1, 0, int(_SHIFT_PIXELS * strength), 0, 1, 0),
    lambda image, strength: _affine(image, 1, 0, 0, 0, 1, int(_SHIFT_PIXELS * strength)),
)


def augmix(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Blend an image with three short random chains of edits."""
    kept = random.random()
    blend = kept * np.asarray(image, np.float32)
    for weight in random.dirichlet(np.ones(_CHAINS)):
        edited = image
        length = random.integers(1, _LONGEST_CHAIN + 1)
        for choice in random.integers(len(_OPERATIONS), size=length):
            sign = random.choice((-1, 1))
            strength = random.uniform(_WEAKEST, 1)
            edited = _OPERATIONS[choice](edited, sign * strength)
        blend = blend + (1 - kept) * weight * np.asarray(edited, np.float32)
    return Image.fromarray(blend.round().astype(np.uint8))
