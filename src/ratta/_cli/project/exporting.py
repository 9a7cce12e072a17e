"""`ratta project export`, and `ratta project label`, which brings labels back."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import ratta
from ratta._base.work import counted, log
from ratta._cli.project.shared import File, log_notes


def export(
    file: File,
    output: Annotated[Path, Option("-o", "--output", help="The file or folder to write.")],
    output_format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="csv, csv-excel, tsv, xlsx, html, jsonl, folders, huggingface, fiftyone, label-studio, "
            "xmp or classifier.  [default: what the suffix of -o says; folders if it has none]",
        ),
    ] = None,
    scores: Annotated[bool, Option("--scores", help="Add every class's probability to each row.")] = False,
) -> None:
    """Write every image's label, and whether a person or the model gave it."""
    project = ratta.Project.open(file)
    log_notes(project)
    done = project.export(output, output_format, scores=scores)
    labels = f"the labels of {counted(done.images, 'image')}"
    log.info(
        "Wrote %s to %s.",
        {"classifier": "the classifier", "html": "the report"}.get(done.format, labels),
        output,
    )
    raise typer.Exit(1 if done.failed else 0)
