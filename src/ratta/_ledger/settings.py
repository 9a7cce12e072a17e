"""What a project holds beside its history: the templates, the index's place and the audit's salt."""

import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from ratta._base.errors import UsageError
from ratta._index.manifest import FILE_NAME
from ratta._inputs.classes.prompts import StoredTemplates
from ratta._inputs.files.urls import is_url

_SALT_BITS = 64


@dataclass(frozen=True)
class ProjectSettings:
    templates: tuple[str, ...]
    salt: int
    index: tuple[str, ...]
    """The places to try, in order."""

    @classmethod
    def new(cls, templates: tuple[str, ...], index: tuple[str, ...]) -> "ProjectSettings":
        return cls(templates, secrets.randbits(_SALT_BITS), index)


def read_settings(connection: Connection) -> ProjectSettings:
    found = {
        name: json.loads(value) for name, value in connection.execute("SELECT name, value FROM settings")
    }
    return ProjectSettings(StoredTemplates(found["templates"]), found["salt"], tuple(found["index"]))


def write_settings(connection: Connection, **values: Any) -> None:
    rows = [(name, json.dumps(value)) for name, value in values.items()]
    connection.executemany("REPLACE INTO settings (name, value) VALUES (?, ?)", rows)


def index_places(index: Path | str, project: Path) -> tuple[str, ...]:
    """The relative one holds if both are moved together, and the absolute one if the project goes alone."""
    if isinstance(index, str):
        return (index,)
    absolute = index.resolve()
    folder = project.resolve().parent
    if absolute.drive != folder.drive:
        return (str(absolute),)
    return Path(os.path.relpath(absolute, folder)).as_posix(), str(absolute)


def find_index(places: tuple[str, ...], project: Path) -> str:
    for place in places:
        if is_url(place):
            return place
        if (project.parent / place / FILE_NAME).is_file():
            return str((project.parent / place).resolve())
    raise UsageError(
        f"the index of {project} is no longer at {places[-1]}; say where it is with `ratta project relink`"
    )
