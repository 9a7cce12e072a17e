"""Labels in a table: which columns have the images and the labels, and who gave each label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ratta._base.errors import UsageError
from ratta._base.parts import WHOLE, Part, Region, part_name, split_name
from ratta._base.samples import ID
from ratta._base.text import quoted
from ratta._base.work import counted
from ratta._inputs.classes.class_lists import NAME_TITLES
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.classes.reader import name_key
from ratta._inputs.files.folders import IMAGE_SUFFIXES
from ratta._inputs.labels.entries import (
    ID_KEY,
    MODEL_LABEL,
    PERSON,
    SEPARATOR,
    STAMP,
    Author,
    FoundLabels,
    LabelEntry,
)
from ratta._inputs.labels.label_studio import choices_in, image_path
from ratta._inputs.tables.csv_files import HEADER_SEARCH_ROWS, Record, Table, title
from ratta._inputs.tables.table_files import AnyPath

LABEL_TITLES = ("label", "class", *NAME_TITLES)
PATH_TITLES = (
    *("path", "file", "image", "filename", "file name", "filepath", "file path", "image path"),
    *("img", "img path", "img name", "image name", "image file", "images", "files"),
)
ID_TITLES = (title(ID_KEY), "id", "image id", "img id")
IMAGE_TITLES = (*PATH_TITLES, *ID_TITLES)
INITIAL_LABEL = "initial label"
"""Only `classify` writes this column."""
REGION_TITLES = ("x", "y", "width", "height")

_GUESS_TITLE = title(MODEL_LABEL)
_STAMP_TITLE = title(STAMP)
_PART_TITLES = ("time", "page", *REGION_TITLES)
_FOLDER_TITLES = ("relativepath", "relative path", "folder", "folder name", "subfolder", "directory", "dir")
_PLACE_TITLES = (
    "station",
    "site",
    "camera",
    "deployment",
    "deploymentid",
    "deployment id",
    "location",
    "rootfolder",
    "root folder",
)
_SPLIT_TITLES = ("split", "subset", "partition")
_EVAL_TITLES = frozenset({"truth", "method"})
_OWN_TITLES = ({INITIAL_LABEL}, _EVAL_TITLES, {"id", _GUESS_TITLE}, {"id", "score", "reason"})
"""By these the tables of `classify`, `eval` and `project` are known."""
_FLAG_WORDS = {"true": True, "yes": True, "x": True, "false": False, "no": False}
_NO_PERSON = ("model", "bulk", "machine")
_PERSON_BY_TITLE = {
    "classificationmethod": "human",
    "classification method": "human",
    "object annotation status": "validated",
}
"""Other tools' marks still count in a table that a user has reshaped."""
_OF_A_MODEL = re.compile(r"\b(model|machine|ai|pred|predict\w*|guess\w*|suggest\w*)\b")
_SUFFIX = re.compile(r"(\.\w{2,5})(#[^#]*)?\s*\Z")
_LONGEST_ENDING = 100
_TITLES_LISTED = 12


class Titles(NamedTuple):
    """The columns that a user has named."""

    image: str | None = None
    label: str | None = None


class _Columns(NamedTuple):
    images: int
    labels: int
    notes: list[str]


def has_labels(table: Table) -> bool:
    return _titled_labels(table) is not None


def with_header(table: Table, names: Collection[str]) -> Table:
    """Find a header whose titles are not known: it stands right above the first image."""
    rows = table.rows[:HEADER_SEARCH_ROWS]
    first_image = next((at for at, row in enumerate(rows) if any(map(_is_file_name, row))), None)
    if table.header is not None or not rows or first_image == 0:
        return table
    position = 0 if first_image is None else first_image - 1
    cells = set(filter(None, map(title, rows[position])))
    labels = {title(cell) for row in table.rows[position + 1 :] for cell in row} | set(map(title, names))
    has_a_path = any("/" in cell for cell in rows[position][:1])
    is_data = has_a_path or not cells.isdisjoint(labels)
    is_titled = first_image is not None or not cells.isdisjoint(LABEL_TITLES)
    return table.headed_by(position) if is_titled and len(cells) > 1 and not is_data else table


def with_flags_joined(table: Table, names: Collection[str], path: AnyPath) -> tuple[Table, list[str]]:
    """Turn a column of 0 and 1 for each class into one column of labels. There are notes only if it does."""
    titles = Counter(map(title, names))
    columns = {
        name: at
        for name in names
        if titles[title(name)] == 1 and (at := table.column([title(name)])) is not None
    }
    if not any(_flag(cell) is not None for at in columns.values() for cell in table.cells(at)):
        return table, []

    def label(number: int, row: Sequence[str]) -> str:
        cells = {name: _cell(row, at) for name, at in columns.items()}
        flags = {name: _flag(cell) for name, cell in cells.items()}
        for name, flag in flags.items():
            # Beside ticks, an empty cell means no. Beside zeros, it may mean that nobody looked.
            if flag is None and (cells[name] or False in flags.values()):
                raise UsageError(
                    f"{path}: row {number} has {quoted(cells[name])} under {quoted(name)}, not 0 or 1"
                )
        present = sorted(name for name, flag in flags.items() if flag)
        return SEPARATOR.join(present) or (NO_LABEL if any(cells.values()) else "")

    rows = [[label(number, row), *row] for number, row in zip(table.numbers, table.rows, strict=True)]
    notes = [f"Read the labels of {path} from {counted(len(columns), 'column')} of 0 and 1."]
    if absent := sorted(set(names) - columns.keys()):
        notes.append(f"It has no column for {_listed(absent)}, which none of its images is given.")
    return Table(["label", *(table.header or ())], rows, table.numbers), notes


