"""A project's answers in each format, and its questions as a sheet to fill in."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from ratta._base.errors import UsageError
from ratta._base.files import check_outputs
from ratta._inputs.settings import Settings
from ratta._outputs.records import RECORD_WRITERS, SHEET_WRITERS
from ratta._outputs.suffixes import check_folder_name, check_named_for
from ratta._project.exports.answers import check_files, write_answers
from ratta._project.exports.class_folders import to_folders
from ratta._project.exports.data_sets import to_fiftyone, to_hugging_face
from ratta._project.exports.label_studio import to_label_studio
from ratta._project.exports.side_cars import to_side_cars
from ratta._project.imports.storing import MODEL_LABEL
from ratta._project.project import Project
from ratta._project.questions import Question


class Format(NamedTuple):
    title: str
    summary: str
    suffix: str
    """Empty for a folder."""


FORMATS = {
    "csv": Format("CSV", "A row for each image. Correct it, and bring it back as labels.", ".csv"),
    "csv-excel": Format(
        "Excel CSV", "The same, always marked as UTF-8, so that Excel shows accents.", ".csv"
    ),
    "xlsx": Format("Excel workbook", "The answers, the counts with intervals, and the audit.", ".xlsx"),
    "jsonl": Format("JSON Lines", "A line for each image, for programs.", ".jsonl"),
    "folders": Format("Class folders", "A copy of each image in the folder of its class.", ""),
    "huggingface": Format("Hugging Face", "An image folder that the datasets library loads.", ""),
    "fiftyone": Format("FiftyOne", "An image classification data set, with confidences.", ""),
    "label-studio": Format("Label Studio", "Tasks with predictions, and their labelling set-up.", ""),
    "xmp": Format("XMP side-cars", "Keywords for photo managers. No image is changed.", ""),
    "classifier": Format("Classifier", "One file that classifies new images.", ".classifier"),
}

_QUESTION_COLUMNS = {
    "table": ("image", "label", "score", "reason"),
    "jsonl": ("image", "id", "label", "score", "reason"),
}
_SHEET_COLUMNS = ("image", "id", "label", MODEL_LABEL, "score", "reason")
_FORMAT_BY_SUFFIX = {
    **{each.suffix: kind for kind, each in FORMATS.items() if each.suffix},
    ".csv": "csv",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    "": "folders",
}
_COMPILED_METHODS = ("ratta-plus", "ratta")
"""Those of `ratta compile`."""


def write_questions(file: TextIO, kind: str, questions: Sequence[Question]) -> None:
    """A sheet's labels are left empty, so that a row which nobody looked at stores nothing."""
    records = [asdict(question) for question in questions]
    if kind in SHEET_WRITERS:
        blank = (record | {"label": None, MODEL_LABEL: record["label"]} for record in records)
        SHEET_WRITERS[kind](file, _SHEET_COLUMNS, blank)
    else:
        RECORD_WRITERS[kind](file, _QUESTION_COLUMNS[kind], records)


def export(project: Project, output: Path, kind: str | None = None) -> int:
    """Gives how many images could not be exported."""
    kind = format_of(output, kind)
    index = project.index.path
    if isinstance(index, Path) and output.resolve().is_relative_to(index.resolve()):
        raise UsageError(f"the index {index} is an input, so nothing will be written into it")
    return EXPORTS[kind](project, output)


def format_of(output: Path, kind: str | None = None) -> str:
    kind = kind or _FORMAT_BY_SUFFIX.get("" if output.is_dir() else output.suffix.lower())
    if kind not in EXPORTS:
        raise UsageError(f"cannot tell a format from {output}; give --format, one of {', '.join(EXPORTS)}")
    if suffix := FORMATS[kind].suffix:
        check_named_for(output, kind, suffix)
    elif not output.is_dir():
        check_folder_name(output, kind)
    return kind


def _to_file(project: Project, output: Path, kind: str) -> int:
    check_files(project, output)
    write_answers(output, list(project.snapshot().answers()), kind)
    return 0


def _to_workbook(project: Project, output: Path) -> int:
    # openpyxl is slow to import, and `next` comes through this module.
    from ratta._project.exports.workbook import to_workbook

    return to_workbook(project, output)


def _to_classifier(project: Project, output: Path) -> int:
    """The one export that loads torch."""
    check_files(project, output)

    from ratta._classifier.choices import Choices
    from ratta._classifier.compiled import compile_classifier
    from ratta._project.setup import ProjectSetup

    setup = ProjectSetup(project)
    check_outputs([output], setup.input_files())
    compile_classifier(setup, _COMPILED_METHODS, Settings(), Choices(), output)
    return 0


EXPORTS: dict[str, Callable[[Project, Path], int]] = {
    "csv": partial(_to_file, kind="csv"),
    "csv-excel": partial(_to_file, kind="csv-excel"),
    "xlsx": _to_workbook,
    "jsonl": partial(_to_file, kind="jsonl"),
    "folders": to_folders,
    "huggingface": to_hugging_face,
    "fiftyone": to_fiftyone,
    "label-studio": to_label_studio,
    "xmp": to_side_cars,
    "classifier": _to_classifier,
}
