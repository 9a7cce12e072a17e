"""One page for a reviewer: the statement, with the counts, confusions and progress as charts."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from ratta._ledger.history import LabelRecord
from ratta._ledger.state import AUDIT, BULK, FIND, LABEL, TEACH, VERIFY
from ratta._outputs.reports.pages import write_page
from ratta._project.exports.export import Export
from ratta._project.statement import rounded_down
from ratta._project.status import status_of

_MOST_CLASSES = 25
_MOST_CONFUSIONS = 10
_MOST_STEPS = 200
_PURPOSES = {
    TEACH: "To teach",
    VERIFY: "To verify",
    FIND: "To find",
    AUDIT: "To audit",
    BULK: "In bulk, unchecked",
}


class _Band(NamedTuple):
    """The labels of one purpose, in a chart of stacked areas."""

    purpose: str
    title: str
    labels: int
    outline: str
    """The points of an SVG polygon, in a square of side 100."""


def to_report(export: Export) -> None:
    export.check_files(export.output)
    status = status_of(export.snapshot, level=export.level)
    counts = sorted(status.counts.items(), key=lambda item: -item[1].estimate)
    records = _standing_labels(export)
    write_page(
        export.output,
        "project.html",
        facts={
            "Project": export.ledger.file.path.name,
            "Written": f"{datetime.now(UTC):%Y-%m-%d}",
            "Images": f"{status.images:,}",
            "Classes": f"{len(export.snapshot.state.classes):,}",
        },
        notes=status.warnings,
        status=status,
        counts=counts[:_MOST_CLASSES],
        other_counts=counts[_MOST_CLASSES:],
        confusions=status.confusions[:_MOST_CONFUSIONS],
        other_confusions=status.confusions[_MOST_CONFUSIONS:],
        bands=_bands(records),
        days=[record.time[: len("2000-01-01")] for record in (records[0], records[-1])] if records else [],
        down=rounded_down,
    )


def _standing_labels(export: Export) -> list[LabelRecord]:
    """List the record of each present label, the oldest first."""
    snapshot = export.snapshot
    latest = {each.id: each for each in export.ledger.records() if each.action == LABEL and not each.undone}
    labelled = [key for key in latest if snapshot.state.label_of(key) is not None]
    held = snapshot.images.samples(snapshot.images.rows_of(labelled).tolist())
    return sorted((latest[sample.id] for sample in held), key=lambda record: record.change)


def _bands(records: list[LabelRecord]) -> list[_Band]:
    """The chart's steps are the changes that gave labels, so that pauses in the work take no room."""
    if not records:
        return []
    _, steps = np.unique([record.change for record in records], return_inverse=True)
    shown = np.unique(np.linspace(0, steps[-1] + 1, _MOST_STEPS).round().astype(int))
    xs = 100 * shown / shown[-1]
    below = np.zeros(len(shown))
    bands = []
    for purpose, title in _PURPOSES.items():
        own = steps[[record.purpose == purpose for record in records]]
        above = below + 100 * np.searchsorted(own, shown) / len(records)
        if len(own):
            outline = _points([*xs, *xs[::-1]], [*above, *below[::-1]])
            bands.append(_Band(purpose, title, len(own), outline))
        below = above
    return bands


def _points(xs: Iterable[float], heights: Iterable[float]) -> str:
    return " ".join(f"{x:.1f},{100 - height:.1f}" for x, height in zip(xs, heights, strict=True))
