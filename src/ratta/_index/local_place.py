"""An index in a folder, made to survive a hard stop."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ratta._base.errors import NO_ROOM, RattaError, UsageError, first_line
from ratta._base.files import write_bytes
from ratta._base.holds import hold, unheld
from ratta._base.scratch import scratch_in
from ratta._base.work import log
from ratta._index.place import LOCK_FILE, Place, manifest_name, version_of

_FOOTER = b"LANC"
# What Lance calls a file until it is whole.
_UNFINISHED = re.compile(r"\.tmp.*|.*#\d+")


class LocalPlace(Place):
    def __init__(self, folder: Path) -> None:
        self.path = folder
        self._folder = folder
        self.uri = str(folder.absolute())
        self.home = os.path.realpath(folder)
        if self.uri.encode(errors="replace").decode() != self.uri:
            raise UsageError(f"the path of an index must be valid UTF-8, and {self.uri} is not")
        self._synced: set[Path] = set()

    def read(self, name: str) -> bytes | None:
        path = self._folder / name
        return path.read_bytes() if path.is_file() else None

    def write(self, name: str, content: bytes) -> None:
        write_bytes(self._folder / name, content)

    def delete(self, name: str) -> None:
        with self._explaining():
            (self._folder / name).unlink(missing_ok=True)

    def names(self) -> list[str] | None:
        if self._folder.is_dir():
            return os.listdir(self._folder)
        return [self._folder.name.lstrip(".")] if self._folder.exists() else None

    def has_table(self, table: str) -> bool:
        # Lance links a manifest into place once it is whole, so a torn one is never a live writer's.
        while manifests := self._manifests(table):
            newest = manifests[0]
            try:
                if _is_whole(newest):
                    return True
                newest.replace(self._folder / f"{newest.name}.torn")
                log.warning("The last change to %s was cut short; using the version before it.", self)
            except FileNotFoundError:
                if os.path.lexists(newest):  # Otherwise a writer has just put a newer one in its place.
                    raise
        return False

    def newest_version(self, table: str) -> int | None:
        return next(map(version_of, self._manifests(table)), None)

    def bytes_of(self, table: str) -> int:
        return sum(path.stat().st_size for path in self._folder.glob(f"{table}.lance/**/*") if path.is_file())

    def hold(self, table: str, version: int) -> Callable[[], None] | None:
        manifest = self._folder / manifest_name(table, version)
        with suppress(FileNotFoundError):
            held = hold(manifest)
            if manifest.exists():  # It may have been dropped between the opening and the lock.
                return held.close
            held.close()
        return None

    def drop_versions(self, table: str, keep: int) -> int | None:
        oldest_held = None
        for age, manifest in enumerate(self._manifests(table)):
            with unheld(manifest) as is_free:
                if age >= keep and is_free:
                    manifest.unlink()
                elif not is_free:
                    oldest_held = version_of(manifest)
        return oldest_held

    def check_writable(self) -> None:
        folder = self._folder.absolute()
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        with self._explaining(), scratch_in(nearest) as scratch:
            (scratch / "file").touch()
            try:
                os.link(scratch / "file", scratch / "link")
            except OSError as error:
                if error.errno in NO_ROOM:
                    raise
                raise RattaError(
                    f"cannot write to the index {self}: its drive has no hard links (exFAT, FAT and many "
                    "network shares have none); keep the index on another drive, such as the computer's "
                    "own, and leave the images where they are"
                ) from None

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        lock = FileLock(self._folder / LOCK_FILE)  # The system frees the lock of a process that dies.
        self.check_writable()
        with self._explaining():
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                log.warning("Another process is writing to %s; waiting for it to finish.", self)
                lock.acquire()
        try:
            self._synced = self._table_files()
            for path in self._synced:
                if _UNFINISHED.fullmatch(path.name):  # A killed writer's, which Lance would keep for ever.
                    with suppress(OSError):
                        path.unlink()
            yield
        finally:
            lock.release()

    @contextmanager
    def committing(self) -> Iterator[None]:
        yield
        # Lance leaves its files in the page cache, where a power cut would lose them.
        present = self._table_files()
        fresh = sorted(present - self._synced, key=lambda path: path.suffix == ".manifest")
        for path in (*fresh, *{path.parent for path in fresh}):
            _sync(path)
        self._synced = present

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RattaError(f"cannot write to the index {self}: {first_line(error)}") from None

    def _manifests(self, table: str) -> list[Path]:
        """List them, newest first. A Mac puts a hidden twin beside each file on some drives."""
        return sorted((self._folder / f"{table}.lance" / "_versions").glob("[0-9]*.manifest"))

    def _table_files(self) -> set[Path]:
        return set(self._folder.glob("*.lance/**/*"))


def _is_whole(manifest: Path) -> bool:
    with manifest.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - len(_FOOTER)))
        return file.read() == _FOOTER


def _sync(path: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Windows does not open folders.
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
