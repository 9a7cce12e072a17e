"""A label file or class folders, matched to a project's classes and to the images of its index."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ratta._base.errors import ImageError, UsageError
from ratta._base.parts import WHOLE, group_of, part_id, part_name, split_name
from ratta._base.samples import Sample, group_key
from ratta._base.work import counted, progress
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.images.pictures import sample_id
from ratta._inputs.labels.label_files import Entry, is_label_file, places, read_as_written
from ratta._inputs.labels.labelled import Found, label_meanings, read_class_folders, two_answers
from ratta._project.images import held_in_parts

FOLDER_SHEET = "ratta-labels.csv"
"""At the root of exported class folders, it says who gave each label."""
_FAULTS_LISTED = 5
_RIVALS_LISTED = 2
_BY_MODEL = "model"
_FROM_CLASSIFY = (
    "{} was written by `ratta classify`: each row that you did not correct is the model's own answer, but "
    "is taken as your label. If you did not check them all, run `ratta project undo`, and correct a file "
    "from `ratta project export` instead."
)
_HASH = re.compile("[0-9a-f]{64}")


class ImportedLabels(NamedTuple):
    labels: list[tuple[str, int | None]]
    """Each image's id, once, with its class's position, or None for "none of these"."""
    notes: list[str]
    by_model: set[str]
    """The ids that the model labelled, with no record of its answer then. They may be corrections or not."""


class _NoSuchImageError(Exception):
    """An entry does not lead to one image of the index."""


def read_labels(source: PathInput, names: Sequence[str], images: Sequence[Sample]) -> ImportedLabels:
    """All the labels in `source`, or a UsageError that names the faulty rows."""
    path = Path(existing(source))
    found = _read(path, set(names))
    entries = [entry for entry in found.entries if entry.label]
    meanings = label_meanings({entry.label for entry in entries}, names, as_folders=path.is_dir())
    finder = _ImageFinder(images, os.path.abspath(path.parent))

    firsts: dict[str, Entry] = {}
    by_person = set()
    faults = []
    with progress("Finding images", len(entries)) as bar:
        for entry in entries:
            bar.update()
            if entry.label not in meanings:
                faults.append(f"{_where(entry)}: {entry.label!r} matches no class")
                continue
            try:
                image_id = finder.find(entry)
            except _NoSuchImageError as fault:
                faults.append(f"{_where(entry)}: {fault}" if entry.number else str(fault))
                continue
            first = firsts.setdefault(image_id, entry)
            if meanings[first.label] != meanings[entry.label]:
                faults.append(two_answers(first, entry))
            if entry.by != _BY_MODEL:
                by_person.add(image_id)
    if faults:
        raise UsageError(_refusal(path, faults))

    notes = list(found.notes)
    if empty := len(found.entries) - len(entries):
        notes.append(f"Passed over {counted(empty, found.entries[0].unit)} of {path} with no label.")
    if any(entry.from_classify for entry in entries):
        notes.append(_FROM_CLASSIFY.format(path))
    labels = {image_id: meanings[entry.label] for image_id, entry in firsts.items()}
    if path.is_dir():
        guesses = _guesses_in_folders(path, set(names), firsts.keys())
    else:
        guesses = {key: entry.model_label for key, entry in firsts.items() if key not in by_person}
    known = label_meanings(set(guesses.values()) - {""}, names, as_folders=False)
    answers = {key: known[name] for key, name in guesses.items() if name in known}
    if unchanged := {key for key, answer in answers.items() if labels[key] == answer}:
        notes.append(passed_over(len(unchanged), path))
    kept = [(key, label) for key, label in labels.items() if key not in unchanged]
    return ImportedLabels(kept, notes, guesses.keys() - answers.keys())


def passed_over(count: int, source: Path) -> str:
    """The note on labels that are only the model's own answers."""
    if source.is_dir():
        return (
            f"Passed over {counted(count, 'image')} that the model sorted and nobody moved. "
            f'To confirm one, change its "by" to "person" in {FOLDER_SHEET}.'
        )
    return (
        f"Passed over {counted(count, 'row')} with the model's own answer. "
        'To confirm one, change its "by" to "person".'
    )


def _guesses_in_folders(root: Path, names: set[str], image_ids: Collection[str]) -> dict[str, str]:
    """The class in which the model put each image, if the folders are an export."""
    if not (root / FOLDER_SHEET).is_file():
        return {}
    rows, _ = read_as_written(root / FOLDER_SHEET, names)
    return {row.id: row.model_label for row in rows if row.by == _BY_MODEL and row.id in image_ids}


def _read(path: Path, names: set[str]) -> Found:
    if path.is_dir():
        found = read_class_folders(path.absolute(), names)
    elif is_label_file(path):
        found = Found(*read_as_written(path, names))
    else:
        raise UsageError(
            f"{path} is not a label file: give a CSV, TSV, JSON Lines or class folders, "
            "an .xlsx workbook or Label Studio's JSON"
        )
    if not found.entries:
        raise UsageError(" ".join([f"found no images in {path}.", *found.notes]))
    return found


def _where(entry: Entry) -> str:
    return f"{entry.unit} {entry.number}" if entry.number else entry.path


def _refusal(path: Path, faults: Sequence[str]) -> str:
    listed = "; ".join(faults[:_FAULTS_LISTED])
    if len(faults) > _FAULTS_LISTED:
        listed += f"; and {counted(len(faults) - _FAULTS_LISTED, 'more fault')}"
    return f"{path}: {listed}"


