"""The report of `eval`: methods side by side, their calibration, and what the best one confuses."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ratta._inputs.images.decoder import THUMBNAIL_SIDE
from ratta._inputs.images.rendering import Rendering
from ratta._outputs.public_names import below_common_folder, public_model
from ratta._outputs.reports.pages import preview, write_page
from ratta._research.bench import metrics, tables
from ratta._research.bench.ranking import Ranking
from ratta._research.bench.results import Comparison, Outcome

_BINS_DRAWN = 10
_PAIRS_SHOWN = 8
_IMAGES_SHOWN = 6
_TICK_GAPS = 5
_TICK_STEPS = (1, 2, 5, 10)
# In the units of a curve's plot.
_PLOT_SIDE = 100
_LEAST_RADIUS = 1.5
_SHARED_RADIUS = 5

_Picture = tuple[str, bytes | None]


class Axis:
    """Round numbers that span some intervals."""

    def __init__(self, intervals: Iterable[metrics.Interval]) -> None:
        ends = [end for interval in intervals for end in interval]
        low = min(ends)
        high = max(*ends, low + 1)
        self.ticks = [
            float(tick) for tick in MaxNLocator(_TICK_GAPS, steps=_TICK_STEPS).tick_values(low, high)
        ]

    def place(self, value: float) -> str:
        return f"{(value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.1%}"


def write_comparison(path: Path, comparison: Comparison, files: Sequence[str], rendering: Rendering) -> None:
    summary = comparison.summary
    methods = summary["methods"]
    outcomes = {tables.marked(name, methods[name]): each for name, each in comparison.outcomes.items()}
    reference = summary["reference"]
    run = summary["run"]
    ranking = Ranking(outcomes)
    names = below_common_folder([*comparison.images, *summary["unreadable"]])

    def picture(at: int) -> _Picture:
        return names[comparison.images[at]], preview(files[at], THUMBNAIL_SIDE, rendering)

    write_page(
        path,
        "comparison.html",
        facts={
            "Model": public_model(run["model"]),
            "Classes": f"{run['classes']:,}",
            "Indexed images": f"{run['index_images']:,}",
            "Seed": str(run["seed"]),
        },
        notes=summary["notes"],
        images=summary["images"],
        unreadable=[(names[name], cause) for name, cause in summary["unreadable"].items()],
        rows=tables.comparison_rows(summary),
        footnotes=tables.footnotes(summary),
        ranking=ranking,
        any_transductive=any(each.transductive for each in outcomes.values()),
        leader=ranking.leader,
        reference=reference,
        reference_top1=methods[reference]["top1"],
        accuracy_axis=Axis(each.interval for each in ranking.standings),
        gap_axis=Axis(each.gap_interval for each in ranking.standings),
        curves={each.name: _reliability_dots(outcomes[each.name]) for each in ranking.standings},
        confusions=_confusions(outcomes[ranking.leader], comparison.classes, picture),
    )


def _reliability_dots(outcome: Outcome) -> list[dict[str, float]]:
    counts, scores, accuracies = metrics.reliability(outcome.hits, outcome.scores, bins=_BINS_DRAWN)
    radii = _LEAST_RADIUS + _SHARED_RADIUS * np.sqrt(counts / counts.sum())
    dots = np.stack([_PLOT_SIDE * scores, _PLOT_SIDE * (1 - accuracies), radii], axis=1).round(1)
    return [{"x": x, "y": y, "radius": radius} for x, y, radius in dots.tolist()]


def _confusions(
    outcome: Outcome, names: Sequence[str], picture: Callable[[int], _Picture]
) -> Iterator[dict[str, Any]]:
    def pictures(chosen: np.ndarray) -> list[_Picture]:
        return [picture(at) for at in chosen.nonzero()[0][:_IMAGES_SHOWN]]

    truths = outcome.labels
    answers = outcome.top[:, 0]
    mistakes = Counter(zip(truths[~outcome.hits], answers[~outcome.hits], strict=True))
    for (truth, answer), count in mistakes.most_common(_PAIRS_SHOWN):
        yield {
            "truth": names[truth],
            "answer": names[answer],
            "count": count,
            "of": int((truths == truth).sum()),
            "mistaken": pictures((truths == truth) & (answers == answer)),
            "genuine": pictures(truths == answer),
        }
