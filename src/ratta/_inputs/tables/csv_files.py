"""Reading CSV as spreadsheets save it, and writing cells that they will not run."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ratta._base import limits
from ratta._base.errors import UsageError

_SEPARATORS = "\t;,|"
HEADER_SEARCH_ROWS = 10
_MOST_CELLS_IN_A_ROW = 200_000
_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r", "\n")
_GUARD = "'"
# Controls, the bytes of a name that is not UTF-8, and the two code points that XML forbids.
_ILLEGIBLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

Record = defaultdict[str, str]
"""A row's cells by title. A column that the table lacks is empty."""


@dataclass(frozen=True)
class Table:
    header: list[str] | None
    """The column titles, in the form that `title` gives."""
    rows: list[list[str]]
    numbers: list[int]
    """Each row's number as a spreadsheet shows it: empty rows count, and a cell of several lines is one."""

    def column(self, titles: Collection[str]) -> int | None:
        """Return the position of the first of `titles` that the header has."""
        header = self.header or []
        return next((header.index(name) for name in titles if name in header), None)

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def values(self, name: str) -> set[str]:
        return {row[name] for _, row in self.records()}

    def records(self) -> Iterator[tuple[int, Record]]:
        """Yield each row with its number. Of two columns with one title, the first counts."""
        for number, row in zip(self.numbers, self.rows, strict=True):
            yield number, defaultdict(str, reversed(list(zip(self.header or (), row, strict=False))))

    def filled_columns(self) -> list[int]:
        return sorted({at for row in self.rows for at, cell in enumerate(row) if cell})

    def headed_by(self, position: int) -> "Table":
        """Return the table with one of its rows as the header, and without those above that."""
        below = slice(position + 1, None)
        return Table(list(map(title, self.rows[position])), self.rows[below], self.numbers[below])

    def check_widths(self, origin: str) -> None:
        """Past a stray separator every cell is in the wrong column, and nothing says where that began."""
        for number, row in zip(self.numbers, self.rows, strict=True):
            if self.header and any(row[len(self.header) :]):
                raise UsageError(
                    f"{origin}: row {number} is wider than the header; put quotes around a cell that "
                    "holds a separator, or give every column a title"
                )


def title(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.casefold()))


def read_table(text: str, origin: str, titles: Collection[str]) -> Table:
    """Split text into trimmed cells. The header is the first row that has one of `titles`."""
    if "```" in text:
        text = re.sub(r"\A\s*```\w*\s*\n|```\s*\Z", "", text)  # As pasted from a chat.
    if declared := re.match(r'"?sep=(.)"?[,;]*\n', text):
        text = text[declared.end() :]
        separators = declared[1]
    else:
        separators = _SEPARATORS
    faults = []

    def readings() -> Iterator[Table]:
        for separator in separators:
            try:
                yield find_header(split_cells(text, separator, origin), titles)
            except UsageError as fault:
                faults.append(fault)

    # The true separator reveals the header, and cuts every row into the same several cells.
    best = max(readings(), key=lambda table: (len(table.header or []), _is_regular(table.rows)), default=None)
    if best is None:
        raise faults[0]
    return best


def table_from(rows: Sequence[list[str]], header_at: int | None) -> Table:
    """Return the rows below the header, without the empty ones."""
    header = None if header_at is None else list(map(title, rows[header_at]))
    start = 0 if header_at is None else header_at + 1
    filled = [at for at in range(start, len(rows)) if "".join(rows[at]).strip()]
    return Table(header, [rows[at] for at in filled], [at + 1 for at in filled])


def as_text(cell: str) -> str:
    """Stop a spreadsheet from reading a cell as a formula."""
    return _GUARD + cell if cell.lstrip(" ").startswith(_FORMULA_OPENINGS) else cell


def unguarded(cell: str) -> str:
    """Undo `as_text`."""
    bare = cell.removeprefix(_GUARD)
    return bare if as_text(bare) == cell else cell


def legible(text: str) -> str:
    """Return text that XML and UTF-8 can hold, with an escape for each character that they cannot."""
    return _ILLEGIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def split_cells(text: str, separator: str, origin: str) -> list[list[str]]:
    if text.count('"') % 2 and re.search(rf'(^|{re.escape(separator)}) *"[^"]*\Z', text, re.MULTILINE):
        raise UsageError(f"{origin} is not valid CSV: a quotation mark is never closed")
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True):
            if len(row) > _MOST_CELLS_IN_A_ROW:
                raise UsageError(f"{origin}: row {len(rows) + 1} has over {_MOST_CELLS_IN_A_ROW:,} cells")
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # A lenient reader refuses only a cell that is past its own limit.
        raise long_cell(f"{origin}: a cell of row {len(rows) + 1}") from None
    return rows


def long_cell(subject: str) -> UsageError:
    if limits.TEXT.value < csv.field_size_limit():
        return UsageError(f"{subject} is {limits.TEXT.refusal()}")
    return UsageError(f"{subject} has over {csv.field_size_limit():,} characters, which only JSON may hold")


def find_header(rows: list[list[str]], titles: Collection[str]) -> Table:
    seen_content = False
    for position, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
        cells = [title(cell) for cell in row]
        # Further down, a lone "label" may be a class. It is a header only if it stands apart.
        apart = not seen_content or sum(map(bool, row)) > 1 or not any(rows[position - 1])
        if apart and any(cell in titles for cell in cells):
            return table_from(rows, position)
        seen_content = seen_content or any(row)
    return table_from(rows, None)


def _is_regular(rows: list[list[str]]) -> bool:
    widths = {len(row) for row in rows if not row[0].startswith("# ")}  # Notes on an export.
    return len(widths) == 1 and widths != {1}
