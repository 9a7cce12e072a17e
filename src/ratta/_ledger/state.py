"""The classes and labels of a project at one moment, replayed from the changes that stand."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from sqlite3 import Connection
from typing import Any, NamedTuple

from ratta._base.errors import UsageError
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.classes.reader import Classes, name_key
from ratta._ledger.changes import LATEST, first_of_chain, read_undos, stamp, undone_changes

NONE_OF_THESE = 0
"""Stands in place of a class's id. Those start at 1."""

LABEL = "label"
SKIP = "skip"
CLEAR = "clear"

TEACH = "teach"
VERIFY = "verify"
FIND = "find"
AUDIT = "audit"
BULK = "bulk"
"""The purpose of a label that was given to an image which was never on the screen."""

LABEL_ROWS = """(
    SELECT labels.id, change, coalesce(aliases.image, labels.image) AS image, labels.image AS stored_as,
        source, action, purpose, coalesce(class, 0) AS class
    FROM labels LEFT JOIN label_classes ON label = labels.id LEFT JOIN aliases ON aliases.id = labels.image
)"""
"""SQL: each label with its class, and with the id that its image has now."""
OF_IMAGES = """stored_as IN (
    SELECT value FROM json_each(:images)
    UNION SELECT id FROM aliases WHERE image IN (SELECT value FROM json_each(:images))
)"""
"""SQL: the label was stored for one of `:images`, under any id that the image has had."""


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
    """A state is never changed once made, so threads may share one. Images are known by their ids."""

    revision: int = 0
    """The id of the latest change."""
    stamp: str = ""
    """Names the revision in a way that no other project, and no copy that went another way, shares."""
    every_class: Mapping[int, ProjectClass] = field(default_factory=dict)
    """The classes by id, with the removed ones."""
    taught: Mapping[str, int] = field(default_factory=dict)
    """The id of each image's class, for every label but an audit's."""
    audited: Mapping[str, int] = field(default_factory=dict)
    skipped: frozenset[str] = frozenset()
    purposes: Mapping[str, str] = field(default_factory=dict)
    """The purposes of the taught labels, where that is not `TEACH`."""
    confirmed: frozenset[str] = frozenset()
    """The images that a person has looked at and given the same label twice running."""
    changed_at: Mapping[str, int] = field(default_factory=dict)
    """The change that last labelled, skipped or cleared each image."""
    drawn: frozenset[str] = frozenset()
    """The images whose labels are stored as audits."""
    alias_serial: int | None = None
    """It grows whenever an image's labels move to another id."""

    @cached_property
    def waiting(self) -> frozenset[str]:
        """The drawn images that have no checked label, the skipped ones included."""
        return frozenset(key for key in self.drawn if not self.is_checked(key))

    @cached_property
    def unchecked(self) -> frozenset[str]:
        """The taught images that no person has looked at."""
        return frozenset(key for key, purpose in self.purposes.items() if purpose == BULK)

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
        """The place of each class among the outputs, by its id."""
        return {class_id: place for place, class_id in enumerate(self.output_ids)}

    def label_of(self, image_id: str) -> int | None:
        return self.taught.get(image_id, self.audited.get(image_id))

    def is_checked(self, image_id: str) -> bool:
        """Say whether an image has a label from a person who looked at it."""
        return self.label_of(image_id) is not None and self.purposes.get(image_id) != BULK

    def heir(self, class_id: int) -> int | None:
        """Return the class that labels with this id count for, after merges, or None if it is gone."""
        return self._heirs.get(class_id)

    def find(self, name: str) -> int | None:
        """Return the id of a class, or of *none of these*."""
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
    def _heirs(self) -> dict[int, int]:
        return _heirs(self.every_class)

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
    """Return the present state. Where `known` is an earlier one, only what has changed since is read."""
    (revision,) = connection.execute("SELECT max(id) FROM changes").fetchone()
    (serial,) = connection.execute("SELECT max(serial) FROM aliases").fetchone()
    # The stamp differs if a backup has taken the file's place.
    if (stamp(connection, known.revision), serial) != (known.stamp, known.alias_serial):
        known = State()
    rows = connection.execute(
        "SELECT coalesce(aliases.image, draws.image) FROM draws LEFT JOIN aliases ON id = draws.image"
    )
    drawn = frozenset(image for (image,) in rows)
    if (revision, drawn) == (known.revision, known.drawn):
        return known
    state = known if revision == known.revision else replay(connection, revision, known)
    return replace(state, drawn=drawn, alias_serial=serial)


