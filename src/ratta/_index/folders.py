"""What an index remembers of the folders that it was filled from."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ratta._index.moves import Move, rebased_path
from ratta._inputs.files.splitting import WHOLE_FILES, Splitting

Flags = dict[str, Any]
"""The fields of a `Splitting` that differ from the defaults."""

_BOX_FLAGS = ("boxes", "min_box_score", "box_categories", "point_size")
_GRID_FLAGS = ("tiles", "every", "pages")


@dataclass(frozen=True)
class Folder:
    path: str
    """Absolute, as the sources under it are spelt."""
    from_index: str | None = None
    """The way to it from the index, which holds when the two are moved together."""
    is_whole: bool = False
    """Whether it was added as a folder. Otherwise it only holds files that were named one by one."""
    flags: Flags = field(default_factory=dict)


@dataclass(frozen=True)
class Folders:
    home: str | None = None
    """The real path of the index when this was written. None on S3."""
    folders: tuple[Folder, ...] = ()
    drives: tuple[str, ...] = ()
    """The mount points and linked folders within `folders`."""

    @classmethod
    def from_json(cls, content: dict) -> "Folders":
        return cls(
            content["home"], tuple(Folder(**each) for each in content["folders"]), tuple(content["drives"])
        )

    def to_json(self) -> dict:
        return asdict(self)

    def flags_of(self, path: str) -> Flags:
        """Return those of the innermost folder that holds `path`."""
        around = (each for each in self.folders if is_within(path, each.path))
        known = (each for each in around if each.is_whole or each.flags)
        return max(known, key=lambda each: len(each.path), default=Folder("")).flags

    def with_folder(self, path: str, flags: Flags, is_recut: bool) -> "Folders":
        """Remember a folder. One within it is forgotten, unless it is still split in its own way."""
        others = (
            each
            for each in self.folders
            if not is_within(each.path, path)
            or (each.path != path and not is_recut and each.flags not in ({}, flags))
        )
        return replace(self, folders=(*others, Folder(path, way_from(self.home, path), True, flags)))

    def with_files_in(self, path: str) -> "Folders":
        if any(is_within(path, each.path) for each in self.folders):
            return self
        return replace(self, folders=(*self.folders, Folder(path, way_from(self.home, path))))

    def with_drives(self, drives: Iterable[str]) -> "Folders":
        return replace(self, drives=tuple(sorted({*self.drives, *drives})))

    def moves(self, home: str | None, has_files: Callable[[Move], bool]) -> list[Move]:
        """Return the folders that came along to the index's new `home`. The index may have gone alone."""
        if home is None or home == self.home:
            return []
        ways = ((each.path, each.from_index) for each in self.folders if each.from_index)
        likely = (Move(old, os.path.normpath(os.path.join(home, way))) for old, way in ways)
        return [
            move
            for move in likely
            if os.path.isdir(move.new) and os.path.realpath(move.old) != move.new and has_files(move)
        ]

    def moved(self, home: str | None, moves: Sequence[Move]) -> "Folders":
        def now(folder: Folder) -> Folder:
            path = rebased_path(folder.path, moves)
            boxes = {"boxes": rebased_path(file, moves)} if (file := folder.flags.get("boxes")) else {}
            return Folder(path, way_from(home, path), folder.is_whole, folder.flags | boxes)

        if home == self.home:
            return self
        return Folders(
            home, tuple(map(now, self.folders)), tuple(rebased_path(each, moves) for each in self.drives)
        )

    def absent_place(self, file: str, is_sure_of_drives: bool = True) -> str | None:
        """For a file that cannot be found, return the folder whose absence explains that, if any does.

        An unplugged drive leaves its mount point missing or empty. With None, the file was deleted.
        """
        nearest = next(str(each) for each in (Path(file), *Path(file).parents) if os.path.lexists(each))
        if not os.path.isdir(nearest) or not os.access(nearest, os.R_OK | os.X_OK):
            return None if os.path.isfile(nearest) else nearest
        around = [each for each in self.folders if is_within(file, each.path)]
        places = [each.path for each in around] + [each for each in self.drives if is_within(file, each)]
        if not any(each.is_whole for each in around):
            places.append(os.path.dirname(file))
        if not is_sure_of_drives:
            places.append(nearest)
        return min(filter(_is_bare, places), key=len, default=None)


def flags_of(splitting: Splitting) -> Flags:
    flags = {
        each.name: value
        for each in fields(splitting)
        if (value := getattr(splitting, each.name)) != getattr(WHOLE_FILES, each.name)
    }
    if "boxes" in flags:
        flags["boxes"] = os.path.abspath(os.path.expanduser(flags["boxes"]))
    if "box_categories" in flags:
        flags["box_categories"] = splitting.categories
    return flags


def merged_flags(remembered: Flags, asked: Flags) -> Flags:
    """Return what is asked, and what is remembered but for the flags that cannot go with that."""
    replaced: Sequence[str] = ()
    if "boxes" in asked or asked.get("tiles") == 0:
        replaced = (*_BOX_FLAGS, *_GRID_FLAGS)
    elif asked.keys() & _GRID_FLAGS:
        replaced = _BOX_FLAGS
    flags = {name: value for name, value in remembered.items() if name not in replaced} | asked
    return {name: value for name, value in flags.items() if (name, value) != ("tiles", 0)}


def drives_between(root: str, folders: Iterable[str]) -> Iterator[str]:
    """Give the mount points and links on the way from `root` down to each of `folders`."""
    seen = {root}
    for folder in folders:
        while folder not in seen and is_within(folder, root):
            seen.add(folder)
            if os.path.islink(folder) or os.path.ismount(folder):
                yield folder
            folder = os.path.dirname(folder)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def common_folder(paths: Iterable[str]) -> str:
    """Return the deepest path that holds all of some absolute ones, or an empty text if none does."""
    try:
        return os.path.commonpath(list(paths))
    except ValueError:
        return ""


def way_from(home: str | None, path: str) -> str | None:
    if home is None or os.path.splitdrive(home)[0] != os.path.splitdrive(real := os.path.realpath(path))[0]:
        return None
    return Path(os.path.relpath(real, home)).as_posix()


def _is_bare(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError:
        return True
