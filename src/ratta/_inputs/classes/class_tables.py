"""Classes in a table: which column has the names, and which the descriptions."""

import re

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.text import check_length, quoted
from ratta._base.work import log
from ratta._inputs.classes.class_lists import (
    NAME_TITLES,
    ClassEntry,
    is_name_title,
    names_in_column,
    unmarked,
)
from ratta._inputs.tables.csv_files import HEADER_SEARCH_ROWS, Table, title

TITLES = (*NAME_TITLES, "description", "descriptions", "desc", "description 1")
"""One of these shows which row is the header."""
_DESCRIPTION_TITLE = re.compile(r"(\w+ )?(desc|descr|descs|descriptions?|definition)( ?[0-9]+| \w+)?")
_PROMPT_TITLES = ("prompt", "prompts")
_PARENT_TITLES = ("parent", "parents", "parent class", "parent name", "parent category", "parent id")
_ID_TITLES = ("id", "class id", "category id")
_FIRST_LINE = re.compile(r"\s*([^\n]{0,1000})\n")
_LEAST_WORDS_OF_PROSE = 3


def opens_with_header(text: str) -> bool:
    """Excel saves a table with tabs under the suffix of plain text."""
    line = _FIRST_LINE.match(text)
    cells = list(map(title, re.split("[\t;,]", line[1]))) if line else []
    has_rows = bool(line and text[line.end() :].strip())
    is_header = sum(map(bool, cells)) > 1 and any(cell in TITLES for cell in cells)
    return text.startswith("sep=") or (has_rows and is_header)


def has_names(table: Table) -> bool:
    return table.column(NAME_TITLES) is not None


def entries(table: Table, origin: str) -> list[ClassEntry]:
    limits.DESCRIPTIONS.check(len(table.rows) - limits.CLASSES.value, origin)
    for number, row in zip(table.numbers, table.rows, strict=True):
        check_length(max(row, key=len), f"{origin}: a cell of row {number}")
    if table.header is None and (position := _unknown_header(table)) is not None:
        table = table.headed_by(position)
    if table.header is None:
        return list(map(ClassEntry, _names_without_header(table, origin)))
    table.check_widths(origin)
    described = _description_columns(table.header)
    prompts = table.column(_PROMPT_TITLES)
    parents = table.column(_PARENT_TITLES)
    others = [at for at in table.filled_columns() if at not in (*described, prompts, parents)]
    names = _name_column(table, others, origin)
    _point_out_prose(table, [at for at in others if at != names], origin)

    written = table.cells(names)
    if "" in written:
        raise UsageError(f"{origin}: row {table.numbers[written.index('')]} has no name")
    distinct = list(dict.fromkeys(written))
    plain = dict(zip(distinct, unmarked(distinct, origin), strict=True))
    texts = list(map(table.cells, described))
    spoken = [""] * len(written) if prompts is None else table.cells(prompts)
    above = [""] * len(written) if parents is None else _parent_names(table, parents, written)
    return [
        ClassEntry(
            plain[name],
            [each[at] for each in texts],
            spoken[at],
            plain.get(above[at], above[at]),
            table.numbers[at],
        )
        for at, name in enumerate(written)
    ]


def _parent_names(table: Table, column: int, names: list[str]) -> list[str]:
    """Return each row's parent. A database's export gives the parent's id in place of its name."""
    parents = table.cells(column)
    if (ids := table.column(_ID_TITLES)) is None or not set(parents).isdisjoint(names):
        return parents
    name_of = dict(zip(table.cells(ids), names, strict=True)) | {"": ""}
    return [name_of.get(parent, parent) for parent in parents]


def _unknown_header(table: Table) -> int | None:
    """Return the place of a row such as "Bird name": the first, or one below a title and an empty row."""
    has_columns = len(table.filled_columns()) > 1
    for at, row in enumerate(table.rows[:-1][:HEADER_SEARCH_ROWS]):
        # The first cell of a lone column is judged as that of any list is.
        stands_apart = table.numbers[at] > table.numbers[at - 1] + 1 if at else has_columns
        is_titled = any(_is_title(cell) or _DESCRIPTION_TITLE.fullmatch(title(cell)) for cell in row)
        if stands_apart and is_titled and not any(map(str.isdigit, row)):
            return at
    return None


def _is_title(cell: str) -> bool:
    return is_name_title(cell) or title(cell) in _PARENT_TITLES


def _description_columns(header: list[str]) -> list[int]:
    """Return the columns titled as descriptions, and the untitled ones that follow them."""
    columns: list[int] = []
    for at, name in enumerate(header):
        if _DESCRIPTION_TITLE.fullmatch(name) or (not name and at - 1 in columns):
            columns.append(at)
    return columns


def _name_column(table: Table, candidates: list[int], origin: str) -> int:
    header = table.header or []
    known = [header.index(name) for name in NAME_TITLES if name in header]
    titled = known + [
        at for at, name in enumerate(header) if is_name_title(name) and name not in _PARENT_TITLES
    ]
    worded = [at for at in candidates if not all(map(str.isdigit, table.cells(at)))]
    if titled:
        return next((at for at in titled if at in worded), titled[0])
    if len(worded or candidates) != 1:
        raise _which_column(origin)
    return (worded or candidates)[0]


def _point_out_prose(table: Table, unread: list[int], origin: str) -> None:
    for at in unread:
        name = (table.header or [])[at]
        cells = list(filter(None, table.cells(at)))
        is_prose = sum(len(cell.split()) for cell in cells) >= _LEAST_WORDS_OF_PROSE * len(cells)
        is_stray = not name and not all(map(str.isdigit, cells))
        if is_prose or is_stray:
            column = quoted(name) if name else at + 1
            log.warning('%s: did not read column %s; to use it, call it "description".', origin, column)


def _names_without_header(table: Table, origin: str) -> list[str]:
    if len(table.rows) <= 1:
        return unmarked([cell for row in table.rows for cell in row if cell], origin)
    columns = list(map(table.cells, table.filled_columns()))
    if len(columns) == 1:
        return names_in_column(columns[0], origin)
    numbered = [column for column in columns if all(map(str.isdigit, column[1:]))]
    worded = [column for column in columns if column not in numbered]
    if len(worded) != 1:
        raise _which_column(origin)
    return worded[0] if numbered[0][0].isdigit() else worded[0][1:]


def _which_column(origin: str) -> UsageError:
    return UsageError(f'{origin} has several columns; in a header row, call the right one "name"')
