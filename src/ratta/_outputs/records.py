"""Rows of plain values, as a table for people, and as JSON Lines or CSV for programs."""

import csv
import io
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import TextIO

from ratta._base.text import printable
from ratta._inputs.tables.csv_files import as_text

Record = Mapping[str, object]
DECIMALS = 6
_BYTE_ORDER_MARK = "\ufeff"
_BYTES_HELD = 32_000_000


def write_table(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    rows = [list(columns), *([_shown(record[name]) for name in columns] for record in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), file=file)


def write_jsonl(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    for record in records:
        print(json.dumps({name: record[name] for name in columns}), file=file)


def write_json_items(file: TextIO, opening: str, items: Iterable[str], closing: str) -> None:
    """Write a JSON array or object whose items are too many to hold."""
    file.write(opening)
    file.writelines((",\n" if place else "\n") + item for place, item in enumerate(items))
    file.write(f"\n{closing}\n")


def write_csv(file: TextIO, columns: Sequence[str], records: Iterable[Record], separator: str = ",") -> None:
    rows = csv.writer(file, delimiter=separator)
    rows.writerow(map(csv_cell, columns))
    rows.writerows([csv_cell(record[name]) for name in columns] for record in records)


def write_sheet(
    file: TextIO, columns: Sequence[str], records: Iterable[Record], separator: str = ","
) -> None:
    """Write CSV for a spreadsheet. Excel needs a mark to read UTF-8. ASCII has none, as it trips programs."""
    with SpooledTemporaryFile(_BYTES_HELD) as spool:
        sheet = io.TextIOWrapper(spool, "utf-8", "surrogateescape", newline="")
        write_csv(sheet, columns, records, separator)
        sheet.seek(0)
        if not all(map(str.isascii, sheet)) and (file.encoding or "").lower() == "utf-8":
            file.write(_BYTE_ORDER_MARK)
        sheet.seek(0)
        shutil.copyfileobj(sheet, file)


def write_excel_csv(file: TextIO, columns: Sequence[str], records: Iterable[Record]) -> None:
    mark_for_excel(file)
    write_csv(file, columns, records)


Writers = dict[str, Callable[[TextIO, Sequence[str], Iterable[Record]], None]]
RECORD_WRITERS: Writers = {
    "table": write_table,
    "jsonl": write_jsonl,
    "csv": write_csv,
    "csv-excel": write_excel_csv,
}
SHEET_WRITERS: Writers = {
    "csv": write_sheet,
    "csv-excel": write_excel_csv,
    "tsv": partial(write_sheet, separator="\t"),
}
"""These write the tables that a person fills in or corrects."""


def mark_for_excel(file: TextIO) -> None:
    """Begin a file as UTF-8 with its mark. On Windows, a redirected stdout has another encoding."""
    if isinstance(file, io.TextIOWrapper):
        file.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    file.write(_BYTE_ORDER_MARK)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "-" if value is None else printable(str(value))


def csv_cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, DECIMALS)
    return as_text(value) if isinstance(value, str) else value
