"""What the classes' texts say. It is kept in the project, so that only a change of text needs the model."""

from sqlite3 import Connection

import safetensors.numpy

from ratta._base.array_files import digest
from ratta._core.learning.survey import TextWeights
from ratta._index.index import Index
from ratta._inputs.classes.reader import Classes
from ratta._model.texts import ClassTexts

_MOST_KEPT = 4
"""Class lists, so that undoing a change needs no model."""


def key_of(index: Index, classes: Classes, templates: tuple[str, ...]) -> str:
    return digest((), index.identity.fingerprint, templates, classes.spoken, classes.descriptions)


def embed(index: Index, classes: Classes, templates: tuple[str, ...]) -> TextWeights:
    return ClassTexts(classes, templates, index.encoder()).names()


def read(connection: Connection, key: str) -> TextWeights | None:
    found = connection.execute("SELECT arrays FROM text_weights WHERE key = ?", (key,)).fetchone()
    return TextWeights(**safetensors.numpy.load(found[0])) if found else None


def write(connection: Connection, key: str, names: TextWeights) -> None:
    arrays = safetensors.numpy.save({name: array.copy() for name, array in names._asdict().items()})
    connection.execute("REPLACE INTO text_weights (key, arrays) VALUES (?, ?)", (key, arrays))
    connection.execute(
        "DELETE FROM text_weights WHERE rowid <= (SELECT max(rowid) FROM text_weights) - ?", (_MOST_KEPT,)
    )
