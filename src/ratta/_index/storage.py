"""The stored side of an index: its place, its manifest and its tables, whatever their age or former place."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.extras import require
from ratta._encoders.runtime import Runtime
from ratta._index import format_1
from ratta._index.folders import Folders, is_within
from ratta._index.identifying import Finder, version_of_tables
from ratta._index.local_place import LocalPlace
from ratta._index.manifest import FILE_NAME, FORMAT_VERSION, Manifest, read_manifest, write_manifest
from ratta._index.moves import Move, rebased
from ratta._index.origins import is_gone
from ratta._index.place import LOCK_FILE, Place
from ratta._index.store import Store
from ratta._index.tables import Tables
from ratta._inputs.files.folders import PathInput, is_hidden
from ratta._inputs.files.urls import is_url
from ratta._inputs.images.archive_range import with_archive_range

if TYPE_CHECKING:
    from ratta._encoders.encoder import Encoder

_FILES_TRIED = 200


class Storage:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.manifest = read_manifest(place)
        self.tables = Tables(place, self.manifest.model.dimension, self._moves)
        self._known_moves: list[Move] | None = None
        self._guessed: Folders | None = None
        self._finder: Finder | None = None

    @contextmanager
    def writing(self, named: Collection[str] = ()) -> Iterator[None]:
        """Hold the lock, with the index brought up to the newest format and to the place where it now lies.

        `named` are folders that are about to be added, and so are known to be the archive's.
        """
        home = self.place.home
        with self.place.sole_writer():
            self.manifest = read_manifest(self.place)  # Another process may have written meanwhile.
            self._known_moves = []
            self.tables.images.add_missing_columns()
            if self.manifest.format_version < FORMAT_VERSION:
                format_1.list_files(self.tables)
                self.save(folders=format_1.guess_folders(self.tables.images, home))
            beside = set(map(os.path.realpath, named)) & {os.path.dirname(home or "")}
            moves = self.manifest.folders.moves(
                home, lambda move: move.new in beside or self._has_files(move)
            )
            self._known_moves = moves
            if moves:
                self.tables.images.store_moves()
                self.tables.files.store_moves()
            self.save(folders=self.manifest.folders.moved(home, moves))
            self._known_moves = []
            yield

    def _folders(self) -> Folders:
        """Return the folders as they were stored, before any move."""
        if self.manifest.format_version == FORMAT_VERSION:
            return self.manifest.folders
        if self._guessed is None:
            self._guessed = format_1.guess_folders(self._images_as_stored(), self.place.home)
        return self._guessed

    def remembered(self) -> Folders:
        """Return the folders that were added, where they now lie."""
        self.manifest = read_manifest(self.place)
        return self._folders().moved(self.place.home, self._moves())

    def _moves(self) -> list[Move]:
        if self._known_moves is None:
            # Format 1 did not record its place, which can be worked out only for a reviewed folder's index.
            may_know = self.manifest.format_version == FORMAT_VERSION or Path(
                self.place.path
            ).name.startswith(".")
            self._known_moves = self._folders().moves(self.place.home, self._has_files) if may_know else []
        return self._known_moves

    def _has_files(self, move: Move) -> bool:
        """Tell whether any file of a folder is at its new place. A few are tried from each block of rows."""
        for block in self._images_as_stored().scan(["source"]):
            now = rebased(block["source"], [move]).to_pylist()
            inside = [source for source in map(os.fsdecode, now) if is_within(source, move.new)]
            if not all(map(is_gone, inside[:: max(1, len(inside) // _FILES_TRIED)])):
                return True
        return False

    def _images_as_stored(self) -> Store:
        return Tables(self.place, self.manifest.model.dimension).images

    def save(self, **changes: Any) -> None:
        manifest = replace(self.manifest, format_version=FORMAT_VERSION, **changes)
        if manifest != self.manifest:
            write_manifest(self.place, manifest)
        self.manifest = manifest

    def share_ranges(self, files: Iterable[str]) -> None:
        """Fix the values that become black and white, for each kind of deep image that is new here."""
        if self.manifest.shares_ranges:
            steps = self.manifest.model.preprocessing
            steps = replace(steps, rendering=with_archive_range(steps.rendering, files))
            self.save(model=replace(self.manifest.model, preprocessing=steps))

    def finder(self) -> Finder:
        if self._finder is None or self._finder.version != version_of_tables(self.tables):
            is_format_1 = read_manifest(self.place).format_version < FORMAT_VERSION
            self._finder = Finder(self.tables, self.manifest.model.preprocessing, is_format_1)
        return self._finder


def place_at(path: str) -> Place:
    if path.startswith("s3://"):
        require("s3", "an index on S3", "botocore")
        from ratta._index.bucket_place import BucketPlace

        return BucketPlace(path)
    if is_url(path):
        raise UsageError(f"an index is a folder or an s3:// URL, and {path} is neither")
    return LocalPlace(Path(path).expanduser())


def create_index(place: Place, model: PathInput, runtime: Runtime) -> "Encoder | None":
    """Make the index, and return its model, unless it is there already."""
    try:
        names = [name for name in place.names() or () if not is_hidden(name) and name != LOCK_FILE]
        if FILE_NAME in names:
            return None
        if names:
            raise UsageError(
                f"{place} exists and is not a ratta index; name a new or empty folder for the index"
            )
        place.check_writable()  # Before a model is fetched.
        from ratta._encoders.loading import load_encoder

        encoder = load_encoder(model, runtime)
        with place.sole_writer():
            if place.read(FILE_NAME) is None:  # Another process may just have made it.
                write_manifest(place, Manifest(encoder.identity, Folders(place.home)))
    except OSError as error:
        raise RattaError(f"cannot create the index {place}: {first_line(error)}") from None
    return encoder
