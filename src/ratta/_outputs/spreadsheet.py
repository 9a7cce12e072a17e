"""Rows of plain values as an Excel workbook, in which text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.xml.constants import MAX_ROW

from ratta._base.files import replacement
from ratta._base.work import batched, log, progress
from ratta._inputs.tables.workbooks import ESCAPED_UNDERSCORE
from ratta._outputs.records import DECIMALS, legible

MOST_ROWS = MAX_ROW - 1
"""The header takes a row."""
_NARROWEST = 14
_WIDEST = 80
_MARGIN = 3
_BOLD = Font(bold=True)
_TEXT_FORMAT = "@"
"""What is typed into such a cell stays text too."""
# Excel would read the name tile_x0041_.png as tileA.png.
_OPENS_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")

Row = Sequence[object]


class Sheet(NamedTuple):
    title: str
    header: Row
    rows: Sequence[Row]
    number_format: str


def write_workbook(path: Path, sheets: Iterable[Sheet]) -> None:
    book = Workbook(write_only=True)
    for sheet in sheets:
        for piece in _pieces(sheet):
            _add(book, piece)
    with replacement(path) as partial:
        book.save(partial)


def _pieces(sheet: Sheet) -> Iterator[Sheet]:
    """How many rows a run gives may not be known until it ends, too late to refuse it."""
    pieces = batched(sheet.rows, MOST_ROWS)
    yield sheet._replace(rows=next(pieces, []))
    for number, rows in enumerate(pieces, 2):
        title = f"{sheet.title} {number}"
        log.warning("A sheet of Excel holds %s rows, so they go on in %r.", f"{MOST_ROWS:,}", title)
        yield sheet._replace(title=title, rows=rows)


def _add(book: Workbook, sheet: Sheet) -> None:
    page = book.create_sheet(sheet.title)
    page.freeze_panes = "A2"
    for column, title in enumerate(sheet.header):
        # Nobody reads an id.
        width = _NARROWEST if title == "id" else _width([title, *(row[column] for row in sheet.rows)])
        page.column_dimensions[get_column_letter(column + 1)].width = width
    page.auto_filter.ref = f"A1:{get_column_letter(len(sheet.header))}{len(sheet.rows) + 1}"
    header = [_cell(page, title, sheet.number_format) for title in sheet.header]
    for cell in header:
        cell.font = _BOLD
    page.append(header)
    with progress(sheet.title, len(sheet.rows), "row") as bar:
        for row in sheet.rows:
            page.append([_cell(page, value, sheet.number_format) for value in row])
            bar.update()


def _width(values: Iterable[object]) -> int:
    longest = max(len(value) for value in values if isinstance(value, str))
    return min(_WIDEST, max(_NARROWEST, longest + _MARGIN))


def _cell(page: Any, value: Any, number_format: str) -> Any:
    if isinstance(value, str):
        cell = WriteOnlyCell(page, _OPENS_AN_ESCAPE.sub(ESCAPED_UNDERSCORE, legible(value)))
        cell.data_type = "s"  # Never a formula or an error, however it begins.
        cell.number_format = _TEXT_FORMAT
    elif isinstance(value, float):
        cell = WriteOnlyCell(page, round(value, DECIMALS))
        cell.number_format = number_format
    else:
        cell = WriteOnlyCell(page, value)
    return cell
