"""An Excel workbook of the answers, the counts and the audit."""

from collections.abc import Iterator
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._inputs.tables.workbooks import ANSWERS_SHEET
from ratta._outputs.spreadsheet import MOST_ROWS, Row, Sheet, write_workbook
from ratta._project.audit import sampled
from ratta._project.exports.answers import answer_columns, answer_record, check_files
from ratta._project.project import Project
from ratta._project.snapshot import Snapshot
from ratta._project.status import Status, status_of

_MOST_IMAGES = MOST_ROWS


def to_workbook(project: Project, output: Path) -> int:
    if (images := len(project.images())) > _MOST_IMAGES:
        raise UsageError(
            f"a sheet of Excel holds {_MOST_IMAGES:,} images, and the project has {images:,}; "
            "export it as CSV"
        )
    check_files(project, output)
    snapshot = project.snapshot()
    status = status_of(snapshot)
    columns = answer_columns(snapshot.answers())
    answers = [[record[name] for name in columns] for record in map(answer_record, snapshot.answers())]
    audited = list(_audited(snapshot))
    sheets = [
        Sheet(ANSWERS_SHEET, columns, answers, "0.00"),
        Sheet("Counts", ("class", "images", "low", "high", "low and high are"), _counts(status), "#,##0"),
        Sheet("Audit", ("measure", "value"), _summary(status), "0.0"),
        Sheet("Audited images", ("image", "id", "person", "model", "score", "right"), audited, "0.00"),
    ]
    write_workbook(output, sheets)
    return 0


def _counts(status: Status) -> list[Row]:
    bounds = "a 95% interval" if status.accuracy else "certain bounds: there is no audit"
    return [(name, each.estimate, each.low, each.high, bounds) for name, each in status.counts.items()]


def _summary(status: Status) -> list[Row]:
    title = "Accuracy on the untaught images (%)"
    rows: list[Row] = [(title, "Unknown until there is an audit")]
    if accuracy := status.accuracy:
        rows = [
            (title, accuracy.estimate),
            ("95% interval, low", accuracy.low),
            ("95% interval, high", accuracy.high),
        ]
    return [
        *rows,
        ("Images", status.images),
        ("Taught", status.taught),
        ("Audited", status.audited),
        ("Skipped in the audit", status.skipped),
        *(("Warning", warning) for warning in status.warnings),
        ("Next", status.advice),
    ]


def _audited(snapshot: Snapshot) -> Iterator[Row]:
    """In the order drawn."""
    names = snapshot.state.output_names
    images = snapshot.images
    outputs, scores = snapshot.predicted
    for row in sampled(snapshot).answered.tolist():
        label = names[snapshot.given[row]]
        answer = names[outputs[row]]
        yield images.sources[row], images.ids[row], label, answer, float(scores[row]), label == answer
