"""The tables of a project's file: those of format 1, and the steps that lead to the newest."""

from collections.abc import Callable
from sqlite3 import Connection

from ratta._ledger import rounds

FIRST_TABLES = (
    "settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """changes (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        who TEXT NOT NULL,
        summary TEXT NOT NULL,
        undoes INTEGER UNIQUE REFERENCES changes
    )""",
    """classes (
        change INTEGER NOT NULL REFERENCES changes,
        id INTEGER NOT NULL,
        name TEXT NOT NULL,
        prompt TEXT NOT NULL,
        descriptions TEXT NOT NULL,
        removed INTEGER NOT NULL,
        merged_into INTEGER,
        PRIMARY KEY (id, change)
    )""",
    """labels (
        id INTEGER PRIMARY KEY,
        change INTEGER NOT NULL REFERENCES changes,
        image TEXT NOT NULL,
        source BLOB NOT NULL,
        action TEXT NOT NULL,
        purpose TEXT NOT NULL,
        UNIQUE (change, image)
    )""",
    """label_classes (
        label INTEGER NOT NULL REFERENCES labels,
        class INTEGER NOT NULL,
        PRIMARY KEY (label, class)
    ) WITHOUT ROWID""",
    "draws (image TEXT PRIMARY KEY, time TEXT NOT NULL)",
    "text_weights (key TEXT PRIMARY KEY, arrays BLOB NOT NULL)",
)


def _to_format_2(connection: Connection) -> None:
    for statement in (
        "ALTER TABLE changes ADD COLUMN key TEXT",
        "ALTER TABLE changes ADD COLUMN origin TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE changes ADD COLUMN several INTEGER",
        "ALTER TABLE classes ADD COLUMN parent INTEGER",
        "CREATE INDEX changes_by_kind ON changes (several) WHERE several IS NOT NULL",
        """CREATE VIEW class_changes AS
            SELECT change FROM classes UNION SELECT id FROM changes WHERE several IS NOT NULL""",
        "CREATE UNIQUE INDEX changes_by_key ON changes (key)",
        "CREATE INDEX labels_by_image ON labels (image)",
        "CREATE INDEX classes_by_change ON classes (change)",
        "CREATE TABLE guesses (image TEXT, classes TEXT, PRIMARY KEY (image, classes)) WITHOUT ROWID",
        # Format 1 knew an image by its bytes. A null `image` marks such an id that is not yet traced.
        """CREATE TABLE aliases (
            serial INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT UNIQUE NOT NULL,
            image TEXT
        )""",
        "CREATE INDEX aliases_by_image ON aliases (image)",
        "INSERT INTO aliases (id) SELECT image FROM labels UNION SELECT image FROM draws",
    ):
        connection.execute(statement)
    rounds.create_tables(connection)


UPGRADES: list[Callable[[Connection], None]] = [_to_format_2]
"""All the steps that are due run in one transaction, so a kill leaves the older format."""
