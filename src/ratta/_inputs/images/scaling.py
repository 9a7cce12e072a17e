"""Turning values of more than 8 bits into 8, by the range that is in use."""

import math
from typing import NamedTuple

import numpy as np

_BRIGHTEST = 255
# The tops of a fraction, and of 8, 10, 12, 14 and 16 bits.
_USUAL_TOPS = (1, 255, 1023, 4095, 16383, 65535)
_SENSOR_TOPS = (1023, 4095, 16383)
# Pictures, as against measurements, are saved with these.
_PICTURE_TOPS = (1, 255, 65535)
# Resampling overshoots a range by about this share, which must not select the next one.
_OVERSHOOT = 0.02
# Values that reach less than this share of their usual top would be dark under it.
_DIM = 0.5
# Values that span less than this share of the way from zero to white would be flat.
_FLAT_MEASUREMENTS = 1 / 4
_FLAT_PICTURE = 1 / 8
_HALF_FLOAT_ERROR = 1e-3

_USUAL_FILLS = (0, -99, -999, -9999, -99999, -999999, -32767, -32768, 9999, 32767, 65535)
# Past any measurement. The fills of float data lie here.
_HUGE = np.float64(1e19)
# At each end, this share of the pixels may be hot or dead.
_STRAY_SHARE = 0.002
# A stray or a fill lies further from the other values than this share of their span.
_APART = 0.25
# A fill's value is a real one if more than this share of the values lie near it.
_NEAR_SHARE = 0.0002

# With fewer, values may be whole 8-bit levels by chance.
_LEAST_PICTURE_LEVELS = 8
# At each end, this share of an archive's images does not stretch its range.
_ODD_IMAGES = 0.01
_MOST_CLIPPED = 0.25
_OUTSIDE = (
    "An image lies largely outside the range of values that its archive had when it was first indexed, "
    "and was scaled to fit; for one scale, make a new index or give it a --range."
)

# Of a real alpha band, at least this share is opaque or clear, unless it is smooth.
_ALPHA_SHARE = 0.25
_SMOOTH = 0.004

_SAMPLED_PIXELS = 2**18
_VALUES_AT_ONCE = 2**20


class Extent(NamedTuple):
    """The least and the greatest value that count in one image."""

    kind: str
    dtype: np.dtype
    low: float
    high: float


def is_deep(values: np.ndarray) -> bool:
    return values.dtype not in (np.uint8, bool)


def to_8_bits(values: np.ndarray, ends: tuple[float, float] | None, no_data: float | None) -> np.ndarray:
    """Scale height x width x bands. The bands share one range, so that colours keep their hue."""
    if ends:
        return _scaled(values, *ends, no_data)
    if values.dtype == bool:
        return values.astype(np.uint8) * _BRIGHTEST
    # In 8 bits, one band alone at the no-data value is only a bright or a dark one.
    return values if no_data is None else values * (values != no_data).any(axis=2, keepdims=True)


def own_range(rising: np.ndarray, bands: int) -> tuple[float, float]:
    """Return black and white for an image on its own, given its `sample`."""
    if not rising.size:
        return 0, 1
    if widened := _top_of_widened_8_bits(rising):
        return 0, widened
    return _black_and_white(*_ends(rising, bands), rising.dtype)


def extent(kind: str, rising: np.ndarray, bands: int) -> Extent | None:
    """Return what an image adds to its archive's range. A picture or a dead frame adds nothing."""
    if not rising.size or _is_widened_picture(rising):
        return None
    low, high = _ends(rising, bands)
    is_dead = low == high and low in _fills(rising.dtype)
    return None if is_dead else Extent(kind, rising.dtype, low, high)


def shared_range(extents: list[Extent]) -> tuple[float, float]:
    """Return black and white for images of one kind."""
    low = np.quantile([each.low for each in extents], _ODD_IMAGES, method="lower")
    high = np.quantile([each.high for each in extents], 1 - _ODD_IMAGES, method="higher")
    black, white = _black_and_white(float(low), float(high), extents[0].dtype)
    return float(black), float(white)


def range_in_archive(
    rising: np.ndarray, bands: int, black: float, white: float
) -> tuple[tuple[float, float], tuple[str, ...]]:
    """Return black and white for an image of an archive that has this range, and any note."""
    if not rising.size:
        return (black, white), ()
    # A sensor that saturates far below the archive's white has fewer bits than the others.
    is_shallower = rising[-1] in _SENSOR_TOPS and rising[-2:][0] == rising[-1] < _DIM * white
    if is_shallower or _is_widened_picture(rising):
        return own_range(rising, bands), ()
    low, high = _ends(rising, bands)
    real = rising[(rising >= np.float64(low)) & (rising <= np.float64(high))].astype(np.float64)
    is_dead = low == high and low in _fills(rising.dtype)
    if is_dead or np.count_nonzero((real < black) | (real > white)) <= _MOST_CLIPPED * len(real):
        return (black, white), ()
    return (min(black, low), max(white, high)), (_OUTSIDE,)


def alpha_to_8_bits(alpha: np.ndarray) -> np.ndarray:
    if alpha.dtype == np.uint8:
        return alpha
    most = _most(alpha)
    return _scaled(alpha, 0, _usual_top(most, alpha.dtype) or most, None)


