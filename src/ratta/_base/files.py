"""Writing files so that a failure loses nothing, and reading the text files that users bring."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import TextIO

from ratta._base.errors import NO_ROOM, RattaError, UsageError, first_line
from ratta._base.scratch import is_scratch, scratch_in

PROJECT_MARK = b"rtta"
"""SQLite's `application_id` in a project's file."""
_SQLITE_MAGIC = b"SQLite format 3\0"
_MARK_OFFSET = 68
_LOCKED = "another program, such as Excel, may have it open"


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    if "\0" in text:
        raise UsageError(f'{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")')
    return text


def check_outputs(outputs: Iterable[Path | None], *inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse a hopeless or harmful output path before the work, not after it."""
    paths = [path for path in outputs if path is not None]
    for path in paths:
        _check_writable(path)
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("two outputs have the same path")
    if present := [path for path in paths if path.is_file()]:
        for source in filter(os.path.isfile, map(os.path.expanduser, chain(*inputs))):
            if any(path.samefile(source) for path in present):
                raise UsageError(f"{os.fspath(source)} is an input, and will not be overwritten")
    for path in paths:
        _spare_project(path)


def is_project(path: Path) -> bool:
    """Say whether a file is a project, whole or damaged, whatever its name."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            header = file.read(_MARK_OFFSET + len(PROJECT_MARK))
    except OSError:
        return False
    return header.startswith(_SQLITE_MAGIC) and header[_MARK_OFFSET:] == PROJECT_MARK


def _spare_project(path: Path) -> None:
    if is_project(path) or is_project(Path(os.fspath(path).removesuffix("-journal"))):
        raise UsageError(f"{path} holds the labels of a project, and will not be overwritten")


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise UsageError(f"cannot write {path}: {folder} is not a folder that can be written to")
    if path.is_file() and not is_project(path):
        try:
            path.open("ab").close()  # On Windows, only this shows that a program has locked the file.
        except PermissionError:
            raise UsageError(f"cannot write {path}: {_LOCKED}") from None


@contextmanager
def writing_to(name: Path | str) -> Iterator[None]:
    """Make an error name the file that the user knows, where it would name none or a hidden one."""
    try:
        yield
    except OSError as error:
        if is_scratch(Path(str(error.filename))) if error.filename else error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, os.fspath(name)) from error
        raise


@contextmanager
def replacement(path: Path) -> Iterator[Path]:
    """Give a place to write a file, which replaces `path` only if the block ends well.

    Every output is written through this, so none can replace a project.
    """
    with writing_to(path):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            yield path
            return
        _spare_project(path)
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(path.parent) as scratch:
            partial = scratch / "partial"
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, partial)
            _spare_project(path)  # One may have been made there while the work went on.
            _replace(path, partial)


def _replace(path: Path, finished: Path) -> None:
    try:
        finished.replace(path)
    except PermissionError:
        if not path.exists():
            raise
        others = (path.with_stem(f"{path.stem} ({number})") for number in count(2))
        other = finished.rename(next(each for each in others if not os.path.lexists(each)))
        raise RattaError(f"cannot replace {path}: {_LOCKED}. The result is in {other}") from None


@contextmanager
def replace_on_success(path: Path) -> Iterator[TextIO]:
    # A file name that is not UTF-8 is written back as the bytes that it was.
    with (
        replacement(path) as partial,
        partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


def write_bytes(path: Path, content: bytes) -> None:
    with replacement(path) as partial:
        partial.write_bytes(content)
