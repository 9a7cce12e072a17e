"""Turning values of more than 8 bits into 8, by the range that is in use."""

import math

import numpy as np

_BRIGHTEST = 255
# The tops of a fraction, and of 8, 10, 12, 14 and 16 bits.
_USUAL_TOPS = (1, 255, 1023, 4095, 16383, 65535)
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

_SAMPLED_PIXELS = 2**18
_VALUES_AT_ONCE = 2**20


def to_8_bits(
    values: np.ndarray,
    fixed: tuple[float, float] | None = None,
    no_data: float | None = None,
    alpha: np.ndarray | None = None,
) -> np.ndarray:
    """`values` is height x width x bands. The bands share one range, so that colours keep their hue."""
    if values.dtype == np.uint8:
        return values
    if values.dtype == bool:
        return values.astype(np.uint8) * _BRIGHTEST
    black, white = fixed or _black_and_white(_sample(values, no_data, alpha), values.shape[2])
    return _scaled(values, black, white, no_data)


def alpha_to_8_bits(alpha: np.ndarray) -> np.ndarray:
    if alpha.dtype == np.uint8:
        return alpha
    most = _most(alpha)
    return _scaled(alpha, 0, _usual_top(most, alpha.dtype) or most, None)


def could_be_alpha(band: np.ndarray) -> bool:
    """Writers call any fourth band alpha, infrared too. A real one is opaque somewhere, or is even."""
    most = _most(band)
    return band.dtype == np.uint8 or most in _USUAL_TOPS or most == band.min()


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


def _sample(values: np.ndarray, no_data: float | None, alpha: np.ndarray | None) -> np.ndarray:
    """The values that count, of pixels spread evenly over the image, in rising order."""
    step = math.ceil(math.sqrt(values.shape[0] * values.shape[1] / _SAMPLED_PIXELS))
    values = values[::step, ::step]
    counts = _is_data(values, no_data)
    if alpha is not None:
        counts &= alpha[::step, ::step, None] > 0
    return np.sort(values[counts])


def _black_and_white(rising: np.ndarray, bands: int) -> tuple[float, float]:
    if not rising.size:
        return 0, 1
    if widened := _top_of_widened_8_bits(rising):
        return 0, widened
    low, high = _ends(rising, bands)
    top = _usual_top(high, rising.dtype)
    if low == high:
        return (0, top) if top and low >= 0 else (low, low + abs(low))
    white = top if top and high >= _DIM * top else high
    flat = _FLAT_PICTURE if white in _PICTURE_TOPS else _FLAT_MEASUREMENTS
    if top is None or low < -_OVERSHOOT * white or high - low < flat * white:
        return low, high
    return 0, white


def _top_of_widened_8_bits(rising: np.ndarray) -> int | None:
    """An ordinary picture in a wider type, as after dividing by 255, is dim or flat by intent."""
    top = _usual_top(float(rising[-1]), rising.dtype)
    is_faint_signal = top == _BRIGHTEST and rising.dtype.kind in "iu" and rising.itemsize <= 2
    if top not in _PICTURE_TOPS or rising[0] < 0 or is_faint_signal:
        return None
    levels = np.unique(rising).astype(np.float64) * _BRIGHTEST / top
    return top if np.allclose(levels, levels.round(), rtol=_HALF_FLOAT_ERROR, atol=0) else None


def _usual_top(high: float, dtype: np.dtype) -> int | None:
    tops = _USUAL_TOPS if dtype.kind in "fb" else _USUAL_TOPS[1:]
    return next((top for top in tops if high <= (1 + _OVERSHOOT) * top), None)


def _ends(rising: np.ndarray, bands: int) -> tuple[float, float]:
    """The least and the greatest value, but for fills and strays that lie apart from the others."""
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
