"""Where an index lives: what the store needs from a folder or from a bucket."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path

LOCK_FILE = "writer.lock"
_FIRST_MANIFEST = 2**64 - 1


def manifest_name(table: str, version: int) -> str:
    """Return the file that lists what a version consists of. Lance names them by counting down."""
    return f"{table}.lance/_versions/{_FIRST_MANIFEST - version:020}.manifest"


def version_of(manifest: Path | str) -> int:
    return _FIRST_MANIFEST - int(Path(manifest).stem)


class Place(ABC):
    path: Path | str
    """The place as the user named it."""
    uri: str
    """The place as LanceDB is given it."""
    home: str | None = None
    """The real path of a folder."""
    options: dict[str, str] | None = None
    grace: timedelta | None = None
    """How long `add` keeps an old version, where a reader may lack the right to show itself."""

    def __str__(self) -> str:
        return str(self.path)

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """Read a small file. Return None if there is none."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Replace a small file atomically."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete a small file, if it is there."""

    @abstractmethod
    def names(self) -> list[str] | None:
        """List what lies directly in the place. Return None if it does not exist."""

    @abstractmethod
    def has_table(self, table: str) -> bool:
        """Tell whether the table has a whole version."""

    @abstractmethod
    def newest_version(self, table: str) -> int | None:
        """Return the number of the table's last commit, which may be torn."""

    @abstractmethod
    def bytes_of(self, table: str) -> int:
        """Return the size of all the table's files, those of old versions included."""

    @abstractmethod
    def hold(self, table: str, version: int) -> Callable[[], None] | None:
        """Keep a version from being dropped, until the result is called. None if it is gone already."""

    @abstractmethod
    def drop_versions(self, table: str, keep: int) -> int | None:
        """Forget all but the newest `keep` and those that readers hold. Gives the oldest that is held."""

    @abstractmethod
    def check_writable(self) -> None:
        """Refuse a place where no commit could succeed. It creates nothing, and is quick."""

    @abstractmethod
    def sole_writer(self) -> AbstractContextManager[None]:
        """Wait for any other writer, and keep the next one out."""

    @abstractmethod
    def committing(self) -> AbstractContextManager[None]:
        """Enclose a change, which is durable once the block has ended."""
