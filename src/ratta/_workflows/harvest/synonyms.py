"""The other names by which captions may call a class."""

import re
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._base.files import read_text
from ratta._base.text import quoted
from ratta._inputs.classes.class_lists import NAME_TITLES
from ratta._inputs.classes.names import match_key
from ratta._inputs.classes.reader import Classes, read_classes
from ratta._inputs.tables.csv_files import read_table
from ratta._inputs.tables.workbooks import WORKBOOK_SUFFIXES, read_workbook

_TITLES = (*NAME_TITLES, "synonyms")


def names_with_synonyms(classes: Classes, path: Path | None) -> list[list[str]]:
    names = [[name] for name in classes.names]
    for name, *synonyms in _read(path) if path else ():
        owners = [each for each in names if match_key(each[0]) == match_key(name)]
        if not owners:
            raise UsageError(f"{path} lists synonyms of {quoted(name)}, which is not one of the classes")
        for owner in owners:
            owner += filter(None, synonyms)
    return names


def _read(path: Path) -> list[list[str]]:
    if path.suffix.lower() == ".json":
        listed = read_classes(path)
        return [[name, *synonyms] for name, synonyms in zip(listed.names, listed.descriptions, strict=True)]
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        table, _ = read_workbook(path, _TITLES, lambda each: "synonyms" in (each.header or ()), "Synonyms")
    else:
        table = read_table(read_text(path), str(path), _TITLES)
    at = table.column(NAME_TITLES) or 0
    # Rows of unequal length do not reveal their separator, and one cell may hold several synonyms.
    rows = (row if len(row) > 1 else _parts(row) for row in table.rows)
    return [[*row[at : at + 1], *_parts(row[:at] + row[at + 1 :])] for row in rows]


def _parts(cells: list[str]) -> list[str]:
    return [part.strip() for cell in cells for part in re.split(r"[\t;,|]", cell)]
