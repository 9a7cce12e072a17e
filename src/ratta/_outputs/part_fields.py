"""How an output says which part of a file an answer is for."""

from dataclasses import asdict

from ratta._base.parts import Part, part_name
from ratta._base.prediction import Prediction

PART_COLUMNS = ("time", "page", "x", "y", "width", "height")


def part_of(prediction: Prediction) -> Part:
    return Part(prediction.region, prediction.time, prediction.page)


def name_of(prediction: Prediction) -> str:
    return part_name(str(prediction.image), part_of(prediction))


def part_cells(part: Part) -> dict[str, object]:
    """A value for each of `PART_COLUMNS`."""
    region = asdict(part.region) if part.region else {}
    return dict.fromkeys(PART_COLUMNS) | {"time": part.time, "page": part.page} | region


def part_keys(part: Part) -> dict[str, object]:
    """As JSON has them: only those that apply."""
    return {key: value for key, value in asdict(part).items() if value is not None}
