"""Summaries of the bench as rows of text, for the terminal and for pages."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

Summary = Mapping[str, Any]
Rows = list[list[str]]


def comparison_rows(summary: Summary) -> Rows:
    rows = [["method", "top-1 (95%)", f"over {summary['reference']} (95%)", "top-5", "recall", "ECE", "ms"]]
    for name, figures in summary["methods"].items():
        gain = with_interval(figures["difference"], figures["intervals"]["difference"], "+")
        rows.append(
            [
                marked(name, figures),
                with_interval(figures["top1"], figures["intervals"]["top1"]),
                "" if name == summary["reference"] else gain,
                *(f"{figures[key]:.1f}" for key in ("top5", "mean_class_recall", "ece", "ms_per_image")),
            ]
        )
    return rows


def study_rows(summary: Summary) -> Rows:
    rows = [[summary["varied"], "top-1 (95%)", "sd over seeds", "ms"]]
    for name, row in summary["rows"].items():
        deviation = "" if row["seed_deviation"] is None else f"{row['seed_deviation']:.1f}"
        top1 = with_interval(row["top1"], row["interval"])
        rows.append([name, top1, deviation, f"{row['ms_per_image']:.1f}"])
    rows.append(["text, with no retrieval", f"{summary['text']:.1f}", "", ""])
    if any(row["seed_deviation"] is not None for row in summary["rows"].values()):
        return rows
    return [[name, top1, ms] for name, top1, _, ms in rows]


def reproduction_rows(summaries: Mapping[str, Summary]) -> Rows:
    """Give a column for each benchmark, with the published figure in brackets."""
    rows = [["method", *summaries, "mean"]]
    first = next(iter(summaries.values()))
    for name, figures in first["methods"].items():
        by_benchmark = [summary["methods"][name] for summary in summaries.values()]
        ours = [each["top1"] for each in by_benchmark]
        published = [each["published"] for each in by_benchmark]
        mean = _beside(fmean(ours), fmean(published) if all(published) else None)
        rows.append([marked(name, figures), *map(_beside, ours, published), mean])
    return rows


def _beside(ours: float, published: float | None) -> str:
    return f"{ours:.2f} [{published:.2f}]" if published else f"{ours:.2f} [-]"


def footnotes(summary: Summary) -> list[str]:
    copies = summary["in_index"]["copies"]
    near = summary["in_index"]["near_copies"]
    methods = summary.get("methods", {})
    lines = [
        f"Of {summary['images']:,} images, {copies:,} are in the index (left out of their own retrieval), "
        f"and {near:,} have a near copy there (not left out).",
        f"ms is the time an image, without encoding, on {summary['run']['machine']}.",
    ]
    if any(figures["transductive"] for figures in methods.values()):
        lines.append("* This method sees the other test images.")
    said = [f"{name}: {note}" for name, figures in methods.items() for note in figures["notes"]]
    return [*lines, *summary["notes"], *said]


def marked(name: str, figures: Summary) -> str:
    return f"{name}*" if figures["transductive"] else name


def with_interval(value: float, interval: Sequence[float], sign: str = "") -> str:
    return f"{value:{sign}.1f} ({interval[0]:{sign}.1f} to {interval[1]:{sign}.1f})"