def could_be_alpha(band: np.ndarray, is_map: bool) -> bool:
    """Return whether a band looks like opacity. Writers call any fourth band alpha, infrared too."""
    most = _most(band)
    rows = band[:: math.ceil(band.size / _SAMPLED_PIXELS)].astype(np.float64)
    visible = rows[rows > 0]
    if not visible.size or visible.min() == most:
        return True
    if most not in _USUAL_TOPS:
        return False
    if np.mean(visible == most) >= _ALPHA_SHARE:
        return True
    # A thin drawing is mostly clear, and a fade is smooth. Infrared has the texture of the ground.
    roughness = np.abs(np.diff(rows, 2, axis=1)).sum() / rows.size / most
    return not is_map and bool(np.mean(rows == 0) >= _ALPHA_SHARE or roughness < _SMOOTH)


def _most(values: np.ndarray) -> float:
    return float(values.max(initial=0, where=np.isfinite(values)))


def _scaled(values: np.ndarray, black: float, white: float, no_data: float | None) -> np.ndarray:
    result = np.empty(values.shape, np.uint8)
    step = max(1, _VALUES_AT_ONCE // values[0].size)
    for start in range(0, len(values), step):
        rows = values[start : start + step]
        shown = np.where(_is_data(rows, no_data), rows.astype(np.float64), black).clip(black, white)
        result[start : start + step] = ((shown - black) / (white - black) * _BRIGHTEST).round()
    return result


def _is_data(values: np.ndarray, no_data: float | None) -> np.ndarray:
    is_data = np.abs(values) < _HUGE if values.dtype.kind == "f" else np.ones(values.shape, bool)
    if no_data is not None:
        with np.errstate(over="ignore"):  # The tag may hold a number that the type cannot.
            is_data &= values != no_data
    return is_data


def sample(values: np.ndarray, no_data: float | None, alpha: np.ndarray | None) -> np.ndarray:
    """Return the values that count, of pixels spread evenly over the image, in rising order."""
    step = math.ceil(math.sqrt(values.shape[0] * values.shape[1] / _SAMPLED_PIXELS))
    values = values[::step, ::step]
    counts = _is_data(values, no_data)
    if alpha is not None:
        counts &= alpha[::step, ::step, None] > 0
    return np.sort(values[counts])


def _black_and_white(low: float, high: float, dtype: np.dtype) -> tuple[float, float]:
    top = _usual_top(high, dtype)
    if low == high:
        return (0, top) if top and low >= 0 else (low, low + abs(low))
    white = top if top and high >= _DIM * top else high
    flat = _FLAT_PICTURE if white in _PICTURE_TOPS else _FLAT_MEASUREMENTS
    if top is None or low < -_OVERSHOOT * white or high - low < flat * white:
        return low, high
    return 0, white


def _top_of_widened_8_bits(rising: np.ndarray) -> int | None:
    """Return the top of an ordinary picture in a wider type, which is dim or flat by intent."""
    top = _usual_top(float(rising[-1]), rising.dtype)
    is_faint_signal = top == _BRIGHTEST and rising.dtype.kind in "iu" and rising.itemsize <= 2
    if top not in _PICTURE_TOPS or rising[0] < 0 or is_faint_signal:
        return None
    levels = np.unique(rising).astype(np.float64) * _BRIGHTEST / top
    error = _HALF_FLOAT_ERROR if rising.dtype.kind == "f" else 0
    return top if np.allclose(levels, levels.round(), rtol=error, atol=0) else None


def _is_widened_picture(rising: np.ndarray) -> bool:
    """Return whether the values prove it. Whole numbers up to 255 could as well be degrees."""
    top = _top_of_widened_8_bits(rising)
    return top not in (None, _BRIGHTEST) and len(np.unique(rising)) >= _LEAST_PICTURE_LEVELS


def _usual_top(high: float, dtype: np.dtype) -> int | None:
    tops = _USUAL_TOPS if dtype.kind in "fb" else _USUAL_TOPS[1:]
    return next((top for top in tops if high <= (1 + _OVERSHOOT) * top), None)


def _ends(rising: np.ndarray, bands: int) -> tuple[float, float]:
    """Return the least and the greatest value, but for fills and strays that lie apart from the others."""
    is_fill = np.isin(rising, _fills(rising.dtype))
    others = rising[~is_fill].astype(np.float64)
    strays = bands * math.ceil(_STRAY_SHARE * len(others) / bands)
    core = others[strays : len(others) - strays]
    if not core.size or core[0] == core[-1]:  # A drawing or a mask, whose rare values are its subject.
        return float(rising[0]), float(rising[-1])
    reach = _APART * (core[-1] - core[0])
    kept = others[(others >= core[0] - reach) & (others <= core[-1] + reach)]
    # Where other values come near it, a fill's value is a blown highlight or a deep shadow.
    real = [
        fill
        for fill in np.unique(rising[is_fill]).tolist()
        if np.count_nonzero(np.abs(others - fill) <= reach) > _NEAR_SHARE * len(others)
    ]
    ends = [kept[0], kept[-1], *real]
    return float(min(ends)), float(max(ends))


def _fills(dtype: np.dtype) -> list[float]:
    extremes = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else ()
    return [float(each) for each in (*_USUAL_FILLS, *extremes)]
