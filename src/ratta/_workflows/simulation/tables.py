"""A simulation's summary as text."""

from collections.abc import Sequence

from ratta._base.work import counted
from ratta._research.bench.tables import Rows, Summary

_NO_FIGURE = "-"
_CELL_WIDTH = len("100.0")


def simulation_rows(summary: Summary) -> Rows:
    budgets = zip(summary["budgets"], summary["labels"], strict=True)
    rows = [["learner", "chooser", *(f"{budget} ({labels:,})" for budget, labels in budgets), "sd"]]
    for figures in summary["methods"].values():
        cells = map(_pair, figures["accuracy"], figures["held_apart"])
        spread = _pair(_largest(figures["accuracy_deviation"]), _largest(figures["held_apart_deviation"]))
        rows.append([figures["learner"], figures["chooser"], *cells, spread])
    errors = summary["methods"]["ratta"]["calibration_error"]
    return [*rows, ["ratta's calibration error", "", *map(_number, errors), ""]]


def footnotes(summary: Summary) -> list[str]:
    return [
        "Columns are labels a class (labels in all). Cells are percent right: whole archive / held apart.",
        f"The whole archive has {summary['images']:,} images, and a labelled one counts as right. A second "
        f"replay holds {summary['images_held_apart']:,} apart.",
        f"Figures are means over {counted(summary['seeds'], 'seed')}. sd is the largest standard deviation "
        f"between seeds, or {_NO_FIGURE} for a single run.",
        "Every learner here has the embeddings alone. A project also learns from the model's middle layers.",
        *summary["notes"],
    ]


def goal_rows(summary: Summary) -> Rows:
    goal = summary["goal"]
    reached = ["right, %"] * (goal["accuracy"] is not None) + [f"{name} found, %" for name in goal["recall"]]
    rows = [["method", "looks", "of the archive, %", "sd", *reached, "goal missed"]]
    for name, figures in summary["methods"].items():
        shares = (figures["share"], figures["share_deviation"], *figures["reached"])
        missed = f"{figures['missed']} of {summary['seeds']}"
        rows.append([name, f"{figures['looks']:,.0f}", *map(_number, shares), missed])
    return rows


def goal_footnotes(summary: Summary) -> list[str]:
    return [
        f"Each method looked at some of {counted(summary['images'], 'image')} until it held the goal to be "
        f"met with 95% confidence. Figures are means over {counted(summary['seeds'], 'seed')}.",
        *summary["notes"],
    ]


def _largest(values: Sequence[float] | None) -> float | None:
    return max(values) if values else None


def _pair(whole: float | None, apart: float | None) -> str:
    return f"{_number(whole):>{_CELL_WIDTH}} /{_number(apart):>{_CELL_WIDTH}}"


def _number(value: float | None) -> str:
    return _NO_FIGURE if value is None else f"{value:.1f}"
