"""`ratta project export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import ratta
from ratta._base.work import counted, log
from ratta._cli.project.shared import File, log_notes


def export(
    file: File,
    output: Annotated[Path, Option("-o", "--output", help="The file or folder to write.")],
    output_format: Annotated[
        Literal[
            "csv",
            "csv-excel",
            "tsv",
            "xlsx",
            "jsonl",
            "folders",
            "huggingface",
            "fiftyone",
            "label-studio",
            "xmp",
            "classifier",
        ]
        | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="csv, csv-excel, tsv, xlsx, jsonl, folders, huggingface, fiftyone, label-studio, xmp or "
            "classifier.  [default: what the suffix of -o says; folders if it has none]",
        ),
    ] = None,
) -> None:
    """Write every image's label, and whether a person or the model gave it."""
    from ratta._project.exports import formats as exports

    project = ratta.Project.open(file)
    log_notes(project)
    kind = exports.format_of(output, output_format)
    failed = exports.export(project, output, kind)
    labels = f"the labels of {counted(len(project.images()) - failed, 'image')}"
    log.info("Wrote %s to %s.", "the classifier" if kind == "classifier" else labels, output)
    raise typer.Exit(1 if failed else 0)
