"""The classes and labels of one file. Nothing here waits for the index or the model."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from sqlite3 import Connection

from ratta._base.errors import RattaError, UsageError
from ratta._base.samples import Sample
from ratta._base.work import counted
from ratta._ledger import class_edits, history
from ratta._ledger.class_edits import Edit
from ratta._ledger.database import Database
from ratta._ledger.history import Change, Entry, LabelRecord
from ratta._ledger.state import AUDIT, CLEAR, LABEL, SKIP, TEACH, State, read_state

Expected = Mapping[str, int | None]
"""By image id: the class that the caller last saw as its label, or None for no label."""


class ConflictError(RattaError):
    """Someone else has changed a label meanwhile. Nothing was stored."""

    def __init__(self, found: Expected) -> None:
        super().__init__(f"someone else has since changed the label of {counted(len(found), 'image')}")
        self.found = found


class Ledger:
    """Each change is atomic, and on the disk when its call returns. One that changes nothing gives None."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known = State()

    def state(self) -> State:
        with self._database.reading() as connection:
            return self._read(connection)

    def label(
        self, labels: Mapping[Sample, int], who: str | None = None, expected: Expected | None = None
    ) -> Change | None:
        """`labels` are ids of classes, or `NONE_OF_THESE`."""
        with self._writing(expected) as (connection, state):
            if not state.outputs.keys() >= set(labels.values()):
                raise UsageError("a label names a class that the project no longer has; nothing was stored")
            entries = [
                _new_label(state, sample, class_id)
                for sample, class_id in labels.items()
                if state.label_of(sample.id) != class_id
            ]
            audits = sum(entry.purpose == AUDIT for entry in entries)
            replaced = sum(state.label_of(entry.image_id) is not None for entry in entries)
            details = f", {audits:,} for the audit" if audits else ""
            details += f", replacing {counted(replaced, 'label')}" if replaced else ""
            return _store(connection, who, "labelled", entries, details)

    def skip(
        self, samples: Sequence[Sample], who: str | None = None, expected: Expected | None = None
    ) -> Change | None:
        """They are not asked about again. One that has a label keeps it."""
        with self._writing(expected) as (connection, state):
            new = [each for each in dict.fromkeys(samples) if not _is_marked(state, each)]
            return _store(connection, who, "skipped", [_entry(state, each, SKIP) for each in new])

    def clear(
        self, samples: Sequence[Sample], who: str | None = None, expected: Expected | None = None
    ) -> Change | None:
        """Take away their labels, or their skips."""
        with self._writing(expected) as (connection, state):
            marked = [each for each in dict.fromkeys(samples) if _is_marked(state, each)]
            return _store(connection, who, "cleared", [_entry(state, each, CLEAR) for each in marked])

    def draw(self, choose: Callable[[State], list[Sample]]) -> list[Sample]:
        """Remember some images as drawn. They are chosen under the lock, so none is taught in between."""
        with self._writing() as (connection, state):
            samples = choose(state)
            history.add_draws(connection, (each.id for each in samples))
            return samples

    def undo(self, change_id: int | None = None, who: str | None = None) -> Change:
        with self._database.writing() as connection:
            return history.undo(connection, change_id, who)

    def add_class(
        self, name: str, prompt: str | None = None, descriptions: Sequence[str] = (), who: str | None = None
    ) -> Change:
        with self._writing() as (connection, state):
            edit = class_edits.add(history.unused_class_id(connection), name, prompt, descriptions)
            return store_edit(connection, state, edit, who)

    def rename_class(
        self, class_id: int, name: str, prompt: str | None = None, who: str | None = None
    ) -> Change:
        with self._writing() as (connection, state):
            return store_edit(connection, state, class_edits.rename(state, class_id, name, prompt), who)

    def describe_class(
        self,
        class_id: int,
        descriptions: Sequence[str] | None,
        prompt: str | None = None,
        who: str | None = None,
    ) -> Change:
        """What is None stays as it is."""
        with self._writing() as (connection, state):
            edit = class_edits.describe(state, class_id, descriptions, prompt)
            return store_edit(connection, state, edit, who)

    def merge_classes(self, class_ids: Sequence[int], into: int, who: str | None = None) -> Change:
        with self._writing() as (connection, state):
            return store_edit(connection, state, class_edits.merge(state, class_ids, into), who)

    def remove_class(self, class_id: int, who: str | None = None) -> Change:
        with self._writing() as (connection, state):
            return store_edit(connection, state, class_edits.remove(state, class_id), who)

    def edit_classes(
        self,
        make: Callable[[State, int], Edit],
        samples: Sequence[Sample] = (),
        expected: Expected | None = None,
    ) -> Change:
        """`make` runs under the lock, given the state and an id for a new class, and may refuse.

        `samples` are the images that its edit may label for the first time.
        """
        with self._writing(expected) as (connection, state):
            edit = make(state, history.unused_class_id(connection))
            change = store_edit(connection, state, edit, None)
            if edit.labels:
                known = _labelled_samples(connection) | {each.id: each for each in samples}
                entries = [_new_label(state, known[key], label) for key, label in edit.labels.items()]
                history.add_entries(connection, change, entries)
            return change

    def changes(self) -> list[Change]:
        with self._database.reading() as connection:
            return history.read_changes(connection)

    def records(self) -> list[LabelRecord]:
        with self._database.reading() as connection:
            return list(history.read_records(connection))

    def _read(self, connection: Connection) -> State:
        state = read_state(connection, self._known)
        self._known = state  # Any committed state will do to start from, so threads may race here.
        return state

    @contextmanager
    def _writing(self, expected: Expected | None = None) -> Iterator[tuple[Connection, State]]:
        with self._database.writing() as connection:
            state = self._read(connection)
            found = {image_id: state.label_of(image_id) for image_id in expected or ()}
            if expected and found != expected:
                raise ConflictError({key: label for key, label in found.items() if label != expected[key]})
            yield connection, state


def store_edit(connection: Connection, state: State, edit: Edit, who: str | None) -> Change:
    class_edits.check(state, edit)
    change = history.add_change(connection, who, edit.summary)
    history.add_classes(connection, change, edit.classes)
    return change


def _is_marked(state: State, sample: Sample) -> bool:
    return state.label_of(sample.id) is not None or sample.id in state.skipped


def _entry(state: State, sample: Sample, action: str) -> Entry:
    return Entry(sample.id, sample.source, action, AUDIT if sample.id in state.drawn else TEACH)


def _new_label(state: State, sample: Sample, class_id: int | None) -> Entry:
    if class_id is None:
        return _entry(state, sample, CLEAR)
    return _entry(state, sample, LABEL)._replace(class_id=class_id)


def _labelled_samples(connection: Connection) -> dict[str, Sample]:
    """From the history, since the index may no longer hold them."""
    rows = connection.execute("SELECT image, source FROM labels ORDER BY id")
    return {image_id: Sample(image_id, os.fsdecode(source)) for image_id, source in rows}


def _store(
    connection: Connection, who: str | None, verb: str, entries: list[Entry], details: str = ""
) -> Change | None:
    if not entries:
        return None
    change = history.add_change(connection, who, f"{verb} {counted(len(entries), 'image')}{details}")
    history.add_entries(connection, change, entries)
    return change
