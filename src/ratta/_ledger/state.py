"""The classes and labels of a project at one moment, replayed from the changes that stand."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from sqlite3 import Connection
from typing import NamedTuple

from ratta._base.errors import UsageError
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.classes.reader import Classes, name_key

NONE_OF_THESE = 0
"""In place of a class's id. Those start at 1."""

LABEL = "label"
SKIP = "skip"
CLEAR = "clear"
TEACH = "teach"
AUDIT = "audit"

STANDS = "change NOT IN (SELECT undoes FROM changes WHERE undoes IS NOT NULL)"
"""SQL: the row's change has not been undone."""


class ProjectClass(NamedTuple):
    id: int
    """It never changes, and is never used again."""
    name: str
    prompt: str
    """The words that the model reads in place of the name."""
    descriptions: tuple[str, ...]
    removed: bool = False
    merged_into: int | None = None


@dataclass(frozen=True)
class State:
    """Never changed once made, so threads may share one. Images are known by their ids."""

    revision: int = 0
    """The id of the latest change."""
    every_class: Mapping[int, ProjectClass] = field(default_factory=dict)
    """By id, with the removed ones."""
    taught: Mapping[str, int] = field(default_factory=dict)
    """The id of each image's class."""
    audited: Mapping[str, int] = field(default_factory=dict)
    skipped: frozenset[str] = frozenset()
    drawn: frozenset[str] = frozenset()

    @cached_property
    def classes(self) -> tuple[ProjectClass, ...]:
        return tuple(each for _, each in sorted(self.every_class.items()) if not each.removed)

    @cached_property
    def output_ids(self) -> tuple[int, ...]:
        """The learner's outputs are the classes and, last, *none of these*."""
        return (*(each.id for each in self.classes), NONE_OF_THESE)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return (*(each.name for each in self.classes), NO_LABEL)

    @cached_property
    def outputs(self) -> dict[int, int]:
        """From the id of a class to its place among the outputs."""
        return {class_id: place for place, class_id in enumerate(self.output_ids)}

    def label_of(self, image_id: str) -> int | None:
        return self.taught.get(image_id, self.audited.get(image_id))

    def find(self, name: str) -> int | None:
        """The id of a class, or of *none of these*."""
        return self._ids_by_name.get(name_key(name))

    def id_named(self, name: str) -> int:
        found = self.find(name) if isinstance(name, str) else None
        if found is None:
            raise UsageError(f"the project has no class {name!r}")
        return found

    def class_with(self, class_id: int) -> ProjectClass:
        if class_id == NONE_OF_THESE:
            raise UsageError(f'"{NO_LABEL}" is not a class, and cannot be changed')
        if class_id not in self.outputs:
            raise UsageError(f"the project has no class with the id {class_id}")
        return self.every_class[class_id]

    def class_list(self) -> Classes:
        return class_list(self.classes)

    @cached_property
    def _ids_by_name(self) -> dict[str, int]:
        return dict(zip(map(name_key, self.output_names), self.output_ids, strict=True))


def class_list(classes: tuple[ProjectClass, ...]) -> Classes:
    return Classes(
        tuple(each.name for each in classes),
        tuple(each.descriptions for each in classes),
        tuple(each.prompt for each in classes),
    )


def read_state(connection: Connection, known: State) -> State:
    """`known` is an earlier state of the same file. If only labels have come since, only they are read."""
    (revision,) = connection.execute("SELECT max(id) FROM changes").fetchone()
    drawn = frozenset(image for (image,) in connection.execute("SELECT image FROM draws"))
    if (revision, drawn) == (known.revision, known.drawn):
        return known
    if revision < known.revision or _is_rewritten(connection, known.revision):
        known = State(every_class=_read_classes(connection))
    heirs = _heirs(known.every_class)
    labels = {TEACH: dict(known.taught), AUDIT: dict(known.audited)}
    skipped = set(known.skipped)
    for image, action, purpose, class_id in connection.execute(
        "SELECT image, action, purpose, coalesce(class, ?) FROM labels LEFT JOIN label_classes ON label = id "
        f"WHERE change > ? AND {STANDS} ORDER BY change",
        (NONE_OF_THESE, known.revision),
    ):
        labels[TEACH].pop(image, None)
        labels[AUDIT].pop(image, None)
        skipped.discard(image)
        if action == SKIP:
            skipped.add(image)
        elif action == LABEL and class_id in heirs:
            labels[purpose][image] = heirs[class_id]
    return State(revision, known.every_class, labels[TEACH], labels[AUDIT], frozenset(skipped), drawn)


def _is_rewritten(connection: Connection, since: int) -> bool:
    """Whether earlier labels may now mean something else."""
    query = "SELECT 1 FROM changes WHERE id > ? AND (undoes OR id IN (SELECT change FROM classes))"
    return connection.execute(query, (since,)).fetchone() is not None


def _read_classes(connection: Connection) -> dict[int, ProjectClass]:
    rows = connection.execute(
        "SELECT id, name, prompt, descriptions, removed, merged_into FROM classes "
        f"WHERE {STANDS} ORDER BY change"
    )
    return {
        class_id: ProjectClass(class_id, name, prompt, tuple(json.loads(texts)), bool(removed), merged_into)
        for class_id, name, prompt, texts, removed, merged_into in rows
    }


def _heirs(classes: Mapping[int, ProjectClass]) -> dict[int, int]:
    """For each id whose labels count, the class that they count for."""
    heirs = {NONE_OF_THESE: NONE_OF_THESE}
    for class_id, heir in classes.items():
        while heir.merged_into is not None:
            heir = classes[heir.merged_into]
        if not heir.removed:
            heirs[class_id] = heir.id
    return heirs
