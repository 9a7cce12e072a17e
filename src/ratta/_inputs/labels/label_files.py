"""Files of paths and labels: a user's CSV or workbook, other tools' exports, and what ratta writes."""

import codecs
import csv
import io
import json
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ratta._base.errors import UsageError, first_line
from ratta._base.limits import LABEL_FILE_MB, MEGA
from ratta._base.parts import split_name
from ratta._base.text import check_length, quoted
from ratta._base.work import counted
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.files.zips import file_on_disk
from ratta._inputs.labels import camtrap_dp, field_tables, label_tables
from ratta._inputs.labels.entries import MODEL_LABEL, SEPARATOR, FoundLabels, LabelEntry, names_in
from ratta._inputs.labels.label_studio import is_task_list, read_tasks
from ratta._inputs.labels.label_tables import IMAGE_TITLES, INITIAL_LABEL, LABEL_TITLES, REGION_TITLES, Titles
from ratta._inputs.tables.csv_files import Table, long_cell, table_from, title, unguarded
from ratta._inputs.tables.table_files import (
    AnyPath,
    files_in_zip,
    folder_of,
    not_utf8,
    parse_csv,
    size_of,
    table_text,
)
from ratta._inputs.tables.workbooks import UNREAD_SPREADSHEETS, WORKBOOK_SUFFIXES, read_workbook

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json")
_SUFFIXES = (*_TEXT_SUFFIXES, ".zip", *WORKBOOK_SUFFIXES, *UNREAD_SPREADSHEETS)
# How the files of `classify` and of `eval --predictions` begin.
_OWN_CSV = ("image,label,score,initial_label,", "image,truth,method,")
_OWN_OPENINGS = tuple(opening.encode() for opening in (*_OWN_CSV, '{"image":'))
_TABLE_FOR_PEOPLE = re.compile(r"(label +score +before +score +image|image +label +score +\w+)\s")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_PARQUET_ROW = re.compile(r"(.+\.parquet)#([0-9]+)", re.DOTALL)
_ECOTAXA_TABLE = re.compile(r"ecotaxa.*\.tsv", re.IGNORECASE)
_CAMTRAP_FILES = (camtrap_dp.DESCRIPTOR, "observations.csv")
_ANY_TITLES = Titles()


def is_label_file(path: Path) -> bool:
    """A file is known by its suffix or, since ratta writes under any name, by its opening.

    The folder of a Camtrap DP or of an EcoTaxa export counts as one file.
    """
    if path.is_dir():
        files = set(os.listdir(path))
        return {"media.csv", "observations.csv"} <= files or any(map(_ECOTAXA_TABLE.fullmatch, files))
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            opening = file.read(len(codecs.BOM_UTF8) + max(map(len, _OWN_OPENINGS)))
        return opening.removeprefix(codecs.BOM_UTF8).startswith(_OWN_OPENINGS)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None


def read_label_file(path: Path, names: Collection[str]) -> FoundLabels:
    """Read the rows, each with the path at which its image lies."""
    found = read_as_written(path, names)
    entries, doubtful = _located(found.entries, path / "table" if path.is_dir() else path)
    if doubtful:
        found.notes.append(
            f"{counted(doubtful, 'path names', 'paths name')} one file beside {path} and another in the "
            "working folder; the first was taken."
        )
    return replace(found, entries=entries)


def read_as_written(path: Path, names: Collection[str], chosen: Titles = _ANY_TITLES) -> FoundLabels:
    """Read the rows, with no search for their images."""
    suffix = path.suffix.lower()
    if suffix in UNREAD_SPREADSHEETS:
        raise UsageError(f'{path} is a kind of spreadsheet that is not read; save it as .xlsx or "CSV UTF-8"')
    if path.is_dir():
        found = _read_bundle(sorted(path.iterdir()), path, names, chosen)
    elif path.name == camtrap_dp.DESCRIPTOR:
        found = _read_bundle([path], path, names, chosen)
    elif suffix == ".zip":
        with files_in_zip(path) as files:
            found = _read_bundle(files, path, names, chosen)
    elif suffix in WORKBOOK_SUFFIXES:
        table, notes = read_workbook(path, _header_titles(chosen), lambda each: _is_wanted(each, chosen))
        found = _unguarded(_read_table(table, path, names, chosen), path, names)
        found.notes[:0] = notes
    else:
        found = _read_text(path, names, chosen)
    for entry in found.entries:
        check_length(max(entry.path, entry.label, key=len), f"{path}: {entry.where}: a cell")
        if entry.label and not entry.path:
            raise UsageError(f"{path}: {entry.where} ({quoted(entry.label)}) needs both a path and a label")
        if _UNDECODED_BYTE.search(entry.label):
            raise not_utf8(path)
    return found


