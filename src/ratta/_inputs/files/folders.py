"""Finding the images in the files and folders that a user names."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ratta._base.errors import ImageError, UsageError, first_line
from ratta._base.work import counted, log
from ratta._inputs.files import zips
from ratta._inputs.files.passed_over import DOCUMENT_SUFFIXES, PassedOver
from ratta._inputs.files.patterns import expanded
from ratta._inputs.images.decoder import looks_like_image
from ratta._inputs.images.raw import RAW_SUFFIXES
from ratta._inputs.images.video import VIDEO_SUFFIXES, is_video

PathInput = str | os.PathLike[str]

_IMAGES = (
    ".jpg .jpeg .jpe .jfif .png .webp .gif .bmp .tif .tiff .avif .heic .heif .hif .jp2 .jxl .ppm .pgm .svs"
)
IMAGE_SUFFIXES = frozenset(_IMAGES.split())
RAW_AND_VIDEO_SUFFIXES = RAW_SUFFIXES | VIDEO_SUFFIXES
# What a camera writes beside a RAW file, of the same exposure.
_TWIN_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})
# These hold a small picture of their own, and so would pass for images.
_PREVIEW_SUFFIXES = frozenset({".thm", ".db", ".lance"})
_SIDE_CAR_SUFFIXES = frozenset({".xmp", ".txt", ".json", ".xml", ".thm", ".aae", ".tfw", ".jgw", ".pgw"})
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
# Files of the system's, and of ratta's own.
_CLUTTER = ("thumbs.db", "desktop.ini", ".ratta", ".ratta-wal", ".ratta-shm", ".ratta-journal")
_OWN_FILES = ("ratta-labels.csv",)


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
        """List the paths once, and say what is passed over.

        Files whose names end in one of `archives` are included too. `kinds` is None for a command that
        reads plain image files alone.
        """
        self._archive_suffixes = archives
        self._paths = _without_twins(list(expanded(paths)))
        self._kinds = kinds or Kinds()
        self._opens_zips = kinds is not None
        self._excluded = [folder for folder in exclude if os.path.isdir(folder)]
        self.unreadable_folders: dict[str, str] = {}
        """The cause, for each folder or zip file that could not be listed."""
        self.broken_links: set[str] = set()
        self._zips_with_images: set[str] = set()
        self._count = 0
        self.archives = 0
        self.videos = 0
        passed_over = PassedOver(has_flags=kinds is not None)
        for path in self._find(passed_over):
            self._count += 1
            self.archives += path.lower().endswith(archives)
            self.videos += is_video(path)
        passed_over.tell()
        if self._zips_with_images:
            log.info("Reading the images inside %s.", counted(len(self._zips_with_images), "zip file"))
        for folder, cause in self.unreadable_folders.items():
            log.warning("%s: %s", folder, cause)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return self._find(PassedOver())

    def _find(self, passed_over: PassedOver) -> Iterator[str]:
        visited = set(map(os.path.realpath, self._excluded)) - set(map(os.path.realpath, self._paths))
        for path in self._paths:
            if os.path.isdir(path):
                yield from self._walk(path, visited, passed_over)
            elif self._opens_zips and zips.is_zip(path):
                yield from self._in_zip(path, passed_over)
            else:
                yield path

    def _walk(self, folder: str, visited: set[str], passed_over: PassedOver) -> Iterator[str]:
        real = os.path.realpath(folder)
        if real in visited:
            return
        visited.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            self.unreadable_folders[folder] = f"the folder cannot be read ({first_line(error)})"
            return
        for name in _without_companions(sorted(entries), passed_over):
            entry = entries[name]
            path = entry.path
            if is_hidden(name):
                _count_hidden(name, os.path.isdir(path), passed_over)
            elif entry.is_symlink() and not os.path.exists(path):
                if _suffix(name) in IMAGE_SUFFIXES:
                    self.broken_links.add(path)
                passed_over.add("broken link")
            elif entry.is_dir():
                yield from self._walk(path, visited, passed_over)
            elif not entry.is_file():
                passed_over.add("special file")
            elif self._opens_zips and zips.is_zip(name):
                yield from self._in_zip(path, passed_over)
            elif name.lower().endswith(self._archive_suffixes) or self._is_wanted(path, name, passed_over):
                yield path

    def _in_zip(self, path: str, passed_over: PassedOver) -> Iterator[str]:
        try:
            members = zips.members(path)
        except ImageError as error:
            self.unreadable_folders[path] = str(error)
            return
        for member in _without_companions(members, passed_over):
            steps = member.replace("\\", "/").split("/")
            if any(is_hidden(step) for step in steps if step != "."):
                if _SYSTEM_FOLDERS.isdisjoint(steps):
                    _count_hidden(steps[-1], False, passed_over)
            elif is_video(member):
                passed_over.add("zipped video")
            elif self._is_wanted(name := f"{path}#{member}", steps[-1], passed_over):
                self._zips_with_images.add(path)
                yield name
        if path not in self._zips_with_images:
            passed_over.add("zip file with no image", "zip files with no image")

    def _is_wanted(self, path: str, name: str, passed_over: PassedOver) -> bool:
        """Return whether a file is to be read, and count it if not."""
        suffix = _suffix(name)
        if suffix in IMAGE_SUFFIXES:
            return True
        if suffix in RAW_SUFFIXES:
            if not self._kinds.raw:
                passed_over.add("camera RAW file", flag="--raw")
            return self._kinds.raw
        if suffix in VIDEO_SUFFIXES:
            if not self._kinds.video:
                passed_over.add("video", flag="--every SECONDS")
            return self._kinds.video
        if name.lower().endswith(_CLUTTER) or name in _OWN_FILES:
            return False
        if suffix not in _PREVIEW_SUFFIXES | DOCUMENT_SUFFIXES and looks_like_image(path):
            return True
        passed_over.add_file(suffix)
        return False


def _count_hidden(name: str, is_folder: bool, passed_over: PassedOver) -> None:
    """Count what a person may have hidden, but not what the system or ratta keeps there."""
    if name in _SYSTEM_FOLDERS or name.startswith(("._", ".ratta")) or name.endswith(".index"):
        return
    if is_folder:
        passed_over.add("hidden folder", is_expected=True)
    elif _suffix(name) in IMAGE_SUFFIXES:
        passed_over.add("hidden image")


def _without_companions(names: list[str], passed_over: PassedOver) -> list[str]:
    """Drop the files that belong to a photo beside them: its side-cars, and its RAW twin."""
    suffixes = list(map(_suffix, names))
    if IMAGE_SUFFIXES.issuperset(suffixes):
        return names
    media = IMAGE_SUFFIXES | RAW_AND_VIDEO_SUFFIXES
    photos = {name for name, suffix in zip(names, suffixes, strict=True) if suffix in media}
    photos |= {os.path.splitext(name)[0] for name in photos}
    kept = _without_twins(names)
    if twins := len(names) - len(kept):
        kind = "RAW twin of a photo that is read", "RAW twins of photos that are read"
        passed_over.add(*kind, count=twins, is_expected=True)
    return [
        name
        for name in kept
        if not (_suffix(name) in _SIDE_CAR_SUFFIXES and os.path.splitext(name)[0] in photos)
    ]


def _without_twins(names: list[str]) -> list[str]:
    """Drop each RAW file that has its JPEG beside it, since the two are one photo."""
    split = [os.path.splitext(name.lower()) for name in names]
    developed = {stem for stem, suffix in split if suffix in _TWIN_SUFFIXES}
    return [
        name
        for name, (stem, suffix) in zip(names, split, strict=True)
        if not (suffix in RAW_SUFFIXES and stem in developed)
    ]


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def existing(path: PathInput) -> str:
    if not os.path.exists(expanded := os.path.expanduser(path)):
        raise UsageError(f"no such file or folder: {os.fspath(path)}")
    return expanded


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS
