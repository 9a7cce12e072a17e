"""Rows of plain values as an Excel workbook, in which text stays text."""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from lxml.etree import SerialisationError
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter
from openpyxl.xml.constants import MAX_ROW

from ratta._base.files import replacement
from ratta._base.work import log, progress
from ratta._inputs.tables.csv_files import legible
from ratta._inputs.tables.workbooks import ESCAPED_UNDERSCORE
from ratta._outputs.records import DECIMALS

MOST_ROWS = MAX_ROW - 1
"""The header takes a row."""
_NARROWEST = 14
_WIDEST = 80
_MARGIN = 3
_ROWS_MEASURED = 1_000
_BOLD = Font(bold=True)
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_TEXT_FORMAT = "@"
"""What is typed into such a cell stays text too."""
# Excel would read the name tile_x0041_.png as tileA.png.
_OPENS_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")

Row = Sequence[object]


class Sheet(NamedTuple):
    title: str
    header: Row
    rows: Iterable[Row]
    number_format: str
    wraps: bool = False
    """Whether the cells hold paragraphs."""


def write_workbook(path: Path, sheets: Iterable[Sheet]) -> None:
    book = Workbook(write_only=True)
    with replacement(path) as partial:
        try:
            for sheet in sheets:
                for piece in _pieces(sheet):
                    _add(book, piece)
            # `book.save` leaves its zip open on a fault, which then fails again as Python exits.
            with ZipFile(partial, "w", ZIP_DEFLATED) as archive:
                ExcelWriter(book, archive).write_data()
        except SerialisationError as error:  # lxml's word for a write that failed, such as IO_ENOSPC.
            code = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
            raise OSError(code, os.strerror(code), os.fspath(path)) from None
        finally:
            for page in book.worksheets:
                # A sheet that is left open prints a traceback when it is collected.
                with suppress(Exception):
                    page.close()


def _pieces(sheet: Sheet) -> Iterator[Sheet]:
    """How many rows a run gives may not be known until it ends, too late to refuse it."""
    rows = iter(sheet.rows)
    yield sheet._replace(rows=islice(rows, MOST_ROWS))
    for number, first in enumerate(rows, 2):
        title = f"{sheet.title} {number}"
        log.warning("A sheet of Excel holds %s rows, so they go on in %r.", f"{MOST_ROWS:,}", title)
        yield sheet._replace(title=title, rows=chain([first], islice(rows, MOST_ROWS - 1)))


def _add(book: Workbook, sheet: Sheet) -> None:
    page = book.create_sheet(sheet.title)
    page.freeze_panes = "A2"
    rows = iter(sheet.rows)
    first_rows = list(islice(rows, _ROWS_MEASURED))
    for column, title in enumerate(sheet.header):
        # Nobody reads an id.
        width = _NARROWEST if title == "id" else _width([title, *(row[column] for row in first_rows)])
        page.column_dimensions[get_column_letter(column + 1)].width = width
    header = [_cell(page, title, sheet.number_format) for title in sheet.header]
    for cell in header:
        cell.font = _BOLD
    page.append(header)
    written = 1
    with progress(sheet.title, None, "row") as bar:
        for row in chain(first_rows, rows):
            cells = [_cell(page, value, sheet.number_format) for value in row]
            for cell in cells if sheet.wraps else ():
                cell.alignment = _WRAPPED
                cell.number_format = sheet.number_format  # Excel shows a long cell of text format as ####.
            page.append(cells)
            written += 1
            bar.update()
    page.auto_filter.ref = f"A1:{get_column_letter(len(sheet.header))}{written}"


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
