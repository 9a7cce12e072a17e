"""An Excel workbook of the answers, the counts and the audit."""

from collections.abc import Iterator
from operator import itemgetter

from ratta._base.errors import UsageError
from ratta._inputs.tables.workbooks import ANSWERS_SHEET
from ratta._outputs.spreadsheet import MOST_ROWS, Row, Sheet, write_workbook
from ratta._project.audit import sampled
from ratta._project.exports import rows
from ratta._project.exports.export import Export
from ratta._project.snapshot import Snapshot
from ratta._project.status import Status, status_of


def to_workbook(export: Export) -> None:
    if (images := sum(1 for _ in export.names())) > MOST_ROWS:
        raise UsageError(
            f"a sheet of Excel holds {MOST_ROWS:,} images, and the project has {images:,}; export it as CSV"
        )
    export.check_files(export.output)
    snapshot = export.snapshot
    status = status_of(snapshot)
    columns = rows.columns(export)
    answers = (itemgetter(*columns)(rows.table_row(export, answer)) for answer in export.answers())
    audited = list(_audited(snapshot))
    sheets = [
        Sheet(ANSWERS_SHEET, columns, answers, "0.00"),
        Sheet("Counts", ("class", "images", "low", "high", "low and high are"), _counts(status), "#,##0"),
        Sheet("Audit", ("measure", "value"), _summary(status), "0.0"),
        Sheet("Audited images", ("image", "id", "person", "model", "score", "right"), audited, "0.00"),
    ]
    write_workbook(export.output, sheets)


def _counts(status: Status) -> list[Row]:
    bounds = "a 95% interval" if status.accuracy else "certain bounds: there is no audit"
    return [(name, each.estimate, each.low, each.high, bounds) for name, each in status.counts.items()]


def _summary(status: Status) -> list[Row]:
    title = "Accuracy on the untaught images (%)"
    figures: list[Row] = [(title, "Unknown until there is an audit")]
    if accuracy := status.accuracy:
        figures = [
            (title, accuracy.estimate),
            ("95% interval, low", accuracy.low),
            ("95% interval, high", accuracy.high),
        ]
    return [
        *figures,
        ("Images", status.images),
        ("Taught", status.taught),
        ("Audited", status.audited),
        ("Skipped in the audit", status.skipped),
        *(("Warning", warning) for warning in status.warnings),
        ("Next", status.advice),
    ]


def _audited(snapshot: Snapshot) -> Iterator[Row]:
    """Yield the audited images in the order drawn."""
    names = snapshot.state.output_names
    images = snapshot.images
    outputs, scores = snapshot.predicted
    for row in sampled(snapshot).answered.tolist():
        label = names[snapshot.given[row]]
        answer = names[outputs[row]]
        yield images.sources[row], images.ids[row], label, answer, float(scores[row]), label == answer
