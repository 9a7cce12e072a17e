"""Rows of a caption list that a plain CSV reader would get wrong."""

import csv
from collections.abc import Iterable, Iterator

_ADDRESS = "://"
_MOST_LINES_IN_A_CELL = 100
_REASONS_TO_QUOTE = frozenset('",\t\n')


def tab_rows(lines: Iterable[str], width: int) -> Iterator[list[str]]:
    """Split a TSV. Conceptual Captions quotes nothing, so its quotation marks are text. pandas quotes."""
    for record in _records(lines):
        if cells := _unquoted(record, width):
            yield cells
        else:
            yield from map(_as_written, record)


def _records(lines: Iterable[str]) -> Iterator[list[str]]:
    """Join the lines within an open quotation mark, unless each has an address of its own."""
    record: list[str] = []
    is_open = has_address = False
    for line in lines:
        is_next_row = has_address and _ADDRESS in line
        if record and (not is_open or is_next_row or len(record) == _MOST_LINES_IN_A_CELL):
            yield record
            record = []
            is_open = has_address = False
        record.append(line)
        is_open ^= line.count('"') % 2 == 1
        has_address = has_address or _ADDRESS in line
    if record:
        yield record


def _as_written(line: str) -> list[str]:
    return [cell.lstrip(" ") for cell in line.rstrip("\r\n").split("\t")]


def _unquoted(record: list[str], width: int) -> list[str] | None:
    """Return the cells, if a program that quotes would have written this record."""
    text = "".join(record)
    if '"' not in text:
        return None
    try:
        (cells,) = csv.reader(record, delimiter="\t", skipinitialspace=True, strict=True)
    except (csv.Error, ValueError):
        return None
    was_needed = any(not _REASONS_TO_QUOTE.isdisjoint(cell) for cell in cells)
    quotes_all = any(f'"{cell}"' in text for cell in cells if _ADDRESS in cell)
    return cells if (was_needed or quotes_all) and not any(cells[width:]) else None
