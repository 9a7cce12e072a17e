"""The commands that say what to label next, and how far a project has come."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

import ratta
from ratta._base.work import log
from ratta._cli import options
from ratta._cli.project.shared import File, Format, log_notes

if TYPE_CHECKING:
    pass


def next_images(
    file: File,
    count: Annotated[int, Option("-n", min=1, help="How many.")] = 10,
    audit: Annotated[bool, Option("--audit", help="Draw them at random, to measure accuracy.")] = False,
    output_format: Format = "table",
) -> None:
    """List the images to label next. As CSV, it is a sheet to fill in."""
    from ratta._project.exports.formats import write_questions

    project = ratta.Project.open(file)
    log_notes(project)
    questions = project.audit_questions(count) if audit else project.questions(count)
    if not questions:
        log.info("No image is left to ask about.")
    write_questions(sys.stdout, output_format, questions)


def status(
    file: File,
    as_json: options.Json = False,
    margin: Annotated[float, Option(help="The points within which you want to know the accuracy.")] = 5,
) -> None:
    """Show the accuracy, each class's count, the doubtful labels, and what to do next."""
    from ratta._project.exports.status_text import status_text

    found = ratta.Project.open(file).status(margin=margin)
    print(json.dumps(found.to_dict(), indent=2) if as_json else status_text(found))
