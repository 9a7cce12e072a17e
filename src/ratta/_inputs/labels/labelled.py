"""Labelled images: class folders, a file of paths and labels, or Hugging Face parquet."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ratta._base.errors import UsageError, first_line
from ratta._base.text import quoted
from ratta._base.work import counted
from ratta._inputs.classes.class_lists import without_mark
from ratta._inputs.classes.folder_names import NO_LABEL, folder_name, folder_names
from ratta._inputs.classes.reader import Classes, match_key, name_key, read_classes
from ratta._inputs.files import image_parquet
from ratta._inputs.files.folders import ImageFiles, PathInput, existing, is_hidden
from ratta._inputs.labels.label_files import Entry, is_label_file, read_label_file
from ratta._inputs.labels.label_tables import LABEL_TITLES
from ratta._inputs.tables.csv_files import legible

_UNKNOWN_LABELS_LISTED = 5


class Item(NamedTuple):
    path: str
    label: int
    row: int | None = None
    """The image's place in a parquet file."""

    @property
    def name(self) -> str:
        return _image_name(self.path, self.row)


@dataclass(frozen=True)
class Labelled:
    classes: Classes
    items: list[Item]
    notes: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    """The paths of the images that are labelled "none of these"."""


@dataclass(frozen=True)
class Found:
    """What the data holds, before its labels are matched to classes."""

    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """The names of the class folders, if the data is such, the empty ones included."""


def read_labelled(data: PathInput, classes: Classes | None, uses_rejected: bool = False) -> Labelled:
    """With no `classes`, the labels in the data are the classes. `uses_rejected` changes only the notes."""
    path = Path(existing(data))
    found = _read(path, set(classes.names) if classes else set())
    used = dict.fromkeys(entry.label for entry in found.entries if entry.label)
    labels = list(dict.fromkeys([*used, *found.folders]))
    if classes is None:
        spellings = {match_key(label): label for label in labels if name_key(label) != NO_LABEL}
        classes = read_classes(sorted(spellings.values())) if spellings else Classes((), ())
        positions = match_labels(labels, classes.names, str(path))
    else:
        positions = match_labels(labels, classes.names, str(path), as_folders=bool(found.folders))
    _refuse_two_answers(found.entries, positions, path)
    items = []
    rejected = []
    for entry in found.entries:
        if entry.label in positions:
            items.append(Item(entry.path, positions[entry.label], entry.row))
        elif entry.label:
            rejected.append(_image_name(entry.path, entry.row))
    notes = [*found.notes, *_left_out(found.entries, 0 if uses_rejected else len(rejected), path)]
    if not items and not (rejected and classes.names):
        raise UsageError(". ".join([f"found no labelled images in {path}", *notes[-1:]]))
    empty = [name for name in found.folders if name in positions and name not in used]
    notes += [f"The class folder {name} holds no images." for name in empty]
    return Labelled(classes, items, notes, rejected)


def match_labels(
    labels: Sequence[str], names: Sequence[str], origin: str, as_folders: bool = False
) -> dict[str, int]:
    """Each label's class. Those that mean "none of these" are left out, and unknown ones are refused."""
    meanings = label_meanings(labels, names, as_folders)
    if unknown := [label for label in labels if label not in meanings]:
        listed = ", ".join(map(quoted, unknown[:_UNKNOWN_LABELS_LISTED]))
        if len(unknown) > _UNKNOWN_LABELS_LISTED:
            listed += ", ..."
        raise UsageError(f"{origin} has {counted(len(unknown), 'label')} matching no class: {listed}")
    return {label: position for label, position in meanings.items() if position is not None}


def label_meanings(labels: Iterable[str], names: Sequence[str], as_folders: bool) -> dict[str, int | None]:
    """The class of each label that is known. None is "none of these", unless a class is so named.

    A name may also be spelled as `--sort-into` spells its folder. Where one class's folder is spelled
    like another's name, `as_folders` says which is meant.
    """
    by_name: dict[str, int | None] = {}
    for position, name in enumerate(names):
        by_name.setdefault(name, position)
    by_folder = {
        folder: None if name is None else by_name[name] for name, folder in folder_names(names).items()
    }
    exact = by_name | by_folder if as_folders else by_name
    loose: dict[str, int | None] = {}
    unnumbered = [(folder_name(name), position) for name, position in by_name.items()]
    escaped = [(legible(name), position) for name, position in by_name.items()]
    spellings = [*by_name.items(), *unnumbered, *by_folder.items(), *escaped]
    for key in (match_key, name_key):
        for spelling, meaning in spellings:
            loose.setdefault(key(spelling), meaning)

    meanings = {}
    for label in labels:
        tries = (
            (exact, unicodedata.normalize("NFC", label)),
            (loose, match_key(label)),
            (loose, name_key(label)),
            (loose, name_key(without_mark(label))),  # The class list has lost the number of "001.Wren".
        )
        if matches := [known[spelling] for known, spelling in tries if spelling in known]:
            meanings[label] = matches[0]
    return meanings


