"""Working out a project's state from the changes that stand."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from sqlite3 import Connection
from typing import Any

from ratta._ledger.changes import LATEST, class_changes, first_of_chain, read_undos, stamp, undone_changes
from ratta._ledger.state import (
    AUDIT,
    BULK,
    LABEL,
    SKIP,
    TEACH,
    Label,
    ProjectClass,
    State,
    ids_in,
    label_with,
)

LABEL_ROWS = """(
    SELECT labels.id, change, coalesce(aliases.image, labels.image) AS image, labels.image AS stored_as,
        source, action, purpose,
        (SELECT group_concat(class) FROM label_classes WHERE label = labels.id) AS classes
    FROM labels LEFT JOIN aliases ON aliases.id = labels.image
)"""
"""SQL: each label with the id that its image has now. `stored_label` reads its `classes`."""
OF_IMAGES = """stored_as IN (
    SELECT value FROM json_each(:images)
    UNION SELECT id FROM aliases WHERE image IN (SELECT value FROM json_each(:images))
)"""
"""SQL: the label was stored for one of `:images`, under any id that the image has had."""


def stored_label(classes: str | None) -> Label:
    return label_with(map(int, classes.split(",")) if classes else ())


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
        kinds = connection.execute("SELECT id FROM changes WHERE several IS NOT NULL")
        several = any(change <= revision and change not in undone for (change,) in kinds)
        known = State(every_class=read_classes(connection, undone, revision), several=several)
    rows = connection.execute(
        f"SELECT change, image, action, purpose, classes FROM {LABEL_ROWS} "
        f"WHERE +change <= :revision AND {'TRUE' if touched is None else OF_IMAGES} ORDER BY id",
        {"revision": revision, "images": json.dumps(list(touched or ()))},
    )

    @cache
    def meaning(classes: str | None) -> tuple[bool, Label | None]:
        """Say whether the project could hold a stored label, and what that counts for now."""
        label = stored_label(classes)
        ids = ids_in(label)
        return known.every_class.keys() >= set(ids) and (known.several or len(ids) < 2), known.heir(label)

    maps = (known.taught, known.audited, known.purposes, known.changed_at)
    taught, audited, purposes, changed_at = (_without(each, touched or ()) for each in maps)
    skipped, confirmed = (set(each).difference(touched or ()) for each in (known.skipped, known.confirmed))
    for change, image, action, purpose, classes in rows:
        is_possible, heir = meaning(classes)
        # A label whose class was never added, as things stand, leaves the one before it in force.
        if change in undone or not is_possible:
            continue
        label = heir if action == LABEL else None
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
        every_class=known.every_class,
        several=known.several,
        taught=taught,
        audited=audited,
        skipped=frozenset(skipped),
        purposes=purposes,
        confirmed=frozenset(confirmed),
        changed_at=changed_at,
    )


def read_classes(connection: Connection, undone: set[int], revision: int = LATEST) -> dict[int, ProjectClass]:
    rows = connection.execute(
        "SELECT change, id, name, prompt, descriptions, removed, merged_into, parent FROM classes "
        "WHERE change <= ? ORDER BY change, id",
        (revision,),
    )
    return {
        class_id: ProjectClass(class_id, name, prompt, tuple(json.loads(texts)), bool(removed), *links)
        for change, class_id, name, prompt, texts, removed, *links in rows
        if change not in undone
    }


def _images_touched(connection: Connection, since: int) -> set[str] | None:
    """Return the images that later changes were about, or None if any label may now mean something else."""
    if not since:
        return None
    undos = read_undos(connection)
    later = connection.execute("SELECT id FROM changes WHERE id > ?", (since,))
    changes = [first_of_chain(change, undos) for (change,) in later]
    if not class_changes(connection).isdisjoint(changes):
        return None
    query = f"SELECT image FROM {LABEL_ROWS} WHERE change IN (SELECT value FROM json_each(?))"
    return {image for (image,) in connection.execute(query, (json.dumps(changes),))}


def _without(values: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    kept = dict(values)
    for key in keys:
        kept.pop(key, None)
    return kept
