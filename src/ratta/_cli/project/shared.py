"""The arguments and messages that the commands of `ratta project` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ratta._base.work import log

if TYPE_CHECKING:
    from ratta._project.project import Project

File = Annotated[Path, Argument(metavar="FILE", help="The project.")]
Images = Annotated[list[str], Argument(metavar="IMAGE...", help="Paths or ids.")]
Name = Annotated[str, Argument(metavar="NAME", help="The class.")]
Who = Annotated[str | None, Option(metavar="NAME", help="Who to record.  [default: the login name]")]
Prompt = Annotated[str | None, Option(help="The words that the model reads in place of the name.")]
Descriptions = Annotated[
    list[str] | None, Option("--description", help="What it looks like. May be repeated.")
]
Format = Annotated[Literal["table", "jsonl", "csv", "csv-excel"], Option("--format")]


def log_notes(project: "Project") -> None:
    from ratta._project.status import index_notes

    for note in index_notes(project.ledger.state(), project.images()):
        log.info("%s", note)
