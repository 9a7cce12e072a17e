"""Where an index lives: what the store needs from a folder or from a bucket."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path

LOCK_FILE = "writer.lock"


class Place(ABC):
    path: Path | str
    """As the user named it."""
    uri: str
    """As LanceDB is given it."""
    options: dict[str, str] | None = None

    def __str__(self) -> str:
        return str(self.path)

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """A small file, or None if there is none."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Atomically."""

    @abstractmethod
    def names(self) -> list[str] | None:
        """What lies directly in it, or None if it does not exist."""

    @abstractmethod
    def has_table(self, table: str) -> bool:
        """Whether the table has a whole version."""

    @abstractmethod
    def sole_writer(self) -> AbstractContextManager[None]:
        """Wait for any other writer, and keep the next one out."""

    @abstractmethod
    def committing(self) -> AbstractContextManager[None]:
        """Around each change, which is durable once the block has ended."""
