"""Labels in a table: which columns have the images and the labels, and which part of a file a row is for."""

import math
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ratta._base.errors import UsageError
from ratta._base.parts import WHOLE, Part, Region
from ratta._base.text import quoted
from ratta._inputs.classes.class_lists import NAME_TITLES
from ratta._inputs.files.folders import IMAGE_SUFFIXES
from ratta._inputs.labels.label_studio import ID_KEY
from ratta._inputs.tables.csv_files import HEADER_SEARCH_ROWS, Table, title

LABEL_TITLES = ("label", "class", *NAME_TITLES)
_PATH_TITLES = (
    *("path", "file", "image", "filename", "file name", "filepath", "file path", "image path"),
    *("img", "img path", "img name", "image name", "image file", "images", "files"),
)
ID_TITLES = (title(ID_KEY), "id", "image id", "img id")
IMAGE_TITLES = (*_PATH_TITLES, *ID_TITLES)
INITIAL_LABEL = "initial label"
"""Only `classify` writes it."""
MODEL_LABEL = "model_label"
"""A column that repeats the model's answer, so that a correction shows after the model has moved on."""
STAMP = "ratta_export"
"""A column that says which moment of which project a row was exported from."""
REGION_TITLES = ("x", "y", "width", "height")
PART_TITLES = ("time", "page", *REGION_TITLES)
_EVAL_TITLES = frozenset({"truth", "method"})
_OWN_TITLES = ({INITIAL_LABEL}, _EVAL_TITLES, {"id", "model label"}, {"id", "score", "reason"})
"""By these the tables of `classify`, `eval` and `project` are known."""
_SUFFIX = re.compile(r"(\.\w{2,5})(#[^#]*)?\s*\Z")
_LONGEST_ENDING = 100


class Columns(NamedTuple):
    table: Table
    """With its header, if one was found only here."""
    images: int
    labels: int
    notes: list[str]


def is_from_eval(table: Table) -> bool:
    return _EVAL_TITLES.issubset(table.header or ())


def is_own(table: Table) -> bool:
    """Elsewhere, a column such as `time` or `width` is the user's, and means something else."""
    return any(titles <= set(table.header or ()) for titles in _OWN_TITLES)


def has_labels(table: Table) -> bool:
    return _titled_labels(table) is not None


def find_columns(table: Table, names: Collection[str], origin: str) -> Columns:
    """By their titles, or else by what they hold. `names` are the classes, if they are known."""
    if table.header is None and (position := _unknown_header(table, names)) is not None:
        table = table.headed_by(position)
    table.check_widths(origin)
    filled = table.filled_columns()
    if table.header is None:
        images = _file_column(table, filled) or 0
        labels = next((at for at in filled if at != images), 1)
        note = f"{origin} has no header, so its labels were read from column {labels + 1}, and no other."
        return Columns(table, images, labels, [note] if len(filled) > 2 else [])

    titled = _titled_labels(table)
    choices = (table.column(_PATH_TITLES), _file_column(table, filled), table.column(ID_TITLES))
    others = [at for at in filled if at != titled]
    found = next((at for at in choices if at is not None), others[0] if len(others) == 1 else None)
    others = [at for at in filled if at != found and table.header[at] not in (*ID_TITLES, "", "score")]
    if found is None or (titled in (None, found) and len(others) != 1):
        raise UsageError(f'{origin} needs an "image" or "path" column and a "label" column')
    if titled is None or titled == found:
        note = f"The labels are the column {quoted(table.header[others[0]])} of {origin}."
        return Columns(table, found, others[0], [note])
    untitled = [at for at in filled if at > titled and not table.header[at]]
    notes = [f"Column {at + 1} of {origin} has no title, and was not read." for at in untitled[:1]]
    return Columns(table, found, titled, notes)


def part_in(cells: Mapping[str, str], where: str) -> Part:
    """`cells` are those of `PART_TITLES`."""
    given = {name: _number(cell, name, where) for name, cell in cells.items() if cell}
    if not given:
        return WHOLE
    sides = [int(given[name]) for name in REGION_TITLES if name in given]
    if sides and len(sides) < len(REGION_TITLES):
        raise UsageError(f"{where} needs all of x, y, width and height, or none")
    if {"time", "page"} <= given.keys():
        raise UsageError(f"{where} needs a time or a page, not both")
    page = int(given["page"]) if "page" in given else None
    return Part(Region(*sides) if sides else None, given.get("time"), page)


def _number(cell: str, name: str, where: str) -> float:
    is_time = name == "time"
    least = 0 if name in ("time", "x", "y") else 1
    try:
        number = float(cell.replace(",", ".") if is_time else cell)  # Saved in a locale with a decimal comma.
    except ValueError:
        number = math.nan
    if not (least <= number < math.inf and (is_time or number.is_integer())):
        kind = "a number of seconds" if is_time else "a whole number"
        raise UsageError(f"{where}: {name} must be {kind} of at least {least}, not {quoted(cell)}")
    return number


def _titled_labels(table: Table) -> int | None:
    if "annotation id" in (table.header or ()):  # Label Studio's CSV, whose own template says "choice".
        return table.column((*LABEL_TITLES, "choice"))
    return table.column(("truth",) if is_from_eval(table) else LABEL_TITLES)


def _is_file_name(cell: str) -> bool:
    suffix = _SUFFIX.search(cell[-_LONGEST_ENDING:])
    return suffix is not None and suffix[1].lower() in IMAGE_SUFFIXES


def _file_column(table: Table, filled: list[int]) -> int | None:
    first_rows = table.rows[:HEADER_SEARCH_ROWS]
    named = {at for row in first_rows for at, cell in enumerate(row) if _is_file_name(cell)}
    return next((at for at in filled if at in named), None)


def _unknown_header(table: Table, names: Collection[str]) -> int | None:
    """The place of a header whose titles are not known: it stands right above the first image."""
    rows = table.rows[:HEADER_SEARCH_ROWS]
    first_image = next((at for at, row in enumerate(rows) if any(map(_is_file_name, row))), None)
    if not rows or first_image == 0:
        return None
    position = 0 if first_image is None else first_image - 1
    cells = set(filter(None, map(title, rows[position])))
    labels = {title(cell) for row in table.rows[position + 1 :] for cell in row} | set(map(title, names))
    has_a_path = any("/" in cell for cell in rows[position][:1])
    is_data = has_a_path or not cells.isdisjoint(labels)
    is_titled = first_image is not None or not cells.isdisjoint(LABEL_TITLES)
    return position if is_titled and len(cells) > 1 and not is_data else None
