"""The images that audits have drawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection

from ratta._ledger.changes import now


@dataclass(frozen=True)
class Audits:
    drawn: frozenset[str] = frozenset()
    """The ids of the images whose labels are stored as audits."""


def upgrade(connection: Connection) -> None:
    """Bring the audits of format 1 to format 2. Their table is the same in both."""


def read(connection: Connection, known: Audits) -> Audits:
    """Return `known` itself if nothing has changed."""
    drawn = frozenset(image for (image,) in connection.execute("SELECT image FROM draws"))
    return known if drawn == known.drawn else Audits(drawn)


def add_draws(connection: Connection, image_ids: Iterable[str]) -> None:
    rows = [(image_id, now()) for image_id in image_ids]
    connection.executemany("INSERT OR IGNORE INTO draws (image, time) VALUES (?, ?)", rows)
