"""What lies in a folder of class folders."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ratta._inputs.files.folders import is_hidden
from ratta._inputs.images.part_images import part_id_in
from ratta._inputs.labels.class_folders import digest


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

    def of_file(self, checksum: str, size: int) -> list[Path]:
        """The list is the one that is kept here, and the caller brings it up to date."""
        for path in self._unread.pop(size, ()):
            with suppress(OSError):
                self._by_digest[digest(path)].append(path)
        return self._by_digest[checksum]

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
