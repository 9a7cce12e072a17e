"""What a project holds beside its history: the templates, the index's place and the audit's salt."""

import json
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from ratta._base.errors import RattaError, UsageError
from ratta._base.files import is_project
from ratta._index.manifest import FILE_NAME
from ratta._inputs.classes.prompts import StoredTemplates
from ratta._inputs.files.urls import is_url
from ratta._ledger.project_file import ProjectFile

_SALT_BITS = 64
_KEY_BYTES = 8
_INDEX_SUFFIX = ".index"
_OWN_INDEX = re.compile(r"\.[^/]+\.index")


@dataclass(frozen=True)
class ProjectSettings:
    templates: tuple[str, ...]
    salt: int
    index: tuple[str, ...]
    """The places to try, in order."""

    @classmethod
    def new(cls, templates: tuple[str, ...], index: tuple[str, ...]) -> "ProjectSettings":
        return cls(templates, secrets.randbits(_SALT_BITS), index)


class MissingIndexError(UsageError):
    """The index is at none of the places that the project records."""


def read_settings(connection: Connection) -> ProjectSettings:
    templates, salt, index = (read_setting(connection, name) for name in ("templates", "salt", "index"))
    return ProjectSettings(StoredTemplates(templates), salt, tuple(index))


def read_setting(connection: Connection, name: str) -> Any:
    found = connection.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
    return json.loads(found[0]) if found else None


def write_settings(connection: Connection, **values: Any) -> None:
    rows = [(name, json.dumps(value)) for name, value in values.items()]
    connection.executemany("REPLACE INTO settings (name, value) VALUES (?, ?)", rows)


def index_places(index: Path | str, project: Path) -> tuple[str, ...]:
    """The relative place holds if both are moved together, and the absolute one if the project goes alone."""
    if isinstance(index, str):
        return (index,)
    absolute = index.resolve()
    folder = project.resolve().parent
    if absolute.drive != folder.drive:
        return (str(absolute),)
    return Path(os.path.relpath(absolute, folder)).as_posix(), str(absolute)


def own_index(project: Path) -> Path:
    """Return the place of the index that `ratta review` makes for a project."""
    # It is hidden, so that nothing which looks through the folder takes its thumbnails for photos.
    return project.with_name(f".{project.stem}{_INDEX_SUFFIX}")


def find_index(places: tuple[str, ...], project: Path) -> str:
    for place in places:
        if is_url(place):
            return place
        folder = (project.parent / place).resolve()
        if (folder / FILE_NAME).is_file() and not _is_the_originals(folder, places, project):
            return str(folder)
    if _is_own(places):
        raise MissingIndexError(
            f"the index of {project} is not beside it; make it again with `ratta review FOLDER`, "
            "or say where it is with `ratta project relink`"
        )
    raise MissingIndexError(
        f"the index of {project} is no longer at {places[-1]}; say where it is with `ratta project relink`"
    )


def project_key(file: ProjectFile) -> str:
    """Return what tells a project from every other. A moved project keeps it, and a copy gets its own."""
    here = str(file.path.resolve())
    with file.reading() as connection:
        home, key = read_setting(connection, "key") or ("", "")
    if home == here:
        return key
    if not home or is_project(Path(home)):
        key = secrets.token_hex(_KEY_BYTES)
    with suppress(RattaError), file.writing() as connection:  # One on a read-only disk takes no labels.
        write_settings(connection, key=(here, key))
    return key


def _is_own(places: tuple[str, ...]) -> bool:
    return _OWN_INDEX.fullmatch(places[0]) is not None


def _is_the_originals(index: Path, places: tuple[str, ...], project: Path) -> bool:
    """Say whether `project` is a copy, and `index` the hidden one beside the project that was copied."""
    if not _is_own(places) or index == (project.parent / places[0]).resolve():
        return False
    return any(own_index(each) == index and is_project(each) for each in index.parent.iterdir())
