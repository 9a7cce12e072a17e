"""The commands that set a goal, say what to label next, and say how far a project has come."""

import json
import sys
from typing import Annotated, Literal

from typer import Option

import ratta
from ratta._base.errors import UsageError
from ratta._base.text import printable
from ratta._base.work import counted, log
from ratta._cli import options
from ratta._cli.project.shared import File, Format, log_notes

Recalls = Annotated[
    list[str] | None,
    Option(metavar="CLASS=PERCENT", help="The share of a class that must be found. May be repeated."),
]
Level = Annotated[
    int | None, Option(metavar="N", help="The level of the tree of classes, from 1 at the top.")
]


def goal(
    file: File,
    accuracy: Annotated[
        float | None, Option(metavar="PERCENT", help="The share of all labels that must be right.")
    ] = None,
    recall: Recalls = None,
    level: Level = None,
    price: Annotated[bool, Option("--price", help="Only say how many looks it would take.")] = False,
    clear: Annotated[bool, Option("--clear", help="Have no goal.")] = False,
) -> None:
    """Say when the archive is finished. With no figure, show the goal, or set an accuracy of 95."""
    from ratta._project.exports.status_text import goal_text

    recalls = read_recalls(recall or [])
    has_figures = accuracy is not None or level is not None or bool(recalls)
    if clear and (has_figures or price):
        raise UsageError("--clear takes no other option")
    project = ratta.Project.open(file)
    if clear:
        project.clear_goal()
        print("The project has no goal.")
        return
    progress = None if has_figures else project.status().goal
    progress = progress or (project.forecast if price else project.goal)(
        accuracy=accuracy, recall=recalls, level=level
    )
    print(printable(goal_text(progress)))
    if progress.recall and not progress.met:
        print("A recall is dear to prove for a rare class. `next --find` finds most of one without proof.")
    print("Nothing was changed." if price else printable(project.status().advice))


def next_images(
    file: File,
    count: Annotated[int, Option("-n", min=1, help="How many, at most.")] = 10,
    audit: Annotated[bool, Option("--audit", help="Draw them at random, to measure accuracy.")] = False,
    find: Annotated[str | None, Option(metavar="CLASS", help="List the likeliest of this class.")] = None,
    output_format: Format = "table",
) -> None:
    """List the images to label next: none, once the goal is met. As CSV, it is a sheet to fill in."""
    from ratta._project.exports.formats import write_questions

    project = ratta.Project.open(file)
    log_notes(project)
    questions = project.next(count, audit=audit, find=find)
    if not questions:
        has_goal = not audit and find is None and project.snapshot().audits.goal
        log.info("%s", project.status().advice if has_goal else "No image is left to ask about.")
    write_questions(sys.stdout, output_format, questions)


def release(file: File) -> None:
    """Free the images that an audit has drawn and nobody has answered, so that they can be taught."""
    print(f"Released {counted(ratta.Project.open(file).release(), 'image')}.")


def status(
    file: File,
    as_json: options.Json = False,
    margin: Annotated[float, Option(help="The points within which you want to know the accuracy.")] = 5,
    level: Level = None,
    by: Annotated[Literal["site"] | None, Option(help="Give each site's figures too.")] = None,
) -> None:
    """Show how right the archive is, how far the goal, each class's figures, and what to do next."""
    from ratta._project.exports.status_text import status_text

    found = ratta.Project.open(file).status(margin=margin, level=level, by=by)
    print(json.dumps(found.to_dict(), indent=2) if as_json else status_text(found))


def read_recalls(texts: list[str]) -> dict[str, float]:
    recalls: dict[str, float] = {}
    for text in texts:
        name, _, figure = text.rpartition("=")
        try:
            percent = float(figure.removesuffix("%"))
        except ValueError:
            name = ""
        if not name:
            raise UsageError(f"--recall takes a class and a percentage, such as fish=90, and not {text!r}")
        if recalls.setdefault(name, percent) != percent:
            raise UsageError(f"the goal names the class {name!r} twice")
    return recalls
