"""Rows of plain values, as a table for people, and as JSON Lines or CSV for programs."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from ratta._base.text import printable
from ratta._inputs.tables.csv_files import as_text

Record = Mapping[str, object]
DECIMALS = 6
_BYTE_ORDER_MARK = "\ufeff"
# Controls, the bytes of a name that is not UTF-8, and the two code points that XML forbids.
_ILLEGIBLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def write_table(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    rows = [list(columns), *([_shown(record[name]) for name in columns] for record in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), file=file)


def write_jsonl(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    for record in records:
        print(json.dumps({name: record[name] for name in columns}), file=file)


def write_csv(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    rows = csv.writer(file)
    rows.writerow(columns)
    rows.writerows([csv_cell(record[name]) for name in columns] for record in records)


def write_sheet(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    """CSV for a spreadsheet. Excel needs a mark to read UTF-8. ASCII has none, as it trips programs."""
    sheet = io.StringIO()
    write_csv(sheet, columns, records)
    text = sheet.getvalue()
    needs_mark = not text.isascii() and (file.encoding or "").lower() == "utf-8"
    file.write(_BYTE_ORDER_MARK + text if needs_mark else text)


def write_excel_csv(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    mark_for_excel(file)
    write_csv(file, columns, records)


RECORD_WRITERS = {"table": write_table, "jsonl": write_jsonl, "csv": write_csv, "csv-excel": write_excel_csv}
SHEET_WRITERS = {"csv": write_sheet, "csv-excel": write_excel_csv}
"""For the CSV that a person fills in or corrects."""


def mark_for_excel(file: TextIO) -> None:
    """Begin a file as UTF-8 with its mark. On Windows, a redirected stdout has another encoding."""
    if isinstance(file, io.TextIOWrapper):
        file.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    file.write(_BYTE_ORDER_MARK)


def legible(text: str) -> str:
    """Text that XML and UTF-8 can hold, with an escape in place of each character that they cannot."""
    return _ILLEGIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else printable(str(value))


def csv_cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, DECIMALS)
    return as_text(value) if isinstance(value, str) else value
