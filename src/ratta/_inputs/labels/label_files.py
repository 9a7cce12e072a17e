"""Files of paths and labels: a user's CSV or workbook, Label Studio's exports, and what ratta writes."""

import codecs
import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ratta._base.errors import UsageError, first_line
from ratta._base.limits import LABEL_FILE_MB, MEGA
from ratta._base.parts import WHOLE, part_name, split_name
from ratta._base.text import check_length, quoted
from ratta._base.work import counted
from ratta._inputs.labels import label_tables
from ratta._inputs.labels.label_studio import image_path, is_task_list, read_tasks
from ratta._inputs.labels.label_tables import (
    IMAGE_TITLES,
    INITIAL_LABEL,
    LABEL_TITLES,
    PART_TITLES,
    REGION_TITLES,
)
from ratta._inputs.tables.csv_files import Table, long_cell, read_table, table_from, title, unguarded
from ratta._inputs.tables.workbooks import UNREAD_SPREADSHEETS, WORKBOOK_SUFFIXES, read_workbook

_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", *WORKBOOK_SUFFIXES, *UNREAD_SPREADSHEETS)
# How the files of `classify` and of `eval --predictions` begin.
_OWN_CSV = ("image,label,score,initial_label,", "image,truth,method,")
_OWN_OPENINGS = tuple(opening.encode() for opening in (*_OWN_CSV, '{"image":'))
_TABLE_FOR_PEOPLE = re.compile(r"label +score +before +score +image\s")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_PARQUET_ROW = re.compile(r"(.+\.parquet)#([0-9]+)", re.DOTALL)


class Entry(NamedTuple):
    path: str
    label: str
    """Empty if the image has none."""
    row: int | None = None
    """The image's place in a parquet file."""
    failed: bool = False
    """Whether ratta could not read the image when it wrote the row."""
    number: int | None = None
    """The row's number in a label file, as a spreadsheet shows it."""
    id: str = ""
    by: str = ""
    """Who gave the label, if the file says."""
    model_label: str = ""
    """The model's answer when the row was exported."""
    from_classify: bool = False
    unit: str = "row"
    """What `number` counts."""