def _read_bundle(files: Sequence[AnyPath], path: Path, names: Collection[str], chosen: Titles) -> FoundLabels:
    """Read the tables of a folder or a zip."""
    files = [file for file in files if not file.name.startswith(".")]
    if packages := {str(file.parent): folder_of(file) for file in files if file.name in _CAMTRAP_FILES}:
        if len(packages) > 1:
            raise UsageError(f"{path} holds several data packages; unpack it, and give one")
        package = camtrap_dp.Package(*packages.values())
        return _unguarded(camtrap_dp.read_package(package, names), path, names)
    tables = [file for file in files if file.name.lower().endswith(".tsv")]
    tables = [file for file in tables if _ECOTAXA_TABLE.fullmatch(file.name)] or tables
    if not tables:
        raise UsageError(f"{path} holds neither an EcoTaxa table nor a Camtrap DP")
    LABEL_FILE_MB.check(sum(map(size_of, tables)) / MEGA, f"{path}, unpacked,")
    read = [_read_text(table, names, chosen) for table in tables]
    entries = [
        entry._replace(unit=f"{table.name} row") if len(tables) > 1 else entry
        for table, found in zip(tables, read, strict=True)
        for entry in found.entries
    ]
    return FoundLabels(entries, [note for found in read for note in found.notes], doubt=read[0].doubt)


def _read_text(path: AnyPath, names: Collection[str], chosen: Titles) -> FoundLabels:
    text = table_text(path)
    if is_task_list(text):
        return label_tables.read_entries(read_tasks(text, path), path, names, chosen, "task")
    if _TABLE_FOR_PEOPLE.match(text):
        raise UsageError(f"{path} is a table for reading; write it again with --format csv or jsonl")
    if text.lstrip().startswith("{"):
        return _read_table(_json_lines(text, path), path, names, chosen)
    return _unguarded(_read_table(_csv(text, path, chosen), path, names, chosen), path, names)


def _read_table(table: Table, path: AnyPath, names: Collection[str], chosen: Titles) -> FoundLabels:
    table = label_tables.with_header(table, names)
    table.check_widths(str(path))
    titles = {name.replace(" ", "") for name in table.header or ()}
    if {"deploymentid", "mediaid"} <= titles and not chosen.image:
        observations = table if "observationid" in titles else None
        if observations or not (chosen.label or label_tables.has_labels(table)):
            return camtrap_dp.read_package(camtrap_dp.Package(folder_of(path)), names, observations)
    if not (chosen.label or label_tables.has_labels(table)):
        table, notes = label_tables.with_flags_joined(table, names, path)
        if notes:
            found = _read_table(table, path, names, chosen)
            return replace(found, notes=[*notes, *found.notes])
    of_a_tool = field_tables.read_field_table(table, path, names, chosen)
    return of_a_tool or label_tables.read_entries(table, path, names, chosen, "row")


def _header_titles(chosen: Titles) -> list[str]:
    return [*IMAGE_TITLES, *field_tables.HEADER_TITLES, *(title(name) for name in chosen if name)]


def _is_wanted(table: Table, chosen: Titles) -> bool:
    return title(chosen.label) in (table.header or ()) if chosen.label else label_tables.has_labels(table)


def _csv(text: str, path: AnyPath, chosen: Titles) -> Table:
    if not text.startswith(_OWN_CSV):
        return parse_csv(text, path, _header_titles(chosen))
    # Nothing is guessed or trimmed here, because a file's name may begin with a space.
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), strict=True))
    except csv.Error as error:
        if "field limit" in str(error):
            raise long_cell(f"{path}: a cell") from None
        raise UsageError(f"{path} is not valid CSV: {first_line(error)}") from None
    return table_from(rows, header_at=0)


def _json_lines(text: str, path: AnyPath) -> Table:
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
        records[number] = _flat(record)
        if isinstance(record.get("label"), list | dict) or record.get("labels") is not None:
            records[number]["label"] = _one_text(record, f"{path}: line {number}")
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    if not set(header) & set(LABEL_TITLES):  # Every label may be null.
        header.append("label")
    rows = [[str(record.get(key, "")) for key in header] for record in records.values()]
    return Table(header, rows, list(records))


