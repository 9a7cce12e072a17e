"""Bands of numbers, and the 8-bit picture that is made of them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from ratta._base.errors import ImageError
from ratta._base.work import counted
from ratta._inputs.images import scaling
from ratta._inputs.images.opening import check_pixels
from ratta._inputs.images.rendering import Rendering

GDAL_NO_DATA = 42113
_RGB = (1, 2, 3)
_MORE_BANDS = "Only the first three bands of an image with more were read; --bands chooses others."
_TWO_BANDS = "Only the first band of an image with two was read; --bands chooses the other."


class Decoded(NamedTuple):
    image: Image.Image
    notes: tuple[str, ...]
    """Whole sentences that do not name the file, so that they can be counted across files."""


@dataclass(frozen=True)
class Raster:
    values: np.ndarray
    """Height x width x bands."""
    alpha: int | None = None
    """The band that holds opacity. Bands count from 1."""
    premultiplied: bool = False
    zero_is_white: bool = False
    no_data: float | None = None
    profile: bytes | None = None


def render(raster: Raster, rendering: Rendering) -> Decoded:
    """Return an image in L, LA, RGB or RGBA. An alpha band that is asked for is shown as any other."""
    bands, notes = _chosen_bands(raster, rendering.bands)
    values, alpha = _shown(raster, bands)
    ends, more_notes = black_and_white(raster, rendering)
    values = scaling.to_8_bits(values, ends, raster.no_data)
    if raster.zero_is_white:
        values = ~values
    image = Image.fromarray(values if len(bands) > 1 else values[:, :, 0])
    if alpha is not None:
        mode = image.mode + ("a" if raster.premultiplied else "A")
        image = Image.merge(mode, (*image.split(), Image.fromarray(alpha))).convert(mode.upper())
    if bands == _RGB[: len(bands)]:
        image.info["icc_profile"] = raster.profile
    return Decoded(image, notes + more_notes)


def black_and_white(
    raster: Raster, rendering: Rendering
) -> tuple[tuple[float, float] | None, tuple[str, ...]]:
    """Return the values that become black and white, and any note. A raster of 8 bits has none."""
    if not scaling.is_deep(raster.values):
        return None, ()
    if rendering.range:
        return rendering.range, ()
    rising, bands = _sample(raster, rendering)
    for kind, black, white in rendering.archive_ranges:
        if kind == _kind(raster):
            return scaling.range_in_archive(rising, bands, black, white)
    return scaling.own_range(rising, bands), ()


def extent_of(raster: Raster, rendering: Rendering) -> scaling.Extent | None:
    if not scaling.is_deep(raster.values):
        return None
    return scaling.extent(_kind(raster), *_sample(raster, rendering))


def _kind(raster: Raster) -> str:
    """Name the kind of image. Those of other types or bands measure other things. Indexes store this."""
    dtype = raster.values.dtype
    return f"{'float' if dtype.kind == 'f' else dtype.name} x {raster.values.shape[2] - bool(raster.alpha)}"


def _sample(raster: Raster, rendering: Rendering) -> tuple[np.ndarray, int]:
    bands, _ = _chosen_bands(raster, rendering.bands)
    values, alpha = _shown(raster, bands)
    return scaling.sample(values, raster.no_data, alpha), len(bands)


def _shown(raster: Raster, bands: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the bands, and the opacity in 8 bits."""
    alpha = None
    if raster.alpha and raster.alpha not in bands:
        alpha = scaling.alpha_to_8_bits(raster.values[:, :, raster.alpha - 1])
    is_leading = bands == _RGB[: len(bands)]
    chosen = slice(len(bands)) if is_leading else [band - 1 for band in bands]  # A slice copies nothing.
    return raster.values[:, :, chosen], alpha


def _chosen_bands(raster: Raster, asked: tuple[int, ...] | None) -> tuple[tuple[int, ...], tuple[str, ...]]:
    count = raster.values.shape[2]
    if asked:
        if max(asked) > count:
            raise ImageError(f"there is no band {max(asked)}: the image has {counted(count, 'band')}")
        return asked, ()
    bands = tuple(band for band in range(1, count + 1) if band != raster.alpha)
    if len(bands) < len(_RGB):
        return bands[:1], (_TWO_BANDS,) if bands[1:] else ()
    return bands[: len(_RGB)], (_MORE_BANDS,) if bands[len(_RGB) :] else ()


def from_channels(values: np.ndarray) -> Raster:
    """Take grey or RGB, either of which may have alpha last, or five bands or more."""
    values = np.atleast_3d(values)
    count = values.shape[2]
    return Raster(values, alpha=count if count in (2, 4) else None)


def from_array(array: np.ndarray) -> Raster:
    # Many channels are bands only if the array is not one with its channels first.
    has_channels = array.ndim == 3 and (
        array.shape[2] in (1, 3, 4) or 4 < array.shape[2] < min(array.shape[:2])
    )
    if array.size == 0 or not (array.ndim == 2 or has_channels):
        raise ImageError(f"an array must be height x width, with 1, 3 or 4 channels last, not {array.shape}")
    if array.dtype.kind not in "biuf":
        raise ImageError(f"an array must hold real numbers, not {array.dtype}")
    check_pixels((array.shape[1], array.shape[0]), array.shape[2] if has_channels else 1)
    if np.ma.is_masked(array) and array.dtype != np.uint8:
        array = np.ma.filled(array.astype(np.float64), np.nan)
    return from_channels(np.asarray(array))


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def from_image(image: Image.Image) -> Raster:
    if is_deep(image):
        return with_metadata(np.asarray(image), image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    raster = from_channels(np.asarray(image.convert(mode + "A" * image.has_transparency_data)))
    return replace(raster, profile=image.info.get("icc_profile"))


def parse_no_data(text: object) -> float | None:
    with suppress(ValueError):
        return float(str(text).replace(",", "."))
    return None


def with_metadata(values: np.ndarray, image: Image.Image) -> Raster:
    """Return deep values, with the clear colour, no-data value and profile that Pillow found for them."""
    values = np.atleast_3d(values)
    if (clear := image.info.get("transparency")) is not None:
        is_opaque = (values != clear).any(axis=2)
        values = np.dstack([values, is_opaque * np.uint16(np.iinfo(np.uint16).max)])
    no_data = parse_no_data(getattr(image, "tag_v2", {}).get(GDAL_NO_DATA))
    return replace(from_channels(values), no_data=no_data, profile=image.info.get("icc_profile"))
