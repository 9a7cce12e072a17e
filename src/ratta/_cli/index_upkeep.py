"""The commands that look after an index."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

import ratta
from ratta._base.errors import RattaError, UsageError
from ratta._base.limits import MEGA
from ratta._base.text import printable
from ratta._base.work import counted
from ratta._cli import options

_IF_MOVED = "If the files were moved, `ratta index add` with their new folder finds them again."


def remove(
    index: options.IndexArgument,
    targets: Annotated[
        list[str] | None,
        Argument(metavar="[TARGET]...", help="Files, folders, copies of them, or ids. They need not exist."),
    ] = None,
    missing: Annotated[
        bool, Option("--missing", help="Drop images whose file was deleted or edited.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before dropping most of the index.")] = False,
) -> None:
    """Erase images from the index. Your files are not touched."""

    def ask_if_most(doomed: int, held: int) -> None:
        if doomed <= held / 2:
            return
        advice = f"{_IF_MOVED} " if missing else ""
        question = f"{advice}Remove {doomed:,} of the index's {counted(held, 'image')}?"
        if not typer.confirm(question, err=True):
            raise RattaError("nothing was removed")

    if not targets and not missing:
        raise UsageError("name the files, folders or ids to remove, or pass --missing")
    opened = ratta.Index.open(index)
    asks = not yes and _is_at_a_terminal()
    removed = opened.remove(targets or (), missing=missing, approve=ask_if_most if asks else None)
    print(f"Removed {counted(removed, 'image')}. The index holds {len(opened):,}.")


def _is_at_a_terminal() -> bool:
    """Tell whether a question would be both seen and answered."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def compact(index: options.IndexArgument) -> None:
    """Free the space of old versions, and merge small files."""

    result = ratta.Index.open(index).compact()
    print(
        f"The index took {result.bytes_before / MEGA:,.1f} MB, and takes {result.bytes_after / MEGA:,.1f} MB."
    )
    if result.in_use:
        print("A running program still reads an older version. Compact again once it has stopped.")


def verify(index: options.IndexArgument) -> None:
    """Read the whole index, and report what is damaged."""
    result = ratta.Index.open(index).verify()
    for problem in result.problems:
        print(f"Damaged: {printable(problem)}")
    if not result.problems:
        print(f"The index is sound, with {counted(result.images, 'image')}.")
    if result.missing_files:
        gone = counted(result.missing_files, "image has", "images have")
        print(f"{gone} no file any more. They still serve as evidence.")
        print(f"{_IF_MOVED} If they are gone for good, `ratta index remove --missing` drops them.")
    raise typer.Exit(1 if result.problems else 0)


COMMANDS = (remove, verify, compact)