def _one_text(record: dict[str, Any], where: str) -> str:
    """Return the label of a line that lists its classes. ratta writes them twice, and one may be edited."""
    texts = {}
    for value in (record.get("label"), record.get("labels")):
        if isinstance(value, dict) or (
            isinstance(value, list) and not all(isinstance(each, str) for each in value)
        ):
            raise UsageError(f"{where} must give its label as a name, or as a list of names")
        if value is not None:
            text = SEPARATOR.join(value) or NO_LABEL if isinstance(value, list) else str(value)
            texts[frozenset(names_in(text))] = text
    if len(texts) > 1:
        texts.pop(frozenset(names_in(str(record.get(MODEL_LABEL)))), None)
    if len(texts) > 1:
        raise UsageError(f'{where}: "label" and "labels" disagree; change both, or take one away')
    return next(iter(texts.values()))


def _flat(record: dict[str, Any]) -> dict[str, object]:
    """Return a JSON line as the row that CSV would have."""
    cells: dict[str, object] = {
        title(key): value for key, value in record.items() if isinstance(value, str | int | float)
    }
    if isinstance(record.get("initial"), dict) or ("score" in record and isinstance(record.get("top"), list)):
        cells[INITIAL_LABEL] = ""
        match record.get("top"):
            case [{"label": str() as best}, *_]:
                cells.setdefault(title(MODEL_LABEL), NO_LABEL if record.get("rejected") else best)
    if isinstance(region := record.get("region"), dict):
        cells |= {name: region.get(name, "") for name in REGION_TITLES}
    return cells


def _unguarded(found: FoundLabels, table: AnyPath, names: Collection[str]) -> FoundLabels:
    """An apostrophe stays only where it is part of a class's name or of a file's."""

    def bare(entry: LabelEntry) -> LabelEntry:
        file = unguarded(entry.path)
        if file != entry.path and not _find(file, table) and _find(entry.path, table):
            file = entry.path
        label, guess = (name if name in names else unguarded(name) for name in (entry.label, entry.guess))
        return entry._replace(path=file, label=label, guess=guess)

    return replace(found, entries=list(map(bare, found.entries)))


def _located(entries: list[LabelEntry], table: Path) -> tuple[list[LabelEntry], int]:
    """Find each entry's file, and count the paths that could mean either of two files."""
    entries = [_with_parquet_row(entry, table) for entry in entries]
    written = {entry.path for entry in entries if entry.label}
    found = {name: _find(name, table) for name in written}
    if not any(found.values()):
        found = _from_a_folder_above(written, table) or found
    if any(file is None and _UNDECODED_BYTE.search(name) for name, file in found.items()):
        raise not_utf8(table)
    doubtful = sum(
        os.path.isfile(name) and not os.path.samefile(name, file) for name, file in found.items() if file
    )
    located = []
    for entry in entries:
        file = found.get(entry.path) or _beside(entry.path, table)
        located.append(entry._replace(path=str(file)))
    return located, doubtful


def _with_parquet_row(entry: LabelEntry, table: Path) -> LabelEntry:
    match = _PARQUET_ROW.fullmatch(entry.path)
    if match is None or _find(entry.path, table):
        return entry
    return entry._replace(path=match[1], row=int(match[2]))


def _beside(name: str, table: Path) -> Path:
    return table.parent / os.path.expanduser(name)


def places(name: str, folder: str) -> list[str]:
    """List where a path in a label file in `folder` may lead, the likeliest first."""
    beside = [
        os.path.expanduser(name),
        name.replace("\\", "/"),  # From Windows.
        os.path.expanduser(name.strip()),
    ]
    likeliest, *others = (os.path.join(folder, each) for each in dict.fromkeys(beside))
    # `classify` writes paths as they were typed, so they may start in the working folder.
    return list(dict.fromkeys([likeliest, name, *others]))


def _find(name: str, table: AnyPath) -> Path | None:
    return next(map(Path, filter(_exists, places(name, str(table.parent)))), None)


def _exists(name: str) -> bool:
    file, _ = split_name(name)
    return os.path.exists(file_on_disk(file))


def _from_a_folder_above(names: Collection[str], table: Path) -> dict[str, Path | None]:
    """After `classify photos -o out/x.csv`, the paths start in a folder above the table."""
    for folder in table.resolve().parents:
        if all(_exists(str(folder / name)) for name in names):
            return {name: folder / name for name in names}
    return {}
