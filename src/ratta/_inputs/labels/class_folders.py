"""Class folders, and which of their images ratta itself put where they lie."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ratta._base.errors import ImageError, UsageError
from ratta._base.files import replace_on_success
from ratta._base.work import counted, progress
from ratta._inputs.classes.folder_names import folder_name
from ratta._inputs.files.folders import ImageFiles, is_hidden
from ratta._inputs.files.zips import open_bytes
from ratta._inputs.images.identities import sample_checksum, sample_id
from ratta._inputs.images.part_images import part_id_in
from ratta._inputs.labels.entries import Author, FoundLabels, LabelEntry
from ratta._inputs.labels.label_files import read_as_written

SHEET = "ratta-labels.csv"
"""At the root of exported class folders, this file says who gave each label."""
RECORD = ".ratta-sorted"
"""A line of JSON for each step: a path below the root, and its mark, or null once it has been moved away."""

IdsOf = Callable[[str], Iterable[str | None]]


def digest(path: Path | str) -> str:
    """Return the SHA-256 of a file of any size or kind."""
    with open_bytes(os.fspath(path)) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


class Placements:
    """The files that ratta placed. One that a person has since moved, renamed or changed is that person's."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._file = root / RECORD
        self._marks: dict[str, str | None] = {}
        for line in self._file.read_bytes().splitlines() if self._file.is_file() else ():
            # A line that a stop cut short only leaves its file to the user.
            with suppress(ValueError):
                match json.loads(line):
                    case [str() as name, str() | None as mark]:
                        self._marks[name] = mark

    def folders(self) -> set[Path]:
        """Return the class folders, with those of classes that have since been renamed or dropped."""
        names = {name.partition("/")[0] for name, mark in self._marks.items() if mark}
        return {path for path in self._root.glob("*") if path.name in names}

    def holds(self, path: Path) -> bool:
        mark = self._marks.get(self._name(path))
        return mark is not None and mark == _mark(path)

    def folder_given(self, path: Path) -> str | None:
        """Return the class folder that ratta put a file into, wherever the file lies now."""
        name = self._name(path)
        present = name.partition("/")[0]
        given = self._folders_by_mark.get(_mark(path), set()) if self._marks else set()
        if present in given or (not given and self._marks.get(name)):  # It may have been retouched in place.
            return present
        return min(given, default=None)

    def add(self, path: Path) -> None:
        self._note(path, _mark(path))

    def drop(self, path: Path) -> None:
        self._note(path, None)

    def tidy(self) -> None:
        """A file that is gone is forgotten, so that one which a person puts in its place is theirs."""
        if self._marks:
            kept = (step for step in self._marks.items() if step[1] and os.path.lexists(self._root / step[0]))
            with replace_on_success(self._file) as file:
                file.write("\n".join(map(json.dumps, kept)))

    @cached_property
    def _folders_by_mark(self) -> dict[str | None, set[str]]:
        found = defaultdict(set)
        for name, mark in self._marks.items():
            found[mark].add(name.partition("/")[0])
        return found

    def _note(self, path: Path, mark: str | None) -> None:
        name = self._name(path)
        self._marks[name] = mark
        with self._file.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([name, mark]))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _mark(path: Path) -> str:
    return f"link to {os.readlink(path)}" if path.is_symlink() else digest(path)


def ids_of_copy(path: str) -> Iterable[str | None]:
    """Yield the ids that a file in a class folder may have had in the project that exported it."""
    yield part_id_in(path)
    with suppress(ImageError):
        yield sample_id(path)
        yield sample_checksum(path)


def is_sorted_by_ratta(root: Path) -> bool:
    return (root / SHEET).is_file() or (root / RECORD).is_file()


def read_class_folders(root: Path, names: Collection[str], ids_of: IdsOf = ids_of_copy) -> FoundLabels:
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
    entries = [LabelEntry(file, label, unit="image") for label, found in files.items() for file in found]
    notes = []
    if broken := sum(len(found.broken_links) for found in files.values()):
        notes.append(f"Passed over {counted(broken, 'link')} in {root} whose image has moved or gone.")
    if is_sorted_by_ratta(root):
        entries = _attributed(entries, root, names, ids_of)
    return FoundLabels(entries, notes, list(files))


def _attributed(
    entries: list[LabelEntry], root: Path, names: Collection[str], ids_of: IdsOf
) -> list[LabelEntry]:
    """Tell the files that a person moved from those that lie where ratta put them."""
    has_sheet = (root / SHEET).is_file()
    rows: dict[str | None, LabelEntry] = {}
    for row in read_as_written(root / SHEET, names).entries if has_sheet else ():
        if row.id not in rows or (row.author is Author.PERSON and not row.guess):  # Each copy has a row.
            rows[row.id] = row
    placements = Placements(root)

    def attributed(entry: LabelEntry) -> LabelEntry:
        placed = placements.folder_given(Path(entry.path))
        row = next((rows[key] for key in ids_of(entry.path) if key in rows), None) if rows else None
        if row is None and placed is None:
            return entry
        if row is None:
            author = Author.RATTA if placed == entry.label else Author.PERSON
            return entry._replace(author=author, guess=placed or "", stamp="", from_classify=not has_sheet)
        guess = row.guess or (row.label if row.author is Author.UNKNOWN else "")
        home = folder_name(guess or row.label)
        if guess:
            is_rattas = entry.label == (placed or home)
        else:  # An export that was stopped may have left the copy in the folder of an older answer.
            is_rattas = entry.label == placed and not entry.label.startswith(home)
        author = Author.RATTA if is_rattas else Author.PERSON
        return entry._replace(id=row.id, author=author, guess=guess, stamp=row.stamp or "")

    marked = []
    with progress("Comparing", len(entries)) as bar:
        for entry in entries:
            marked.append(attributed(entry))
            bar.update()
    return marked
