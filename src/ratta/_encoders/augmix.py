"""AugMix (Hendrycks et al., 2020), at the mild strength that test-time prompt tuning uses."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

_CHAINS = 3


def _affine(image: Image.Image, *matrix: float) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


# Each takes an image and a signed strength, whose size lies between 0.1 and 1.
_OPERATIONS: tuple[Callable[[Image.Image, float], Image.Image], ...] = (
    lambda image, _: ImageOps.autocontrast(image),
    lambda image, _: ImageOps.equalize(image),
    lambda image, _: ImageOps.posterize(image, 4),
    lambda image, strength: ImageOps.solarize(image, 256 - int(25.6 * abs(strength))),
    lambda image, strength: image.rotate(int(3 * strength), Image.Resampling.BILINEAR),
    lambda image, strength: _affine(image, 1, 0.03 * strength, 0, 0, 1, 0),
    lambda image, strength: _affine(image, 1, 0, 0, 0.03 * strength, 1, 0),
    lambda image, strength: _affine(image, 1, 0, int(7.5 * strength), 0, 1, 0),
    lambda image, strength: _affine(image, 1, 0, 0, 0, 1, int(7.5 * strength)),
)


def augmix(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Blend an image with three short random chains of edits."""
    kept = random.random()
    blend = kept * np.asarray(image, np.float32)
    for weight in random.dirichlet(np.ones(_CHAINS)):
        edited = image
        for choice in random.integers(len(_OPERATIONS), size=random.integers(1, 4)):
            edited = _OPERATIONS[choice](edited, random.choice((-1, 1)) * random.uniform(0.1, 1))
        blend = blend + (1 - kept) * weight * np.asarray(edited, np.float32)
    return Image.fromarray(blend.round().astype(np.uint8))
