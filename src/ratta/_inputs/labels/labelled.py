"""Labelled images: class folders, a file of paths and labels, or Hugging Face parquet."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.labels.class_folders import RECORD, SHEET, read_class_folders
from ratta._inputs.labels.entries import Author, FoundLabels, LabelEntry, splits_in_words, two_answers
from ratta._inputs.labels.label_files import is_label_file, read_label_file
from ratta._inputs.labels.label_tables import LABEL_TITLES
from ratta._inputs.tables.csv_files import legible

_UNKNOWN_LABELS_LISTED = 5


class LabelledItem(NamedTuple):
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
    items: list[LabelledItem]
    notes: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    """The paths of the images that are labelled "none of these"."""


def read_labelled(data: PathInput, classes: Classes | None, uses_rejected: bool = False) -> Labelled:
    """Read examples. With no `classes`, their labels are the classes."""
    path = Path(existing(data))
    found = read_found(path, classes)
    if splits := splits_in_words(found.entries):
        # Examples teach, so they must not include what a test is later run on.
        taught = [entry for entry in found.entries if entry.split.startswith("train")]
        taken = "only the training split was read" if taught else "all were read"
        note = f"Of the splits of {path}, {splits}, {taken}."
        found = replace(found, entries=taught or found.entries, notes=[note, *found.notes])
    return match_found(found, path, classes, uses_rejected)


def match_found(
    found: FoundLabels, path: Path, classes: Classes | None, for_examples: bool = False
) -> Labelled:
    found, has_guesses = _without_guesses(found, path, for_examples)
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
            items.append(LabelledItem(entry.path, positions[entry.label], entry.row))
        elif entry.label:
            rejected.append(_image_name(entry.path, entry.row))
    notes = [*found.notes, *_left_out(found.entries, 0 if for_examples else len(rejected), path)]
    if not items and not (classes.names and (rejected or (has_guesses and for_examples))):
        raise UsageError(" ".join([f"found no labelled images in {path}.", *notes[-2:]]))
    empty = [name for name in found.folders if name in positions and name not in used and not has_guesses]
    notes += [f"The class folder {name} holds no images." for name in empty]
    return Labelled(classes, items, notes, rejected)


def match_labels(
    labels: Sequence[str], names: Sequence[str], origin: str, as_folders: bool = False
) -> dict[str, int]:
    """Return each label's class. "none of these" is left out, and an unknown label is refused."""
    meanings = label_meanings(labels, names, as_folders)
    if unknown := [label for label in labels if label not in meanings]:
        listed = ", ".join(map(quoted, unknown[:_UNKNOWN_LABELS_LISTED]))
        if len(unknown) > _UNKNOWN_LABELS_LISTED:
            listed += ", ..."
        raise UsageError(f"{origin} has {counted(len(unknown), 'label')} matching no class: {listed}")
    return {label: position for label, position in meanings.items() if position is not None}


