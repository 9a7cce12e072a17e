"""The paths of an archive, arranged once so that each search or filter is quick."""

import os
import unicodedata
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratta._base.parts import split_name
from ratta._base.text import printable
from ratta._core.arrays import Array
from ratta._index.view import IndexView

MOST_PLACES = 2000
"""Folders or sites in a list to choose from. Of more folders, it has the shallowest, which hold the rest."""


class ListedFolder(NamedTuple):
    path: str
    name: str
    """Without the part that all folders share."""
    images: int
    """With those of the folders below it."""


class Catalogue:
    def __init__(self, images: IndexView) -> None:
        self.images = images
        sources = (source if source.isprintable() else printable(source) for source in images.sources)
        paths = [os.path.split(source) for source in sources]
        self._names = _folded([name for _, name in paths])
        self._folders = pa.array([folder for folder, _ in paths], pa.string())

    @cached_property
    def by_path(self) -> Array:
        """[images]: rows. The first number in a name counts as one, so that 9.jpg is before 10.jpg."""
        stems = pc.replace_substring_regex(self._names, r"\d.*", "")
        keys = {
            "folder": self._folders,
            "stem": stems,
            "digits": pc.utf8_length(pc.replace_substring_regex(self._names, r"^\D*(\d*).*", r"\1")),
            **(self._part_keys() if self.images.has_parts else {}),
            "name": self._names,
        }
        order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
        return order.to_numpy().astype(np.int64)

    @cached_property
    def folders(self) -> list[ListedFolder]:
        """Those that hold a part of the archive, but not all of it."""
        counts: Counter[str] = Counter()
        for folder, count in Counter(self._folders.to_pylist()).items():
            counts.update(dict.fromkeys(_with_parents(folder), count))
        whole = [path for path, count in counts.items() if count == len(self.images)]
        root = max(whole, key=len, default="")
        parts = sorted(counts.keys() - whole, key=lambda path: (path.count(os.sep), path))[:MOST_PLACES]
        return [
            ListedFolder(path, path.removeprefix(root).lstrip(os.sep), counts[path]) for path in sorted(parts)
        ]

    def within(self, folder: str) -> Array:
        """[images]: whether each lies in the folder, or below it."""
        below = pc.starts_with(self._folders, os.path.join(folder, ""))
        return pc.or_(below, pc.equal(self._folders, folder)).to_numpy(zero_copy_only=False)

    def named(self, part: str) -> Array:
        """[images]: whether each file's name has it, blind to case and accents."""
        return pc.match_substring(self._names, _folded([part])[0].as_py()).to_numpy(zero_copy_only=False)

    def _part_keys(self) -> dict[str, list[str] | list[float]]:
        """A file's frames go by time, and its tiles row by row."""
        names, parts = zip(*map(split_name, self._names.to_pylist()), strict=True)
        return {
            "file": list(names),
            "time": [float(part.time or part.page or 0) for part in parts],
            "top": [part.region.y if part.region else -1 for part in parts],
            "left": [part.region.x if part.region else -1 for part in parts],
        }


def _folded(texts: list[str]) -> pa.Array:
    apart = pa.array([unicodedata.normalize("NFKD", text).casefold() for text in texts], pa.string())
    return pc.replace_substring_regex(apart, r"\p{M}", "")


def _with_parents(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    if parent == folder:
        return []
    return [folder, *_with_parents(parent)]