class _ImageFinder:
    """Finds the image that an entry means, by the surest sign that it has."""

    def __init__(self, images: Sequence[Sample], folder: str) -> None:
        """Relative paths start in `folder`, or else in the working folder."""
        self._images = images
        self._folder = folder
        self._by_id = {image.id: image for image in images}
        self._by_source: dict[str, list[Sample]] = defaultdict(list)
        for image in images:
            self._by_source[_composed(image.source)].append(image)
        self._by_ending: dict[int, dict[tuple[str, ...], list[Sample]]] = {}
        self._hash_of = cache(_hash_of)  # A clip is read once, however many of its frames are named.

    def find(self, entry: Entry) -> str:
        named = self._named(entry.path)
        stated = entry.id if entry.id in self._by_id else entry.id.lower()
        if stated in self._by_id:
            if named and not any(_fits(stated, image) for image in named):
                source = self._by_id[stated].source
                raise _NoSuchImageError(f"the id and the path disagree: the id is {source}, not {entry.path}")
            return stated
        if not named:
            if parts := self._parts_of(entry.path):
                raise _NoSuchImageError(held_in_parts(entry.path, [image.source for image in parts]))
            raise _NoSuchImageError(f"{entry.path} is not in the index")
        # Any other id is the user's own numbering.
        if _HASH.fullmatch(stated):
            raise _NoSuchImageError(f"the id and the path disagree: {entry.path} has another id in the index")
        if len(named) > 1:
            rivals = ", ".join(image.source for image in named[:_RIVALS_LISTED])
            raise _NoSuchImageError(
                f"{entry.path} is ambiguous: it fits {len(named):,} images of the index, such as {rivals}; "
                "give the whole path or the id"
            )
        return named[0].id

    def _named(self, name: str) -> list[Sample]:
        """Every image that a cell may mean. No file is read while its path settles the matter."""
        if image := self._by_id.get(name) or self._by_id.get(name.lower()):
            return [image]
        if len(as_indexed := self._by_source.get(name, [])) == 1:
            return as_indexed
        path, part = split_name(name)
        if part != WHOLE and any(map(os.path.isfile, self._places(name))):
            path, part = name, WHOLE
        name = part_name(path, part)
        paths = self._places(name)
        at_paths = _distinct(
            image for path in (name, *paths) for image in self._by_source.get(_composed(path), ())
        )
        # A file beside the label file comes before an indexed one in the working folder.
        is_likeliest = _composed(paths[0]) in self._by_source
        if len(at_paths) == 1 and is_likeliest:
            return at_paths
        files = list(filter(os.path.isfile, self._places(path)))
        if not files:
            return at_paths or self._ending_in(_steps(name))
        hashes = (part_id(self._hash_of(file), part) for file in files)
        if copies := _distinct(self._by_id[each] for each in hashes if each in self._by_id):
            return copies
        # The file is another picture than its namesakes, unless the index never saw their bytes.
        return at_paths or [image for image in self._ending_in(_steps(name)[-1:]) if image.imported]

    def _places(self, name: str) -> list[str]:
        return list(dict.fromkeys(map(os.path.abspath, places(name, self._folder))))

    def _parts_of(self, name: str) -> list[Sample]:
        """The frames, tiles or boxes of the file that a cell means."""
        ending = _steps(name)
        namesakes = self._parts_by_file_name.get(ending[-1:], [])
        if files := list(filter(os.path.isfile, self._places(name))):
            groups = {group_of(self._hash_of(file)) for file in files}
            return [image for _, image in namesakes if group_of(image.id) in groups]
        return [image for steps, image in namesakes if steps[-len(ending) :] == ending]

    @cached_property
    def _parts_by_file_name(self) -> dict[tuple[str, ...], list[tuple[tuple[str, ...], Sample]]]:
        """Each with the steps of its file's path."""
        found = defaultdict(list)
        for image in self._images:
            path, part = split_name(image.source)
            if part != WHOLE:
                steps = _steps(path)
                found[steps[-1:]].append((steps, image))
        return found

    def _ending_in(self, ending: tuple[str, ...]) -> list[Sample]:
        depth = len(ending)
        if depth not in self._by_ending:
            endings = self._by_ending[depth] = defaultdict(list)
            for image in self._images:
                endings[_steps(image.source)[-depth:]].append(image)
        return self._by_ending[depth].get(ending, [])


def _fits(image_id: str, named: Sample) -> bool:
    """A row may give a part's id beside the path of its whole file."""
    is_of_that_file = group_key(image_id) == group_key(named.id)
    return image_id == named.id or (is_of_that_file and split_name(named.source)[1] == WHOLE)


def _distinct(images: Iterable[Sample]) -> list[Sample]:
    return list({image.id: image for image in images}.values())


def _composed(path: str) -> str:
    """macOS stores an accent apart from its letter, and a keyboard types them as one."""
    return unicodedata.normalize("NFC", path)


def _steps(path: str) -> tuple[str, ...]:
    return tuple(part for part in _composed(path).replace("\\", "/").split("/") if part != ".")


def _hash_of(path: str) -> str:
    try:
        return sample_id(path)
    except ImageError as error:
        raise _NoSuchImageError(f"{path}: {error}") from None