def label_meanings(labels: Iterable[str], names: Sequence[str], as_folders: bool) -> dict[str, int | None]:
    """Return the class of each known label. None is "none of these", unless a class is so named.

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


def _refuse_two_answers(entries: Iterable[LabelEntry], positions: Mapping[str, int], origin: Path) -> None:
    firsts: dict[tuple[str, int | None], LabelEntry] = {}
    for entry in entries:
        if not entry.label:
            continue
        if entry.point:
            raise UsageError(f"{origin} labels points, which only a project can take, with `project label`")
        first = firsts.setdefault((os.path.abspath(entry.path), entry.row), entry)
        if positions.get(first.label) != positions.get(entry.label):
            raise UsageError(f"{origin}: {two_answers(first, entry)}")


def sample(items: Sequence[LabelledItem], limit: int | None, seed: int) -> list[LabelledItem]:
    """Take up to `limit` items from the classes in turn, and shuffle them for the methods that stream."""
    if not items:
        raise UsageError(f'found no image of any class: every label is "{NO_LABEL}"')
    groups: dict[int, list[LabelledItem]] = {}
    for item in sorted(items, key=lambda item: (item.label, item.path, item.row or 0)):
        groups.setdefault(item.label, []).append(item)
    random = np.random.default_rng(seed)
    turns = _shuffled(list(groups), random)
    queues = [_shuffled(groups[label], np.random.default_rng([seed, label])) for label in turns]
    in_turn = [item for one_of_each in zip_longest(*queues) for item in one_of_each if item]
    return _shuffled(in_turn[:limit], random)


def _shuffled(values: list, random: np.random.Generator) -> list:
    return [values[at] for at in random.permutation(len(values))]


def as_files(items: Sequence[LabelledItem], folder: Path) -> list[str]:
    """Return a file for each item. Those in parquet are written into `folder`."""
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


def read_found(path: Path, classes: Classes | None) -> FoundLabels:
    names = set(classes.names if classes else ())
    if path.suffix == ".parquet" and not path.is_dir():
        return FoundLabels(_from_parquet(path))
    if is_label_file(path):
        return read_label_file(path, names)
    if not path.is_dir():
        raise UsageError(
            f"{path} is not labelled data: give class folders, CSV, .xlsx, JSON Lines or parquet"
        )
    if parquets := sorted(file for file in path.glob("*.parquet") if not file.is_dir()):
        return FoundLabels([entry for file in parquets for entry in _from_parquet(file)])
    return read_class_folders(path, names)


def _without_guesses(found: FoundLabels, path: Path, for_examples: bool) -> tuple[FoundLabels, bool]:
    """Leave out the labels that no person is known to stand behind, and say whether there were any."""
    guessed = [entry for entry in found.entries if entry.label and entry.author is not Author.PERSON]
    if not guessed:
        return found, False
    labels = counted(len(guessed), "label")
    confirm = 'give the table a column "by" that says "person"'
    if found.folders:
        confirm = f"delete {' and '.join(name for name in (RECORD, SHEET) if (path / name).exists())} there"
    is_foreign = all(entry.stamp is None for entry in guessed)
    advice = "" if is_foreign else f" If you have checked them all, {confirm}."
    if not for_examples and any(entry.from_classify for entry in guessed):
        # The corrections alone would test only the model's errors.
        raise UsageError(f"{path} cannot be the truth: {labels} there came from `classify`.{advice}")
    note = f"Left out {labels} of {path} that a model may have given.{advice}"
    entries = [each for each in found.entries if each.author is Author.PERSON or not each.label]
    return replace(found, entries=entries, notes=[*found.notes, note]), True


def _left_out(entries: Sequence[LabelEntry], rejected: int, origin: Path) -> list[str]:
    """Return a note if any image was left out."""
    counts = {
        "with no label": sum(not entry.label and not entry.failed for entry in entries),
        "with an error": sum(entry.failed for entry in entries),
        f'labelled "{NO_LABEL}"': rejected,
    }
    causes = ", ".join(f"{count:,} {cause}" for cause, count in counts.items() if count)
    return [f"Left out {counted(sum(counts.values()), 'image')} of {origin}: {causes}."] if causes else []


def _from_parquet(path: Path) -> list[LabelEntry]:
    try:
        schema = pq.read_schema(path)
        names = image_parquet.label_names(schema)
        column = image_parquet.label_column(schema, LABEL_TITLES)
        if column is None or image_parquet.image_column(schema) is None:
            raise UsageError(f"{path} needs a column of images and a column of labels")
        labels = pq.read_table(path, columns=[column])[column].to_pylist()
        has_splits = "split" in schema.names
        splits = (
            pq.read_table(path, columns=["split"])["split"].to_pylist() if has_splits else [""] * len(labels)
        )
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {first_line(error)}") from None
    named: dict[object, str] = dict(enumerate(names.get(column, [])))
    named[None] = ""
    if column in names:
        named[image_parquet.WITHHELD] = ""
    return [
        LabelEntry(str(path), named.get(label, str(label)), row, split=str(split or "").casefold())
        for row, (label, split) in enumerate(zip(labels, splits, strict=True))
    ]