def is_label_file(path: Path) -> bool:
    """Known by its suffix, or else by its opening, since ratta writes under any name."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            opening = file.read(len(codecs.BOM_UTF8) + max(map(len, _OWN_OPENINGS)))
        return opening.removeprefix(codecs.BOM_UTF8).startswith(_OWN_OPENINGS)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None


def read_label_file(path: Path, names: Collection[str]) -> tuple[list[Entry], list[str]]:
    """The rows, each with the path at which its image lies, and notes on how they were read."""
    entries, notes = read_as_written(path, names)
    entries, doubtful = _located(entries, path)
    if doubtful:
        notes.append(
            f"{counted(doubtful, 'path names', 'paths name')} one file beside {path} and another in the "
            "working folder; the first was taken."
        )
    return entries, notes


def read_as_written(path: Path, names: Collection[str]) -> tuple[list[Entry], list[str]]:
    """The rows, with no search for their images, and notes on how they were read."""
    suffix = path.suffix.lower()
    if suffix in UNREAD_SPREADSHEETS:
        raise UsageError(f'{path} is a kind of spreadsheet that is not read; save it as .xlsx or "CSV UTF-8"')
    is_json = False
    notes: list[str] = []
    if suffix in WORKBOOK_SUFFIXES:
        table, notes = read_workbook(path, IMAGE_TITLES, label_tables.has_labels)
    else:
        text = _read(path)
        if is_task_list(text):
            return _entries(read_tasks(text, path), path, names, unit="task")
        if _TABLE_FOR_PEOPLE.match(text):
            raise UsageError(f"{path} is a table for reading; write it again with --format csv or jsonl")
        is_json = text.lstrip().startswith("{")
        table = _json_lines(text, path) if is_json else _csv(text, path)
    entries, more_notes = _entries(table, path, names)
    notes += more_notes
    if label_tables.is_from_eval(table):
        # Each method has a row for every image.
        entries = list({entry._replace(number=None): entry for entry in entries}.values())
        notes.append(f'The labels are the "truth" column of {path}, not the answers of its methods.')
    if not is_json:
        entries = [_without_guards(entry, path, names) for entry in entries]
    return entries, notes


def _read(path: Path) -> str:
    try:
        LABEL_FILE_MB.check(path.stat().st_size / MEGA, str(path))
        # A file name that is not UTF-8 was written as the bytes that it is.
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    if "\0" in text:
        raise _not_utf8(path)
    return text


def _not_utf8(path: Path) -> UsageError:
    return UsageError(f'{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")')


def _csv(text: str, path: Path) -> Table:
    if not text.startswith(_OWN_CSV):
        return read_table(re.sub(r"\r\n?", "\n", text), str(path), IMAGE_TITLES)
    # Nothing is guessed or trimmed here, because a file's name may begin with a space.
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), strict=True))
    except csv.Error as error:
        if "field limit" in str(error):
            raise long_cell(f"{path}: a cell") from None
        raise UsageError(f"{path} is not valid CSV: {first_line(error)}") from None
    return table_from(rows, header_at=0)


def _json_lines(text: str, path: Path) -> Table:
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UsageError(f"{path} is not JSON Lines: line {number} is not one whole object")
        if isinstance(record.get("label"), list | dict):
            raise UsageError(f"{path}: line {number} must give one label, as text")
        records[number] = _flat(record)
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    if not set(header) & set(LABEL_TITLES):  # Every label may be null.
        header.append("label")
    rows = [[str(record.get(key, "")) for key in header] for record in records.values()]
    return Table(header, rows, list(records))


def _flat(record: dict[str, Any]) -> dict[str, object]:
    """A JSON line as the row that CSV would have."""
    cells: dict[str, object] = {
        title(key): value for key, value in record.items() if isinstance(value, str | int | float)
    }
    if isinstance(initial := record.get("initial"), dict):
        cells[INITIAL_LABEL] = str(initial.get("label"))
    elif "score" in record and isinstance(record.get("top"), list):
        cells[INITIAL_LABEL] = ""
    if isinstance(region := record.get("region"), dict):
        cells |= {name: region.get(name, "") for name in REGION_TITLES}
    return cells


def _entries(
    table: Table, path: Path, names: Collection[str], unit: str = "row"
) -> tuple[list[Entry], list[str]]:
    table, files, labels, notes = label_tables.find_columns(table, names, str(path))
    errors = table.column(["error"])
    ids = table.column(label_tables.ID_TITLES)
    authors = table.column(["by"])
    model_labels = table.column(["model label"])
    own = table if label_tables.is_own(table) else Table(None, [], [])
    parts = {name: at for name in PART_TITLES if (at := own.column([name])) is not None}
    frames = own.column(["frames"])
    # In a user's own table of defects, a labelled row's "error" is not a failure to read it.
    is_from_classify = INITIAL_LABEL in (table.header or ())
    entries = []
    for number, row in zip(table.numbers, table.rows, strict=True):
        if _cell(row, frames).strip():
            continue
        where = f"{path}: {unit} {number}"
        image_id = _cell(row, ids).strip()
        file = image_path(_cell(row, files)) or image_id
        label = _cell(row, labels).strip()
        check_length(max(file, label, key=len), f"{where}: a cell")
        if label and not file:
            raise UsageError(f"{where} ({quoted(', '.join(row))}) needs both a path and a label")
        if _UNDECODED_BYTE.search(label):
            raise _not_utf8(path)
        part = label_tables.part_in({name: _cell(row, at).strip() for name, at in parts.items()}, where)
        if part != WHOLE and file != image_id and split_name(file)[1] != part:
            file = part_name(file, part)
        failed = bool(_cell(row, errors).strip()) and (is_from_classify or not label)
        entry = Entry(
            file,
            "" if failed else label,
            failed=failed,
            number=number,
            id=image_id,
            by=title(unicodedata.normalize("NFKC", _cell(row, authors))),
            model_label=_cell(row, model_labels).strip(),
            from_classify=is_from_classify,
            unit=unit,
        )
        entries.append(entry)
    if summaries := len(table.rows) - len(entries):
        notes.append(f"Passed over {counted(summaries, 'summary', 'summaries')} of whole files in {path}.")
    return entries, notes


def _cell(row: Sequence[str], column: int | None) -> str:
    return row[column] if column is not None and column < len(row) else ""


def _without_guards(entry: Entry, table: Path, names: Collection[str]) -> Entry:
    """An apostrophe stays only where it is part of a class's name or of a file's."""
    file = unguarded(entry.path)
    if file != entry.path and not _find(file, table) and _find(entry.path, table):
        file = entry.path
    label, model_label = (
        name if name in names else unguarded(name) for name in (entry.label, entry.model_label)
    )
    return entry._replace(path=file, label=label, model_label=model_label)


def _located(entries: list[Entry], table: Path) -> tuple[list[Entry], int]:
    """Also counts the paths that could mean either of two files."""
    entries = [_with_parquet_row(entry, table) for entry in entries]
    written = {entry.path for entry in entries if entry.label}
    found = {name: _find(name, table) for name in written}
    if not any(found.values()):
        found = _from_a_folder_above(written, table) or found
    if any(file is None and _UNDECODED_BYTE.search(name) for name, file in found.items()):
        raise _not_utf8(table)
    doubtful = sum(
        os.path.isfile(name) and not os.path.samefile(name, file) for name, file in found.items() if file
    )
    located = []
    for entry in entries:
        file = found.get(entry.path) or _beside(entry.path, table)
        located.append(entry._replace(path=str(file)))
    return located, doubtful


def _with_parquet_row(entry: Entry, table: Path) -> Entry:
    match = _PARQUET_ROW.fullmatch(entry.path)
    if match is None or _find(entry.path, table):
        return entry
    return entry._replace(path=match[1], row=int(match[2]))


def _beside(name: str, table: Path) -> Path:
    return table.parent / os.path.expanduser(name)


def places(name: str, folder: str) -> list[str]:
    """Where a path in a label file in `folder` may lead, the likeliest first."""
    beside = [
        os.path.expanduser(name),
        name.replace("\\", "/"),  # From Windows.
        os.path.expanduser(name.strip()),
    ]
    likeliest, *others = (os.path.join(folder, each) for each in dict.fromkeys(beside))
    # `classify` writes paths as they were typed, so they may start in the working folder.
    return list(dict.fromkeys([likeliest, name, *others]))


def _find(name: str, table: Path) -> Path | None:
    return next(map(Path, filter(_exists, places(name, str(table.parent)))), None)


def _exists(name: str) -> bool:
    file, _ = split_name(name)
    return os.path.exists(file)


def _from_a_folder_above(names: Collection[str], table: Path) -> dict[str, Path | None]:
    """After `classify photos -o out/x.csv`, the paths start in a folder above the table."""
    for folder in table.resolve().parents:
        if all(_exists(str(folder / name)) for name in names):
            return {name: folder / name for name in names}
    return {}
