"""The bench's charts, as the bytes of an image file."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ratta._base.text import printable

FORMATS = ("png", "svg", "pdf")
_INK = "#0b6e63"
_GUIDE_LINE: dict[str, Any] = {"color": "grey", "linestyle": "--", "linewidth": 1}
_GRID_OPACITY = 0.25
_BAND_OPACITY = 0.15
_RIVAL_COLOURS = ("#e69f00", "#56b4e9", "#cc79a7", "#0072b2", "#d55e00")
_CHOOSER_LINES = {"ratta": "-", "random": "--", "margin": ":"}
_DPI = 130
# In inches.
_WIDTH = 6.4
_TWO_PANELS_WIDTH = 10
_STUDY_HEIGHT = 4
_FRAME_HEIGHT = 1.3
_ROW_HEIGHT = 0.32
# In points, or square points.
_SMALL_TEXT = 9
_CAP_SIZE = 3
_OUR_LINE: dict[str, Any] = {"linewidth": 2.6, "markersize": 5, "zorder": 3}
_RIVAL_LINE: dict[str, Any] = {"linewidth": 1.2, "markersize": 2.5}
# In the units of the axis, so that no mark touches the frame.
_ROW_MARGIN = 0.6


def _bars(values: Mapping[str, tuple[float, list[float]]], line: tuple[str, float], kind: str) -> bytes:
    """Draw each top-1 as a dot with its interval, beside a line to compare with."""
    figure, axes = _new(_FRAME_HEIGHT + _ROW_HEIGHT * len(values))
    centres, errors = _spread(values)
    axes.errorbar(centres, range(len(values)), xerr=errors, fmt="o", color=_INK, capsize=_CAP_SIZE)
    axes.set_yticks(range(len(values)), map(printable, values), parse_math=False)
    axes.set(xlabel="Top-1 (%), with 95% interval", ylim=(len(values) - 1 + _ROW_MARGIN, -_ROW_MARGIN))
    line_name, line_place = line
    axes.axvline(line_place, **_GUIDE_LINE)
    axes.set_title(
        f"The dashed line is {printable(line_name)}", fontsize=_SMALL_TEXT, loc="right", parse_math=False
    )
    return _saved(figure, kind)


def study_chart(summary: Mapping[str, Any], kind: str) -> bytes:
    values = {name: (row["top1"], row["interval"]) for name, row in summary["rows"].items()}
    if summary["varied"] == "variant":
        return _bars(values, ("text, with no retrieval", summary["text"]), kind)
    figure, axes = _new(_STUDY_HEIGHT)
    places = [float(name.rstrip("%")) for name in values]
    centres, errors = _spread(values)
    axes.errorbar(places, centres, errors, fmt="o-", color=_INK, capsize=_CAP_SIZE, label="With 95% interval")
    by_seed = np.array([row["by_seed"] for row in summary["rows"].values()])
    if by_seed.shape[1] > 1:
        axes.fill_between(
            places, by_seed.min(1), by_seed.max(1), color=_INK, alpha=_BAND_OPACITY, label="Range of seeds"
        )
    axes.axhline(summary["text"], label="text, with no retrieval", **_GUIDE_LINE)
    axes.set_xticks(places, list(values))
    axes.set(xlabel=summary["varied"], ylabel="Top-1 (%)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=_SMALL_TEXT)
    return _saved(figure, kind)


def learning_curves(summary: Mapping[str, Any], kind: str) -> bytes:
    """Accuracy against labels. A colour is a learner, and a kind of line a chooser."""
    figure = Figure((_TWO_PANELS_WIDTH, _STUDY_HEIGHT), dpi=_DPI, layout="constrained")
    methods = summary["methods"]
    learners = dict.fromkeys(each["learner"] for each in methods.values())
    choosers = dict.fromkeys(each["chooser"] for each in methods.values())
    colours = dict(zip(learners, (_INK, *_RIVAL_COLOURS), strict=False))
    apart = summary["images_held_apart"]
    panels = {
        "accuracy": (f"The whole archive of {summary['images']:,}", summary["images"]),
        "held_apart": (f"{apart:,} held apart", summary["images"] - apart),
    }
    for axes, (key, (title, askable)) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        labels = np.minimum(summary["labels"], askable)
        for name, each in methods.items():
            weight = _OUR_LINE if name == "ratta" else _RIVAL_LINE
            line = _CHOOSER_LINES[each["chooser"]]
            axes.plot(labels, each[key], line, marker="o", color=colours[each["learner"]], **weight)
        axes.set(title=title, xlabel=f"Labels, for {summary['classes']:,} classes")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        _plain(axes)
    figure.axes[0].set_ylabel("Accuracy (%)")
    by_learner = [Line2D([], [], color=colour, label=name) for name, colour in colours.items()]
    by_chooser = [Line2D([], [], color="grey", ls=_CHOOSER_LINES[name], label=name) for name in choosers]
    style: dict[str, Any] = {"frameon": False, "fontsize": _SMALL_TEXT, "alignment": "left"}
    figure.legend(handles=by_learner, title="Learner", loc="outside right upper", **style)
    figure.legend(handles=by_chooser, title="Labels chosen by", loc="outside right lower", **style)
    return _saved(figure, kind)


def _spread(values: Mapping[str, tuple[float, list[float]]]) -> tuple[np.ndarray, np.ndarray]:
    centres = np.array([centre for centre, _ in values.values()])
    intervals = np.array([interval for _, interval in values.values()])
    return centres, np.abs(intervals.T - centres)


def _new(height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height), dpi=_DPI, layout="constrained")
    axes = figure.subplots()
    _plain(axes)
    return figure, axes


def _plain(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=_GRID_OPACITY)


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind)
    return buffer.getvalue()
