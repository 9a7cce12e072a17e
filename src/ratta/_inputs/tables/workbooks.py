"""Reading a table from an Excel workbook."""

import warnings
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ratta._base.errors import UsageError, first_line
from ratta._base.limits import LABEL_FILE_MB, MEGA
from ratta._inputs.tables.csv_files import HEADER_SEARCH_ROWS, Table, find_header

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
ANSWERS_SHEET = "Answers"
ESCAPED_UNDERSCORE = "_x005F_"
_OWN_TITLE = "initial_label"
"""Only `classify` writes it."""


def read_workbook(
    path: Path, titles: Collection[str], is_wanted: Callable[[Table], bool], sheet: str = ANSWERS_SHEET
) -> tuple[Table, list[str]]:
    """Read the one visible sheet that is wanted, or else the first with anything in it.

    Of several that are wanted, the one called `sheet` is read.
    """
    tables = {name: find_header(rows, titles) for name, rows in _sheets(path).items()}
    filled = [name for name, table in tables.items() if table.header or table.rows]
    names = [name for name in filled if is_wanted(tables[name])] or filled[:1]
    if not names:
        raise UsageError(f"{path} has no rows")
    names = [name for name in names if name.casefold() == sheet.casefold()] or names
    if len(names) > 1:
        raise UsageError(
            f"{path} has labels on the sheets {', '.join(map(repr, names))}; name the one to read {sheet!r}"
        )
    notes = [f"Read the sheet {names[0]!r} of {path}, and no other."] if len(filled) > 1 else []
    return tables[names[0]], notes


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        LABEL_FILE_MB.check(unpacked / MEGA, f"{path}, unpacked,")
        # Its warnings are of styles and extensions that it would drop on saving.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            return {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except UsageError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes its parsers raise.
        raise UsageError(
            f"cannot read {path} ({first_line(error)}); save it as an .xlsx workbook with no password"
        ) from None


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows = [list(map(_text, row)) for row in sheet.iter_rows(values_only=True)]
    if not rows or _OWN_TITLE not in rows[0]:  # There, a file's name may begin with a space.
        rows = [[cell.strip() for cell in row] for row in rows]
    # As in a CSV that is saved from it, the header reaches as far as any row.
    width = max(map(len, rows), default=0)
    for row in rows[:HEADER_SEARCH_ROWS]:
        row += [""] * (width - len(row))
    return rows


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).replace(ESCAPED_UNDERSCORE, "_")
