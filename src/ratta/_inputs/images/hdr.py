"""Frames of high dynamic range, as phones record them, brought to sRGB."""

from functools import cache

import numpy as np

PQ = 16
HLG = 18
"""The numbers of these transfer curves in ITU-T H.273."""
# From linear BT.2020 to linear BT.709, which has the primaries of sRGB (ITU-R BT.2407).
_TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f4")
# ITU-R BT.2408 puts the white of paper here.
_PAPER_NITS = 203
_PQ_PEAK_NITS = 10_000
_HLG_PEAK_NITS = 1_000
_HLG_GAMMA = 1.2
# Light above this share of paper white is pressed into what is left, so that highlights keep their detail.
_KNEE = 0.75
_BRIGHTEST = 2
_STEPS = 2**16


def tone_mapped(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Return 8-bit sRGB for a signal of height x width x 3, in 16 bits."""
    light = _light_by_signal(transfer)[signal] @ _TO_709.T
    steps = (light.clip(0, _BRIGHTEST) * ((_STEPS - 1) / _BRIGHTEST)).astype(np.uint16)
    return _srgb_by_light()[steps]


@cache
def _light_by_signal(transfer: int) -> np.ndarray:
    """Return the light of each signal as a share of paper white, by the curves of ITU-R BT.2100."""
    signal = np.linspace(0, 1, _STEPS)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        share = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        nits = _PQ_PEAK_NITS * share
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = _HLG_PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, bright) ** _HLG_GAMMA
    return (nits / _PAPER_NITS).astype(np.float32)


@cache
def _srgb_by_light() -> np.ndarray:
    light = np.linspace(0, _BRIGHTEST, _STEPS)
    light = np.where(light < _KNEE, light, _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE)))
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * encoded).round().astype(np.uint8)
