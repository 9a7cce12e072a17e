"""Reading a table of labels from a file, which may lie inside a zip."""

import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from ratta._base.errors import ImageError, UsageError, first_line
from ratta._base.limits import LABEL_FILE_MB, MEGA
from ratta._inputs.files.zips import members, open_bytes
from ratta._inputs.tables.csv_files import Table, read_table

AnyPath = Path | zipfile.Path
_UNREADABLE = (OSError, ImageError)


def table_text(path: AnyPath) -> str:
    try:
        LABEL_FILE_MB.check(size_of(path) / MEGA, str(path))
        # A file name that is not UTF-8 was written as the bytes that it is.
        text = _content(path).decode("utf-8-sig", "surrogateescape")
    except _UNREADABLE as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    if "\0" in text:
        raise not_utf8(path)
    return text


def _content(path: AnyPath) -> bytes:
    if isinstance(path, Path):
        return path.read_bytes()
    with open_bytes(f"{path.root.filename}#{path.at}") as member:  # It unpacks no more than the stated size.
        return member.read()


def folder_of(path: AnyPath) -> AnyPath:
    return cast(AnyPath, path.parent)


def size_of(path: AnyPath) -> int:
    return path.stat().st_size if isinstance(path, Path) else path.root.getinfo(path.at).file_size


def parse_csv(text: str, path: AnyPath, titles: Collection[str]) -> Table:
    return read_table(re.sub(r"\r\n?", "\n", text), str(path), titles)


def read_csv(path: AnyPath, titles: Collection[str]) -> Table:
    """Read a table whose header has one of `titles`."""
    table = parse_csv(table_text(path), path, titles)
    table.check_widths(str(path))
    return table


@contextmanager
def files_in_zip(path: Path) -> Iterator[list[zipfile.Path]]:
    """Yield the members that may be tables."""
    try:
        names = members(str(path))  # It refuses a zip that is past the limits.
        archive = zipfile.ZipFile(path)
    except _UNREADABLE as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    with archive:
        root = zipfile.Path(archive)
        yield [root / name for name in names if name.lower().endswith((".tsv", ".json", ".csv"))]


def not_utf8(path: AnyPath) -> UsageError:
    return UsageError(f'{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")')