def read_entries(
    table: Table, path: AnyPath, names: Collection[str], chosen: Titles, unit: str
) -> FoundLabels:
    """Read one of ratta's own tables, or a user's. `names` are the classes, if they are known."""
    images, labels, notes = _find_columns(table, path, names, chosen)
    header = table.header or []
    folder, place, split, ids = (
        next((name for name in titles if name in header), None)
        for titles in (_FOLDER_TITLES, _PLACE_TITLES, _SPLIT_TITLES, ID_TITLES)
    )
    # Elsewhere, a column such as `time` or `width` is the user's, and means something else.
    is_own = any(titles <= set(header) for titles in _OWN_TITLES)
    is_from_classify = INITIAL_LABEL in header
    label_title = header[labels] if header else ""
    entries = []
    for cells, (number, row) in zip(table.rows, table.records(), strict=True):
        if is_own and row["frames"].strip():
            continue
        image_id = row[ids].strip() if ids else ""
        file = image_path(_cell(cells, images)) or image_id
        file = in_folder(row[folder], file) if folder else file
        part = _part_in(row, f"{path}: {unit} {number}") if is_own else WHOLE
        if part != WHOLE and file != image_id and split_name(file)[1] != part:
            file = part_name(file, part)
        label = choices_in(_cell(cells, labels).strip())
        # In a user's own table of defects, a labelled row's "error" is not a failure to read it.
        failed = bool(row["error"].strip()) and (is_from_classify or not label)
        entry = LabelEntry(
            file,
            "" if failed else label,
            failed=failed,
            number=number,
            unit=unit,
            id=image_id,
            from_classify=is_from_classify,
            place=row[place] if place else "",
            split=row[split].strip().casefold() if split else "",
        )
        entries.append(_attributed(entry, row, header, label_title, chosen))
    if summaries := len(table.rows) - len(entries):
        notes.append(f"Passed over {counted(summaries, 'summary', 'summaries')} of whole files in {path}.")
    if _EVAL_TITLES.issubset(header):  # Each method has a row for every image.
        entries = list({entry._replace(number=None): entry for entry in entries}.values())
        notes.append(f'The labels are the "truth" column of {path}, not the answers of its methods.')
    doubt = f"no {MODEL_LABEL} beside them shows what the model answered"
    if names_a_model(label_title):
        doubt = f"their column is called {quoted(label_title)}"
    return FoundLabels(entries, notes, doubt=doubt)


def author_of(label: str, guess: str) -> Author:
    """Say who stands behind the label of a row that ratta filled with `guess`."""
    if not guess:
        return Author.UNKNOWN
    return Author.RATTA if name_key(label) == name_key(guess) else Author.PERSON


def keyword(cell: str) -> str:
    """Return a fixed word such as `human`, however it was typed."""
    return title(unicodedata.normalize("NFKC", cell))


def names_a_model(column: str) -> bool:
    return _OF_A_MODEL.search(column) is not None


def in_folder(folder: str, file: str) -> str:
    """Join a column of folders to one of names, unless either holds the whole path already."""
    folder = folder.replace("\\", "/").rstrip("/")
    if not (folder and file) or "/" in file.replace("\\", "/"):
        return file
    return folder if folder.rpartition("/")[2] == file else f"{folder}/{file}"


def chosen_title(table: Table, path: AnyPath, column: str) -> str:
    if title(column) not in (table.header or ()):
        raise UsageError(f"{path} has no column {quoted(column)} among {_listed_titles(table)}")
    return title(column)


def label_title(table: Table, path: AnyPath, chosen: Titles, usual: Iterable[str]) -> str:
    """Return the title of the labels: the one that the user named, or else the first usual one."""
    if chosen.label:
        return chosen_title(table, path, chosen.label)
    found = next((name for name in usual if name in (table.header or ())), None)
    if found is None:
        raise _no_columns(table, path)
    return found


def number_in(cell: str, name: str, where: str) -> float:
    is_time = name == "time"
    least = 1 if name in ("page", "width", "height") else 0
    try:
        number = float(cell.replace(",", ".") if is_time else cell)  # Saved in a locale with a decimal comma.
    except ValueError:
        number = math.nan
    if not (least <= number < math.inf and (is_time or number.is_integer())):
        kind = "a number of seconds" if is_time else "a whole number"
        raise UsageError(f"{where}: {name} must be {kind} of at least {least}, not {quoted(cell)}")
    return number


