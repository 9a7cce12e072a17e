"""Finding the images in the files and folders that a user names."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ratta._base.errors import UsageError, first_line
from ratta._base.work import counted, log
from ratta._inputs.files.patterns import expanded
from ratta._inputs.images.decoder import looks_like_image
from ratta._inputs.images.raw import RAW_SUFFIXES
from ratta._inputs.images.video import VIDEO_SUFFIXES, is_video

PathInput = str | os.PathLike[str]

_IMAGES = ".jpg .jpeg .jpe .jfif .png .webp .gif .bmp .tif .tiff .avif .heic .heif .jp2 .jxl .ppm .pgm"
IMAGE_SUFFIXES = frozenset(_IMAGES.split())
RAW_AND_VIDEO_SUFFIXES = RAW_SUFFIXES | VIDEO_SUFFIXES
# What a camera writes beside a RAW file, of the same exposure.
_TWIN_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif"})
# Side-cars that hold a small picture of their own, and so would pass for images.
_PREVIEW_SUFFIXES = frozenset({".thm", ".db", ".lance"})
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


class Kinds(NamedTuple):
    """What to take from a folder besides ordinary images."""

    raw: bool = False
    video: bool = False


class ImageFiles:
    """The image files under some paths, in a fixed order, without holding the list in memory.

    What is named outright is always included, so that a wrong file gets its error.
    """

    def __init__(
        self,
        paths: Iterable[PathInput],
        exclude: Iterable[PathInput] = (),
        archives: tuple[str, ...] = (),
        kinds: Kinds | None = None,
    ) -> None:
        """Files whose names end in one of `archives` are included too.

        `kinds` is None for a command that has no flags to ask for them.
        """
        self._archive_suffixes = archives
        self._paths = _without_twins(list(expanded(paths)))
        self._kinds = kinds or Kinds()
        self._excluded = [folder for folder in exclude if os.path.isdir(folder)]
        self._passed_over = Counter[str]()
        self.unreadable_folders: dict[str, str] = {}
        self.broken_links: set[str] = set()
        self._count = 0
        self.archives = 0
        self.videos = 0
        for path in self:
            self._count += 1
            self.archives += path.lower().endswith(archives)
            self.videos += is_video(path)
        if passed_over := self._passed_over.total():
            advice = f"; to read them, add {' and '.join(sorted(self._passed_over))}" if kinds else ""
            log.warning("Passed over %s%s.", counted(passed_over, "camera RAW or video file"), advice)
        for folder, cause in self.unreadable_folders.items():
            log.warning("%s: %s", folder, cause)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        visited = set(map(os.path.realpath, self._excluded)) - set(map(os.path.realpath, self._paths))
        for path in self._paths:
            if os.path.isdir(path):
                yield from self._walk(path, visited)
            else:
                yield path

    def _walk(self, folder: str, visited: set[str]) -> Iterator[str]:
        real = os.path.realpath(folder)
        if real in visited:
            return
        visited.add(real)
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            self.unreadable_folders[folder] = f"the folder cannot be read ({first_line(error)})"
            return
        for name in _without_twins(names):
            if is_hidden(name):
                continue
            path = os.path.join(folder, name)
            suffix = os.path.splitext(name)[1].lower()
            if os.path.isdir(path):
                yield from self._walk(path, visited)
            elif suffix in IMAGE_SUFFIXES and os.path.islink(path) and not os.path.exists(path):
                self.broken_links.add(path)
            elif suffix in _PREVIEW_SUFFIXES or not os.path.isfile(path):
                continue
            elif suffix in RAW_SUFFIXES and not self._kinds.raw:
                self._passed_over["--raw"] += 1
            elif suffix in VIDEO_SUFFIXES and not self._kinds.video:
                self._passed_over["--every SECONDS"] += 1
            elif (
                suffix in IMAGE_SUFFIXES
                or suffix in RAW_AND_VIDEO_SUFFIXES
                or name.lower().endswith(self._archive_suffixes)
                or looks_like_image(path)
            ):
                yield path


def _without_twins(names: list[str]) -> list[str]:
    """A RAW file with its JPEG beside it is one photo."""
    split = [os.path.splitext(name.lower()) for name in names]
    developed = {stem for stem, suffix in split if suffix in _TWIN_SUFFIXES}
    return [
        name
        for name, (stem, suffix) in zip(names, split, strict=True)
        if not (suffix in RAW_SUFFIXES and stem in developed)
    ]


def existing(path: PathInput) -> str:
    if not os.path.exists(expanded := os.path.expanduser(path)):
        raise UsageError(f"no such file or folder: {os.fspath(path)}")
    return expanded


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS
