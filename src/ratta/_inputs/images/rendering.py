"""How measurements become a picture: which bands are shown, and which values are black and white."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ratta._base.errors import UsageError

_BAND_COUNTS = (1, 3)


class KindRange(NamedTuple):
    """The values that become black and white in one kind of image, such as "uint16 x 3"."""

    kind: str
    black: float
    white: float


@dataclass(frozen=True)
class Rendering:
    """The choices that hold for a whole archive. Where there is none, each image gets its own."""

    bands: tuple[int, ...] | None = None
    """One for grey, or three for red, green and blue. They count from 1, as GDAL's do."""
    range: tuple[float, float] | None = None
    """The values that become black and white, in an image of more than 8 bits."""
    archive_ranges: tuple[KindRange, ...] = ()
    """What ratta found in the archive, where the user gave no `range`."""

    def over(self, other: "Rendering") -> "Rendering":
        """Return these choices, with `other`'s where they are left open."""
        return Rendering(
            self.bands or other.bands, self.range or other.range, self.archive_ranges or other.archive_ranges
        )

    def flags(self) -> str:
        """Return the choices as a user would type them."""
        bands = f"--bands {','.join(map(str, self.bands))}" if self.bands else ""
        values = f"--range {self.range[0]:.12g},{self.range[1]:.12g}" if self.range else ""
        return f"{bands} {values}".strip()


AUTOMATIC = Rendering()


def read_rendering(bands: str | Sequence[int] | None, values: str | Sequence[float] | None) -> Rendering:
    """Read texts such as "4,3,2" and "0,3000", or their numbers."""
    return Rendering(None if bands is None else _bands(bands), None if values is None else _range(values))


def rendering_from_json(stored: Mapping[str, Any]) -> Rendering:
    """Read what `dataclasses.asdict` gave."""
    ranges = tuple(KindRange(kind, *_range(ends)) for kind, *ends in stored.get("archive_ranges", ()))
    return read_rendering(stored.get("bands"), stored.get("range")).over(Rendering(archive_ranges=ranges))


def _bands(given: str | Sequence[int]) -> tuple[int, ...]:
    numbers = _numbers(given)
    if len(numbers) not in _BAND_COUNTS or not all(each >= 1 and each.is_integer() for each in numbers):
        raise UsageError(f"the bands are one or three whole numbers from 1, such as 4,3,2, not {given!r}")
    return tuple(map(int, numbers))


def _range(given: str | Sequence[float]) -> tuple[float, float]:
    match _numbers(given):
        case [low, high] if low < high and math.isfinite(high - low):
            return low, high
    raise UsageError(f"the range is a low and a higher value, such as 0,3000, not {given!r}")


def _numbers(given: str | Sequence[float]) -> list[float]:
    try:
        return [
            float(each) for each in (given.replace(":", ",").split(",") if isinstance(given, str) else given)
        ]
    except (TypeError, ValueError):
        return []
