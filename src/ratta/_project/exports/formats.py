"""The formats in which a project's answers are exported, and its questions as a sheet to fill in."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, TextIO

from ratta._base.errors import UsageError
from ratta._inputs.labels.entries import MODEL_LABEL
from ratta._outputs.records import RECORD_WRITERS, SHEET_WRITERS
from ratta._outputs.suffixes import check_folder_name, check_named_for
from ratta._project.answers import MODEL
from ratta._project.exports.export import Export, Exported
from ratta._project.questions import Question


class Format(NamedTuple):
    title: str
    summary: str
    suffix: str
    """It is empty for a folder."""


FORMATS = {
    "csv": Format("CSV", "A row for each image. Correct it, and bring it back as labels.", ".csv"),
    "csv-excel": Format(
        "Excel CSV", "The same, always marked as UTF-8, so that Excel shows accents.", ".csv"
    ),
    "tsv": Format("TSV", "The same rows, with tabs between the cells.", ".tsv"),
    "xlsx": Format("Excel workbook", "The answers, the counts, the audit and the statement.", ".xlsx"),
    "html": Format("Report", "One page with the statement and charts, to send on.", ".html"),
    "jsonl": Format("JSON Lines", "A line for each image, for programs.", ".jsonl"),
    "folders": Format("Class folders", "A copy of each image in the folder of its class.", ""),
    "huggingface": Format("Hugging Face", "An image folder that the datasets library loads.", ""),
    "fiftyone": Format("FiftyOne", "An image classification data set, with confidences.", ""),
    "label-studio": Format("Label Studio", "Tasks with predictions, and their labelling set-up.", ""),
    "timelapse": Format("Timelapse", "A table to import, once the template has ratta's four fields.", ".csv"),
    "camtrap-dp": Format("Camtrap DP", "A camera trap data package, with an observation for each label.", ""),
    "ecotaxa": Format("EcoTaxa", "A zip of the images and their table, to import.", ".zip"),
    "xmp": Format("XMP side-cars", "Keywords for photo managers. No image is changed.", ""),
    "classifier": Format("Classifier", "One file that classifies new images.", ".classifier"),
}
# Each writer is imported when it is used, since some need libraries that are slow to load.
_WRITERS = {
    "csv": "rows:to_csv",
    "csv-excel": "rows:to_excel_csv",
    "tsv": "rows:to_tsv",
    "xlsx": "workbook:to_workbook",
    "html": "report:to_report",
    "jsonl": "rows:to_json_lines",
    "folders": "class_folders:to_folders",
    "huggingface": "data_sets:to_hugging_face",
    "fiftyone": "data_sets:to_fiftyone",
    "label-studio": "label_studio:to_label_studio",
    "timelapse": "field_tools:to_timelapse",
    "camtrap-dp": "camtrap_dp:to_camtrap_dp",
    "ecotaxa": "field_tools:to_ecotaxa",
    "xmp": "side_cars:to_side_cars",
}
_FORMAT_BY_SUFFIX = {
    **{each.suffix: kind for kind, each in FORMATS.items() if each.suffix != ".zip"},
    ".csv": "csv",
    ".htm": "html",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    "": "folders",
}
_SCORED = ("csv", "csv-excel", "tsv", "xlsx", "jsonl")
_QUESTION_COLUMNS = {
    "table": ("image", "label", "score", "purpose", "reason"),
    "jsonl": ("image", "id", "label", "score", "reason", "purpose", "by", MODEL_LABEL),
}
_SHEET_COLUMNS = ("image", "id", "label", MODEL_LABEL, "score", "reason", "purpose")


def format_of(output: Path, kind: str | None = None, scores: bool = False) -> str:
    """Return the format that was asked for, or else the one that the name promises."""
    if kind and kind not in FORMATS:
        raise UsageError(f"there is no format {kind!r}; choose from {', '.join(FORMATS)}")
    kind = kind or _FORMAT_BY_SUFFIX.get("" if output.is_dir() else output.suffix.lower())
    if kind not in FORMATS:
        raise UsageError(f"cannot tell a format from {output}; give --format, one of {', '.join(FORMATS)}")
    if suffix := FORMATS[kind].suffix:
        check_named_for(output, kind, ".htm" if (kind, output.suffix) == ("html", ".htm") else suffix)
    elif not output.is_dir():
        check_folder_name(output, kind)
    if scores and kind not in _SCORED:
        raise UsageError(f"--scores needs one of the formats {', '.join(_SCORED)}, not {kind}")
    return kind


def write(export: Export, kind: str) -> Exported:
    """Write any format but the classifier, which needs the model."""
    resolve_name(f"{__package__}.{_WRITERS[kind]}")(export)
    return export.result(kind)


def write_questions(file: TextIO, kind: str, questions: Sequence[Question]) -> None:
    """A sheet's labels are left empty, so that a row which nobody looked at stores nothing."""
    records = [asdict(question) for question in questions]
    if kind in SHEET_WRITERS:
        blank = (record | {"label": None, MODEL_LABEL: record["label"]} for record in records)
        SHEET_WRITERS[kind](file, _SHEET_COLUMNS, blank)
    else:
        marked = (each | {"by": each["label"] and MODEL, MODEL_LABEL: each["label"]} for each in records)
        bursts = ["burst"] if kind == "jsonl" and any(each.burst for each in questions) else []
        RECORD_WRITERS[kind](file, [*_QUESTION_COLUMNS[kind], *bursts], marked)
