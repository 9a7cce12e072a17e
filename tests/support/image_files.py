"""One small photo, ways to save it, and ways to tell that it came back."""

import io

import numpy as np
import tifffile
from PIL import Image

_BLOTCHES = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8))
PHOTO = np.asarray(_BLOTCHES.resize((96, 64), Image.Resampling.BICUBIC))
SHARES = PHOTO / 255
GREY = SHARES[:, :, 0]
TWELVE_BITS = (SHARES * 4095).round().astype(np.uint16)


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def banded(values, planar=False, **options):
    layout = "separate" if planar else "contig"
    values = np.moveaxis(values, 2, 0) if planar else values
    return tiff(values, photometric="minisblack", planarconfig=layout, **options)


def gap(image, expected):
    return np.abs(np.asarray(image, float) - np.atleast_3d(expected)).mean()


def looks_like(image, expected):
    """The same picture, with at least half its contrast."""
    seen, expected = np.broadcast_arrays(np.asarray(image, float), np.atleast_3d(expected))
    return np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.95 and seen.std() > expected.std() / 2
