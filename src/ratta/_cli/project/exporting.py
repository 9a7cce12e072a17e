"""`ratta project export`, and `ratta project label`, which brings labels back."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import ratta
from ratta._base.text import printable
from ratta._base.work import counted, log
from ratta._cli.project.progress import Level
from ratta._cli.project.shared import File, Who, log_notes


def export(
    file: File,
    output: Annotated[Path, Option("-o", "--output", help="The file or folder to write.")],
    output_format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="csv, csv-excel, tsv, xlsx, html, jsonl, folders, huggingface, fiftyone, label-studio, "
            "timelapse, camtrap-dp, ecotaxa, xmp or "
            "classifier.  [default: what the suffix of -o says; folders if it has none]",
        ),
    ] = None,
    scores: Annotated[bool, Option("--scores", help="Add every class's probability to each row.")] = False,
    level: Level = None,
) -> None:
    """Write every image's label, and whether a person or the model gave it."""
    project = ratta.Project.open(file)
    log_notes(project)
    done = project.export(output, output_format, scores=scores, level=level)
    labels = f"the labels of {counted(done.images, 'image')}"
    log.info(
        "Wrote %s to %s.",
        {"classifier": "the classifier", "html": "the report"}.get(done.format, labels),
        output,
    )
    raise typer.Exit(1 if done.failed else 0)


def label(
    file: File,
    labels: Annotated[
        Path,
        Argument(
            metavar="LABELS",
            help="A table of image and label, class folders, or an export of ratta, Label Studio, Timelapse, "
            "Camtrap DP, EcoTaxa or CoralNet.",
        ),
    ],
    confirm: Annotated[
        bool, Option("--confirm", help="You have checked the model's answers in it: store them too.")
    ] = False,
    prefer: Annotated[
        Literal["file", "project"] | None,
        Option(help="Which label wins where both have changed since the export."),
    ] = None,
    image_column: Annotated[str | None, Option(metavar="TITLE", help="The column of the images.")] = None,
    label_column: Annotated[str | None, Option(metavar="TITLE", help="The column of the labels.")] = None,
    who: Who = None,
) -> None:
    """Store labels: all of them, or none."""
    change = ratta.Project.open(file, who=who).label(
        labels, confirm=confirm, prefer=prefer, image_column=image_column, label_column=label_column
    )
    print(printable(f"Change {change.id}: {change.summary}.") if change else "Nothing was changed.")