def replay(connection: Connection, revision: int, known: State) -> State:
    """Return the classes and labels as they were just after a change. `known` is an earlier state."""
    undone = undone_changes(connection, revision)
    touched = _images_touched(connection, known.revision)
    if touched is None:
        known = State(every_class=read_classes(connection, undone, revision))
    rows = connection.execute(
        f"SELECT change, image, action, purpose, class FROM {LABEL_ROWS} "
        f"WHERE +change <= :revision AND {'TRUE' if touched is None else OF_IMAGES} ORDER BY id",
        {"revision": revision, "images": json.dumps(list(touched or ()))},
    )
    classes = known.every_class
    heirs = _heirs(classes)
    maps = (known.taught, known.audited, known.purposes, known.changed_at)
    taught, audited, purposes, changed_at = (_without(each, touched or ()) for each in maps)
    skipped, confirmed = (set(each).difference(touched or ()) for each in (known.skipped, known.confirmed))
    for change, image, action, purpose, class_id in rows:
        # A label whose class was never added, as things stand, leaves the one before it in force.
        if change in undone or (class_id != NONE_OF_THESE and class_id not in classes):
            continue
        label = heirs.get(class_id) if action == LABEL else None
        if image in changed_at:
            before = taught.get(image, audited.get(image))
            was_checked = before is not None and purposes.get(image) != BULK
            if action == SKIP and before is not None:  # A skip takes no label away.
                if not was_checked:
                    skipped.add(image)
                continue
            for each in (taught, audited, purposes):
                each.pop(image, None)
            skipped.discard(image)
            confirmed.discard(image)
            if was_checked and label == before and purpose != BULK:
                confirmed.add(image)
        changed_at[image] = change
        if action == SKIP:
            skipped.add(image)
        elif label is not None:
            (audited if purpose == AUDIT else taught)[image] = label
            if purpose not in (TEACH, AUDIT):
                purposes[image] = purpose
    return State(
        revision=revision,
        stamp=stamp(connection, revision) or "",
        every_class=classes,
        taught=taught,
        audited=audited,
        skipped=frozenset(skipped),
        purposes=purposes,
        confirmed=frozenset(confirmed),
        changed_at=changed_at,
    )


def read_classes(connection: Connection, undone: set[int], revision: int = LATEST) -> dict[int, ProjectClass]:
    rows = connection.execute(
        "SELECT change, id, name, prompt, descriptions, removed, merged_into FROM classes "
        "WHERE change <= ? ORDER BY change, id",
        (revision,),
    )
    return {
        class_id: ProjectClass(class_id, name, prompt, tuple(json.loads(texts)), bool(removed), merged_into)
        for change, class_id, name, prompt, texts, removed, merged_into in rows
        if change not in undone
    }


def _images_touched(connection: Connection, since: int) -> set[str] | None:
    """Return the images that later changes were about, or None if any label may now mean something else."""
    if not since:
        return None
    undos = read_undos(connection)
    later = connection.execute("SELECT id FROM changes WHERE id > ?", (since,))
    changes = (json.dumps([first_of_chain(change, undos) for (change,) in later]),)
    among = "WHERE change IN (SELECT value FROM json_each(?))"
    if connection.execute(f"SELECT 1 FROM classes {among}", changes).fetchone():
        return None
    return {image for (image,) in connection.execute(f"SELECT image FROM {LABEL_ROWS} {among}", changes)}


def _without(values: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    kept = dict(values)
    for key in keys:
        kept.pop(key, None)
    return kept


def _heirs(classes: Mapping[int, ProjectClass]) -> dict[int, int]:
    """Map each id whose labels count to the class that they count for."""
    heirs = {NONE_OF_THESE: NONE_OF_THESE}
    for class_id, heir in classes.items():
        while heir.merged_into is not None:
            heir = classes[heir.merged_into]
        if not heir.removed:
            heirs[class_id] = heir.id
    return heirs