def _refuse_two_answers(entries: Iterable[Entry], positions: Mapping[str, int], origin: Path) -> None:
    firsts: dict[tuple[str, int | None], Entry] = {}
    for entry in entries:
        if not entry.label:
            continue
        first = firsts.setdefault((os.path.abspath(entry.path), entry.row), entry)
        if positions.get(first.label) != positions.get(entry.label):
            raise UsageError(f"{origin}: {two_answers(first, entry)}")


def two_answers(first: Entry, second: Entry) -> str:
    """The fault of two entries that disagree about one image."""
    answers = f"{first.label!r} and {second.label!r}"
    if first.number is None:
        return f"{first.path} and {second.path} are one image with two answers, {answers}"
    if first.number == second.number:
        return f"{first.unit} {first.number} gives {first.path} two answers, {answers}"
    return f"{first.unit}s {first.number} and {second.number} give {first.path} two answers, {answers}"


def sample(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """Up to `limit` items, taken from the classes in turn, and shuffled for the methods that stream."""
    if not items:
        raise UsageError(f'found no image of any class: every label is "{NO_LABEL}"')
    groups: dict[int, list[Item]] = {}
    for item in sorted(items, key=lambda item: (item.label, item.path, item.row or 0)):
        groups.setdefault(item.label, []).append(item)
    random = np.random.default_rng(seed)
    turns = _shuffled(list(groups), random)
    queues = [_shuffled(groups[label], np.random.default_rng([seed, label])) for label in turns]
    in_turn = [item for one_of_each in zip_longest(*queues) for item in one_of_each if item]
    return _shuffled(in_turn[:limit], random)


def _shuffled(values: list, random: np.random.Generator) -> list:
    return [values[at] for at in random.permutation(len(values))]


def as_files(items: Sequence[Item], folder: Path) -> list[str]:
    """A file for each item. Those in parquet are written into `folder`."""
    files = {item: str(folder / str(at)) for at, item in enumerate(items) if item.row is not None}
    wanted = {(item.path, item.row): file for item, file in files.items()}
    for path in dict.fromkeys(item.path for item in files):
        try:
            parquet = pq.ParquetFile(path)
            column = str(image_parquet.image_column(parquet.schema_arrow))
            for row, cells in enumerate(image_parquet.rows(parquet, [column])):
                if file := wanted.get((path, row)):
                    Path(file).write_bytes(image_parquet.image_bytes(cells[column]) or b"")
        except pa.ArrowException as error:
            raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    return [files.get(item, item.path) for item in items]


def _image_name(path: str, row: int | None) -> str:
    return path if row is None else f"{path}#{row}"


def _read(path: Path, names: Collection[str]) -> Found:
    if path.is_dir():
        parquets = sorted(file for file in path.glob("*.parquet") if not file.is_dir())
        if not parquets:
            return read_class_folders(path, names)
        return Found([entry for file in parquets for entry in _from_parquet(file)])
    if path.suffix == ".parquet":
        return Found(_from_parquet(path))
    if is_label_file(path):
        return Found(*read_label_file(path, names))
    raise UsageError(f"{path} is not labelled data: give class folders, CSV, .xlsx, JSON Lines or parquet")


def _left_out(entries: Sequence[Entry], rejected: int, origin: Path) -> list[str]:
    """One note, if any image was."""
    counts = {
        "with no label": sum(not entry.label and not entry.failed for entry in entries),
        "with an error": sum(entry.failed for entry in entries),
        f'labelled "{NO_LABEL}"': rejected,
    }
    causes = ", ".join(f"{count:,} {cause}" for cause, count in counts.items() if count)
    return [f"Left out {counted(sum(counts.values()), 'image')} of {origin}: {causes}."] if causes else []


def read_class_folders(root: Path, names: Collection[str]) -> Found:
    folders = [
        item
        for item in sorted(root.iterdir())
        if item.is_dir() and (item.name in names or not is_hidden(item.name))
    ]
    if loose := list(ImageFiles([root], exclude=folders)):
        raise UsageError(f"{loose[0]} is in no class folder, so it has no label")
    files = {folder.name: ImageFiles([folder]) for folder in folders}
    for found in files.values():
        for folder, cause in found.unreadable_folders.items():
            raise UsageError(f"{folder}: {cause}")
    entries = [Entry(file, label) for label, found in files.items() for file in found]
    notes = []
    if broken := sum(len(found.broken_links) for found in files.values()):
        notes.append(f"Passed over {counted(broken, 'link')} in {root} whose image has moved or gone.")
    return Found(entries, notes, list(files))


def _from_parquet(path: Path) -> list[Entry]:
    try:
        schema = pq.read_schema(path)
        names = image_parquet.label_names(schema)
        column = image_parquet.label_column(schema, LABEL_TITLES)
        if column is None or image_parquet.image_column(schema) is None:
            raise UsageError(f"{path} needs a column of images and a column of labels")
        labels = pq.read_table(path, columns=[column])[column].to_pylist()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    named: dict[object, str] = dict(enumerate(names.get(column, [])))
    named[None] = ""
    if column in names:
        named[image_parquet.WITHHELD] = ""
    return [Entry(str(path), named.get(label, str(label)), row) for row, label in enumerate(labels)]