def _attributed(
    entry: LabelEntry, row: Record, header: Sequence[str], column: str, chosen: Titles
) -> LabelEntry:
    """Say who gave an entry's label, and whether ratta wrote its row."""
    if names_a_model(column):
        return entry._replace(author=Author.UNKNOWN)
    if any(keyword(row[name]) not in ("", word) for name, word in _PERSON_BY_TITLE.items() if name in header):
        return entry._replace(author=Author.OTHER_MODEL)
    if chosen.label and column != "label":  # What ratta wrote speaks of its own column.
        return entry
    by = keyword(row["by"])
    guess = row[_GUESS_TITLE].strip()
    is_scored = bool(ID.fullmatch(entry.id)) and row["score"].strip() not in ("", "1", "1.0")
    # `project next` leaves a sheet's labels empty, so whatever stands there is a person's.
    is_sheet = _GUESS_TITLE in header and ("reason" in header or "purpose" in header)
    if by in _NO_PERSON or (not by and not is_sheet and (entry.from_classify or guess or is_scored)):
        return entry._replace(author=author_of(entry.label, guess), guess=guess, stamp=row[_STAMP_TITLE])
    is_exported = row[_STAMP_TITLE] or row[ID_TITLES[0]] or (by == PERSON and _GUESS_TITLE in header)
    return entry._replace(stamp=row[_STAMP_TITLE].strip()) if is_exported and not is_sheet else entry


def _find_columns(table: Table, path: AnyPath, names: Collection[str], chosen: Titles) -> _Columns:
    """Find the columns by their titles, or else by what they hold."""
    image_title, titled = (
        table.column([chosen_title(table, path, name)]) if name else None for name in chosen
    )
    filled = table.filled_columns()
    files = _file_column(table, filled)
    if table.header is None:
        classes = {NO_LABEL, *map(name_key, names)}
        if len(filled) > 2 and files is None and classes.isdisjoint(map(name_key, table.rows[0])):
            raise _no_columns(table.headed_by(0), path)
        labels = next((at for at in filled if at != (files or 0)), 1)
        note = f"{path} has no header, so its labels were read from column {labels + 1}, and no other."
        return _Columns(files or 0, labels, [note] if len(filled) > 2 else [])

    titled = titled if chosen.label else _titled_labels(table)
    choices = (image_title, table.column(PATH_TITLES), files, table.column(ID_TITLES))
    others = [at for at in filled if at != titled]
    images = next((at for at in choices if at is not None), others[0] if len(others) == 1 else None)
    others = [at for at in filled if at != images and table.header[at] not in (*ID_TITLES, "", "score")]
    if images is None or (titled in (None, images) and len(others) != 1):
        raise _no_columns(table, path)
    if titled is None or titled == images:
        note = f"The labels are the column {quoted(table.header[others[0]])} of {path}."
        return _Columns(images, others[0], [note])
    untitled = [at for at in filled if at > titled and not table.header[at]]
    notes = [f"Column {at + 1} of {path} has no title, and was not read." for at in untitled[:1]]
    return _Columns(images, titled, notes)


def _no_columns(table: Table, path: AnyPath) -> UsageError:
    return UsageError(
        f'{path} needs an "image" or "path" column and a "label" column, and has {_listed_titles(table)}; '
        "retitle two of them, or name them to `project label` with --image-column and --label-column"
    )


def _listed_titles(table: Table) -> str:
    return _listed(list(filter(None, table.header or next(iter(table.rows), []))))


def _listed(titles: Sequence[str]) -> str:
    return ", ".join(map(quoted, titles[:_TITLES_LISTED])) + (", ..." if titles[_TITLES_LISTED:] else "")


def _flag(cell: str) -> bool | None:
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    return _FLAG_WORDS.get(keyword(cell))


def _cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _part_in(row: Record, where: str) -> Part:
    given = {name: number_in(cell, name, where) for name in _PART_TITLES if (cell := row[name].strip())}
    if not given:
        return WHOLE
    sides = [int(given[name]) for name in REGION_TITLES if name in given]
    if sides and len(sides) < len(REGION_TITLES):
        raise UsageError(f"{where} needs all of x, y, width and height, or none")
    if {"time", "page"} <= given.keys():
        raise UsageError(f"{where} needs a time or a page, not both")
    page = int(given["page"]) if "page" in given else None
    return Part(Region(*sides) if sides else None, given.get("time"), page)


def _titled_labels(table: Table) -> int | None:
    header = table.header or ()
    if "annotation id" in header:  # Label Studio's CSV, whose own template says "choice".
        return table.column((*LABEL_TITLES, "choice"))
    return table.column(("truth",) if _EVAL_TITLES.issubset(header) else LABEL_TITLES)


def _is_file_name(cell: str) -> bool:
    suffix = _SUFFIX.search(cell[-_LONGEST_ENDING:])
    return suffix is not None and suffix[1].lower() in IMAGE_SUFFIXES


def _file_column(table: Table, filled: list[int]) -> int | None:
    first_rows = table.rows[:HEADER_SEARCH_ROWS]
    named = {at for row in first_rows for at, cell in enumerate(row) if _is_file_name(cell)}
    return next((at for at in filled if at in named), None)
