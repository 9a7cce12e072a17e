"""`ratta project threshold`."""

import json
from typing import Annotated

from typer import Argument, Option

import ratta
from ratta._base.errors import UsageError
from ratta._base.text import printable
from ratta._cli import options
from ratta._cli.project.shared import File


def threshold(
    file: File,
    more: Annotated[
        list[str] | None, Argument(metavar="[CLASS]...", help="More classes for --positive.")
    ] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="CLASS", help="The classes to catch. With none, show the threshold.")
    ] = None,
    recall: Annotated[float, Option(metavar="PERCENT", help="The share of them that must be caught.")] = 95,
    clear: Annotated[bool, Option("--clear", help="Have no threshold.")] = False,
    as_json: options.Json = False,
) -> None:
    """Choose the score from which new images are flagged, and say what it costs in false alarms."""
    if more and not positive:
        raise UsageError("put --positive before the classes to catch")
    if clear and positive:
        raise UsageError("--clear takes no other option")
    project = ratta.Project.open(file)
    if clear:
        project.clear_threshold()
    point = project.threshold([*positive, *(more or ())], recall) if positive else project.threshold()
    if as_json:
        print(json.dumps(point and point.to_dict()))
    else:
        print(printable(point.statement) if point else "The project has no threshold.")
