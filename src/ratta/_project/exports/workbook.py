"""An Excel workbook of the answers, the counts, the audit and the statement."""

from collections.abc import Iterator
from dataclasses import astuple
from functools import cache
from operator import itemgetter

from ratta._base.errors import UsageError
from ratta._inputs.tables.workbooks import ANSWERS_SHEET
from ratta._outputs.spreadsheet import MOST_ROWS, Row, Sheet, write_workbook
from ratta._project.estimates import Estimate
from ratta._project.exports import rows
from ratta._project.exports.export import Export
from ratta._project.status import Status, status_of

_COUNT_COLUMNS = ("class", "images", "low", "high", "low and high are")
_CLASS_COLUMNS = (
    "class",
    *(f"{name}{end}" for name in ("precision", "recall") for end in (" (%)", " low", " high")),
)


def to_workbook(export: Export) -> None:
    if (images := sum(1 for _ in export.names())) > MOST_ROWS:
        raise UsageError(
            f"a sheet of Excel holds {MOST_ROWS:,} images, and the project has {images:,}; export it as CSV"
        )
    export.check_files(export.output)
    status = status_of(export.snapshot, level=export.level, by="site")
    columns = rows.columns(export)
    answers = (itemgetter(*columns)(rows.table_row(export, answer)) for answer in export.answers())
    classes = [(name, *_cells(each.precision), *_cells(each.recall)) for name, each in status.classes.items()]
    sheets = [
        Sheet(ANSWERS_SHEET, columns, answers, "0.00"),
        Sheet("Counts", _COUNT_COLUMNS, _counts(status), "#,##0"),
        Sheet("Audit", ("measure", "value"), _summary(status), "0.0"),
        Sheet(
            "Audited images", ("image", "id", "person", "model", "score", "right"), _audited(export), "0.00"
        ),
        Sheet("Precision and recall", _CLASS_COLUMNS, classes, "0.0"),
        _by_site(status),
        Sheet("Statement", ("For a methods section",), [(status.statement,)], "General", wraps=True),
    ]
    write_workbook(export.output, sheets)


def _cells(figure: Estimate | None) -> Row:
    return astuple(figure) if figure else (None, None, None)


def _counts(status: Status) -> list[Row]:
    bounds = "a 95% interval" if status.accuracy else "certain bounds: there is no audit"
    return [(name, *_cells(each), bounds) for name, each in status.counts.items()]


def _by_site(status: Status) -> Sheet:
    """The counts are those of the sheet "Counts": corrected by the audit, where there is one."""
    sites = status.sites or {}
    names = [name for name, count in status.counts.items() if count.estimate]
    lines = [
        (
            site,
            *(each.counts[name].estimate for name in names),
            each.images,
            each.labelled,
            *_cells(each.overall if status.accuracy else None),
        )
        for site, each in sites.items()
    ]
    header = ("site", *names, "all images", "labelled by people", "right (%)", "right, low", "right, high")
    return Sheet("By site", header, lines, "#,##0")


def _summary(status: Status) -> Iterator[Row]:
    title = "Accuracy on the untaught images (%)"
    if status.accuracy:
        yield from zip(
            (title, "95% interval, low", "95% interval, high"), _cells(status.accuracy), strict=True
        )
        titles = ("Right, of all the labels here (%)", "At least", "At most")
        yield from zip(titles, _cells(status.overall), strict=True)
    else:
        yield title, "Unknown until there is an audit"
    if goal := status.goal:
        yield from [("Goal: accuracy (%)", goal.accuracy)] if goal.accuracy else []
        yield from ((f"Goal: recall of {name} (%)", share) for name, share in goal.recall.items())
        yield "Goal met", goal.met
    yield "Images", status.images
    yield "Taught", status.taught
    yield "Of those, labelled in bulk and unchecked", status.unchecked
    yield "Audited", status.audited
    yield "Skipped in the audit", status.skipped
    yield from (("Warning", warning) for warning in status.warnings)
    yield "Next", status.advice


def _audited(export: Export) -> Iterator[Row]:
    """Yield the audited images in the order drawn, each with the answer that was audited."""
    snapshot = export.snapshot
    name_of = cache(lambda code: snapshot.state.name_of(snapshot.label_of(code)))
    audited = list(snapshot.audited_answers())
    samples = snapshot.images.samples(row for row, _, _ in audited)
    outputs, scores = snapshot.predicted
    for sample, (row, label, answer) in zip(samples, audited, strict=True):
        score = float(scores[row]) if outputs[row] == answer else None  # The model may have moved on.
        yield (
            export.relative(sample.source),
            sample.id,
            name_of(label),
            name_of(answer),
            score,
            label == answer,
        )
