"""What lies in a folder of class folders, and which of those files ratta put there."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ratta._base.files import replace_on_success
from ratta._inputs.files.folders import is_hidden
from ratta._inputs.images.part_images import part_id_in

RECORD = ".ratta-sorted"
"""A line of JSON for each step: a path below the root, and its mark, or null once it has been moved away."""


def digest(path: Path) -> str:
    """Return the SHA-256 of a file of any size or kind."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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

    def _note(self, path: Path, mark: str | None) -> None:
        name = self._name(path)
        self._marks[name] = mark
        with self._file.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([name, mark]))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _mark(path: Path) -> str:
    return f"link to {os.readlink(path)}" if path.is_symlink() else digest(path)


class Copies:
    """The files in class folders, by the image that they show. Only likely ones are read."""

    def __init__(self, folders: Iterable[Path]) -> None:
        # Where case is ignored, a renamed class's two folders are one.
        distinct: dict[object, Path] = {}
        for folder in filter(Path.is_dir, folders):
            facts = folder.stat()
            distinct.setdefault((facts.st_dev, facts.st_ino) if facts.st_ino else folder, folder)
        self._files = [path for folder in distinct.values() for path in visible_files(folder)]
        self._unread: dict[int, list[Path]] = defaultdict(list)
        for path in self._files:
            self._unread[path.stat().st_size].append(path)
        self._by_digest: dict[str, list[Path]] = defaultdict(list)

    def of_file(self, image_id: str, size: int) -> list[Path]:
        """The list is the one that is kept here, and the caller brings it up to date."""
        for path in self._unread.pop(size, ()):
            with suppress(OSError):
                self._by_digest[digest(path)].append(path)
        return self._by_digest[image_id]

    def of_part(self, image_id: str) -> list[Path]:
        """The caller brings this list up to date too."""
        return self._by_part[image_id]

    @cached_property
    def _by_part(self) -> dict[str | None, list[Path]]:
        found = defaultdict(list)
        for path in self._files:
            found[part_id_in(path)].append(path)
        return found


def visible_files(folder: Path) -> list[Path]:
    """List the files at any depth, but none that is hidden or lies in a hidden folder."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    visible = (path for path in paths if not any(map(is_hidden, path.relative_to(folder).parts)))
    return sorted(filter(os.path.isfile, visible))
