"""`ratta project`."""

import sys
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import ratta
from ratta._base.errors import UsageError
from ratta._base.text import printable
from ratta._base.work import counted
from ratta._cli import calls, options
from ratta._cli.project import exporting, progress, threshold
from ratta._cli.project.shared import Descriptions, File, Format, Images, Name, Prompt, Who, log_notes
from ratta._cli.terminal import new_app
from ratta._encoders.runtime import Runtime
from ratta._inputs.settings import DEFAULT_TEMPLATE

if TYPE_CHECKING:
    from ratta._ledger.changes import Change

app = new_app("Teach a classifier with a few labels, and measure how right it is.")
class_app = new_app("Change a project's classes, keeping the labels.")
app.add_typer(class_app, name="class")


@app.command()
def new(
    context: typer.Context,
    file: File,
    classes: options.Classes,
    index: Annotated[str, Option("--index", metavar="INDEX", help="The index of the images to sort.")],
    several: Annotated[bool, Option("--several", help="An image may have several classes.")] = False,
    templates: options.Templates = None,
    who: Who = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Make a project: one file for the classes and every label."""
    from ratta._index.index import Index
    from ratta._inputs.classes.reader import read_classes
    from ratta._project.project import Project

    listed = read_classes(classes)
    opened = Index(index, calls.runtime(context), model)
    Project.create(file, listed, opened, template=templates or DEFAULT_TEMPLATE, several=several, who=who)
    contents = f"{counted(len(listed), 'class', 'classes')} and {counted(opened.store.count(), 'image')}"
    print(printable(f"Made {file}, for {contents}."))


app.command()(progress.goal)
app.command("next")(progress.next_images)
app.command()(exporting.label)
app.command()(progress.release)
app.command()(progress.status)
app.command()(threshold.threshold)
app.command()(exporting.export)


@app.command()
def skip(file: File, images: Images, who: Who = None) -> None:
    """Do not ask about these images again."""
    _report(ratta.Project.open(file, who=who).skip(images))


@app.command()
def clear(file: File, images: Images, who: Who = None) -> None:
    """Take away the labels or skips of these images."""
    _report(ratta.Project.open(file, who=who).clear(images))


@app.command()
def undo(
    file: File,
    change: Annotated[int | None, Option(help="Its number in the history.  [default: the latest]")] = None,
    who: Who = None,
) -> None:
    """Take back a change to the labels or the classes, or an undo."""
    _report(ratta.Project.open(file, who=who).undo(change))


@app.command()
def redo(file: File, who: Who = None) -> None:
    """Bring back the change that was undone last."""
    _report(ratta.Project.open(file, who=who).redo())


@app.command()
def history(
    file: File,
    labels: Annotated[bool, Option("--labels", help="A row for each label, not for each change.")] = False,
    output_format: Format = "table",
) -> None:
    """List what was changed, by whom and when."""
    from ratta._ledger.changes import Change
    from ratta._ledger.history import LabelRecord
    from ratta._outputs.records import RECORD_WRITERS

    project = ratta.Project.open(file)
    columns = [field.name for field in fields(LabelRecord if labels else Change)]
    records = map(asdict, project.history()) if labels else map(asdict, project.changes())
    RECORD_WRITERS[output_format](sys.stdout, columns, records)


@app.command()
def relink(file: File, index: options.IndexArgument, model: options.Model = None) -> None:
    """Point a project at an index that was moved, or rebuilt elsewhere."""
    from ratta._index.index import Index

    project = ratta.Project.open(file)
    project.relink(Index(index, Runtime(), model))
    log_notes(project)
    print(printable(f"{file} now uses {index}, with {counted(len(project.images()), 'image')}."))


@app.command()
def several(file: File, who: Who = None) -> None:
    """Let an image have several classes from now on. The labels are kept."""
    _report(ratta.Project.open(file, who=who).allow_several())


@class_app.command("list")
def list_classes(file: File, output_format: Format = "table") -> None:
    """List the classes, with their prompts and descriptions."""
    from ratta._outputs.records import RECORD_WRITERS

    state = ratta.Project.open(file).ledger.state()
    records: list[dict[str, Any]] = [
        each._asdict() | {"parent": each.parent and state.name_of(each.parent)} for each in state.nodes
    ]
    columns = ["name", "prompt", "descriptions"] + ["parent"] * (state.nodes != state.classes)
    if output_format != "jsonl":
        records = [record | {"descriptions": " | ".join(record["descriptions"])} for record in records]
    RECORD_WRITERS[output_format](sys.stdout, columns, records)


@class_app.command()
def add(
    file: File,
    name: Name,
    prompt: Prompt = None,
    descriptions: Descriptions = None,
    who: Who = None,
    model: options.Model = None,
) -> None:
    """Add a class."""
    project = ratta.Project.open(file, who=who, model=model)
    _report(project.add_class(name, prompt=prompt, descriptions=descriptions or ()))


@class_app.command()
def rename(
    file: File,
    name: Name,
    new_name: Annotated[str, Argument(metavar="NEW", help="Its new name.")],
    prompt: Prompt = None,
    who: Who = None,
    model: options.Model = None,
) -> None:
    """Rename a class. Its answers stay the same, unless it is given a new prompt."""
    _report(ratta.Project.open(file, who=who, model=model).rename_class(name, new_name, prompt=prompt))


@class_app.command()
def describe(
    file: File,
    name: Name,
    descriptions: Descriptions = None,
    prompt: Prompt = None,
    who: Who = None,
    model: options.Model = None,
) -> None:
    """Replace a class's descriptions, its prompt, or both."""
    if not descriptions and not prompt:
        raise UsageError("give --description or --prompt")
    project = ratta.Project.open(file, who=who, model=model)
    _report(project.describe_class(name, descriptions or None, prompt=prompt))


@class_app.command()
def merge(
    file: File,
    names: Annotated[list[str], Argument(metavar="NAME...", help="The classes that go.")],
    into: Annotated[str, Option(metavar="NAME", help="The class that takes their labels and texts.")],
    who: Who = None,
    model: options.Model = None,
) -> None:
    """Make one class of several."""
    _report(ratta.Project.open(file, who=who, model=model).merge_classes(names, into=into))


@class_app.command()
def move(
    file: File,
    names: Annotated[list[str], Argument(metavar="NAME...", help="The classes or groups that move.")],
    into: Annotated[
        str | None, Option(metavar="GROUP", help="It is made if it is new.  [default: the top of the tree]")
    ] = None,
    who: Who = None,
    model: options.Model = None,
) -> None:
    """Put classes in a group. They keep their labels."""
    _report(ratta.Project.open(file, who=who, model=model).move_classes(names, into=into))


@class_app.command()
def remove(file: File, name: Name, who: Who = None, model: options.Model = None) -> None:
    """Remove a class. Its labels stay in the history, and undo restores them."""
    _report(ratta.Project.open(file, who=who, model=model).remove_class(name))


def _report(change: "Change | None") -> None:
    print(printable(f"Change {change.id}: {change.summary}.") if change else "Nothing was changed.")
