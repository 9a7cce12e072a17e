"""The classes and labels of one file. Nothing here waits for the index or the model."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from sqlite3 import Connection
from typing import Any

from ratta._base.errors import RattaError
from ratta._base.samples import Sample
from ratta._base.work import counted
from ratta._ledger import changes, class_edits, history, settings, undoing
from ratta._ledger.changes import Change
from ratta._ledger.class_edits import Edit
from ratta._ledger.history import LabelRecord, LabelRow, PastLabel
from ratta._ledger.project_file import ProjectFile
from ratta._ledger.replay import read_state, replay, stored_label
from ratta._ledger.state import AUDIT, BULK, CLEAR, LABEL, NONE_OF_THESE, SKIP, TEACH, Label, State, ids_in

Expected = Mapping[str, Label | None]
"""The label that the caller last saw on each image, or None where it had none."""

_PURPOSES = "purposes"
_STAMP = re.compile(r"r([0-9]{1,15})-[0-9a-f]+")


class ConflictError(RattaError):
    """Someone else has changed a label meanwhile. Nothing was stored."""

    def __init__(self, found: Expected) -> None:
        super().__init__(f"someone else has since changed the label of {counted(len(found), 'image')}")
        self.found = found


class Ledger:
    """Each change is atomic, and on the disk when its call returns. A call that changes nothing gives None.

    A call with a `key` may be repeated: it then stores nothing, and returns the change that it made before.
    """

    def __init__(self, file: ProjectFile) -> None:
        self.file = file
        self._known = State()

    def state(self) -> State:
        with self.file.reading() as connection:
            return self._read(connection)

    @contextmanager
    def reading(self) -> Iterator[tuple[Connection, State]]:
        with self.file.reading() as connection:
            yield connection, self._read(connection)

    @contextmanager
    def writing(self) -> Iterator[tuple[Connection, State]]:
        """Hold the write lock, under which the state stays as it is."""
        with self.file.writing() as connection:
            yield connection, self._read(connection)

    def label(
        self,
        labels: Mapping[Sample, Label],
        who: str | None = None,
        expected: Expected | None = None,
        *,
        key: str | None = None,
        purposes: Mapping[str, str] | None = None,
        unchecked: Collection[str] = (),
        origin: str = "",
    ) -> Change | None:
        """Store all the labels, or none.

        `purposes` says why each image was asked about, and `unchecked` which were never on the screen.
        With a `key`, a label that an image has already is stored again, so that it outlasts an undo of the
        first. `origin` stands for the file that the labels came from.
        """
        with self.writing() as (connection, state):
            purposes = purposes or settings.read_setting(connection, _PURPOSES) or {}
            asked = {**purposes, **dict.fromkeys(unchecked, BULK)}
            if earlier := changes.change_with_key(connection, key):
                return earlier
            for each in set(labels.values()):
                state.check_label(each)
            _check_expected(state, expected, {sample.id: label for sample, label in labels.items()})
            rows = [
                _row(state, sample, LABEL, label, asked.get(sample.id, TEACH))
                for sample, label in labels.items()
                if _is_news(state, sample.id, label, asked.get(sample.id), key is not None)
            ]
            audits = sum(row.purpose == AUDIT for row in rows)
            unseen = sum(row.purpose == BULK for row in rows)
            replaced = sum(state.label_of(row.image_id) not in (None, row.label) for row in rows)
            details = f", {audits:,} for the audit" if audits else ""
            details += f", {unseen:,} unchecked" if unseen else ""
            details += f", replacing {counted(replaced, 'label')}" if replaced else ""
            return _store(connection, who, "labelled", rows, details, key, origin)

    def remember_purposes(self, purposes: Mapping[str, str]) -> None:
        """Note why some images were asked about, for answers that come back without saying."""
        with self.writing() as (connection, state):
            earlier = settings.read_setting(connection, _PURPOSES) or {}
            still_open = {key: purpose for key, purpose in earlier.items() if not state.is_checked(key)}
            settings.write_settings(connection, **{_PURPOSES: still_open | dict(purposes)})

    def skip(
        self, samples: Sequence[Sample], who: str | None = None, *, key: str | None = None
    ) -> Change | None:
        """Do not ask about these images again. One that has a label keeps it."""
        with self.writing() as (connection, state):
            if earlier := changes.change_with_key(connection, key):
                return earlier
            unsettled = (each for each in samples if not state.is_checked(each.id))
            rows = [_row(state, each, SKIP) for each in unsettled if each.id not in state.skipped]
            return _store(connection, who, "skipped", rows, key=key)

    def clear(
        self,
        samples: Sequence[Sample],
        who: str | None = None,
        expected: Expected | None = None,
        *,
        key: str | None = None,
    ) -> Change | None:
        """Take away the labels or the skips of these images."""
        with self.writing() as (connection, state):
            if earlier := changes.change_with_key(connection, key):
                return earlier
            _check_expected(state, expected, dict.fromkeys(each.id for each in samples))
            rows = [_row(state, each, CLEAR) for each in samples if _is_marked(state, each)]
            return _store(connection, who, "cleared", rows, key=key)

    def undo(self, change_id: int | None = None, who: str | None = None, *, key: str | None = None) -> Change:
        """Take back a change, by default the latest that stands. To take back an undo is to redo."""
        with self.writing() as (connection, state):
            if earlier := changes.change_with_key(connection, key):
                return earlier
            change_id = undoing.latest(connection) if change_id is None else change_id
            return undoing.undo(connection, state, change_id, who, key)

    def redo(self, who: str | None = None) -> Change:
        """Bring back the change that was undone last."""
        with self.writing() as (connection, state):
            return undoing.undo(connection, state, undoing.latest(connection, redo=True), who, None)

    def edit_classes(
        self,
        make: Callable[[State, int], Edit],
        samples: Sequence[Sample] = (),
        expected: Expected | None = None,
        *,
        who: str | None = None,
    ) -> Change:
        """Store the edit that `make` works out, under the lock, from the state and an id for a new class.

        `samples` are the images that the edit may label for the first time.
        """
        with self.writing() as (connection, state):
            _check_expected(state, expected, {})
            edit = make(state, history.unused_class_id(connection))
            change = store_edit(connection, state, edit, who)
            if edit.labels:
                sources = history.read_sources(connection) | {each.id: each.source for each in samples}
                rows = [
                    _row(
                        state,
                        Sample(key, sources[key]),
                        CLEAR if label is None else LABEL,
                        label or NONE_OF_THESE,
                    )
                    for key, label in edit.labels.items()
                ]
                history.add_labels(connection, change, rows)
            return change

    def changes(self, before: int | None = None, count: int | None = None) -> list[Change]:
        """Return the last `count` changes before the one with the id `before`, the oldest first."""
        with self.file.reading() as connection:
            return changes.read_changes(connection, before, count)

    def change_with_key(self, key: str) -> Change | None:
        with self.file.reading() as connection:
            return changes.change_with_key(connection, key)

    def first_labels(self, change_id: int, count: int) -> list[tuple[str, Label | None]]:
        """Return some images that a change was about, each with the class that it gave, if any."""
        with self.file.reading() as connection:
            return history.read_first_labels(connection, change_id, count)

    def records(self) -> list[LabelRecord]:
        with self.file.reading() as connection:
            return list(history.read_records(connection))

    def state_at(self, stamp: str) -> State | None:
        """Return the classes and labels of the state that had this stamp, if it is of this history."""
        parts = _STAMP.fullmatch(stamp)
        with self.file.reading() as connection:
            if parts is None or changes.stamp(connection, int(parts[1])) != stamp:
                return None
            return replay(connection, int(parts[1]), State())

    def past(self, image_ids: Collection[str]) -> dict[str, list[PastLabel]]:
        """Return every label that each image was ever given, and each clearing, the oldest first."""
        with self.file.reading() as connection:
            return history.read_past(connection, image_ids)

    def labelled_sources(self) -> dict[str, str]:
        """Return the path that each image had when it was last labelled, skipped or cleared."""
        with self.file.reading() as connection:
            return history.read_sources(connection)

    def aliases(self) -> dict[str, str | None]:
        """Return the present id for each former one, or None for an id of format 1 that is not yet traced."""
        with self.file.reading() as connection:
            return dict(connection.execute("SELECT id, image FROM aliases"))

    def set_aliases(self, present_ids: Mapping[str, str]) -> None:
        """Move the labels of some ids to others, with those that had moved to them before."""
        with self.file.writing() as connection:
            earlier = connection.execute("SELECT id, image FROM aliases")
            onward = {former: present_ids[image] for former, image in earlier if image in present_ids}
            rows = {**onward, **present_ids}.items()
            connection.executemany("REPLACE INTO aliases (id, image) VALUES (?, ?)", rows)

    def former_names(self) -> dict[str, int]:
        """Return every name that a class has had, with the id of the class that had it last."""
        with self.file.reading() as connection:
            return dict(connection.execute("SELECT name, id FROM classes ORDER BY change"))

    def remember_guesses(self, guesses: Iterable[tuple[str, Label]]) -> None:
        """Note which classes the model gave to which images, in an export that may lose its marks."""
        with self.file.writing() as connection:
            rows = ((image_id, ",".join(map(str, ids_in(label)))) for image_id, label in guesses)
            connection.executemany("INSERT OR IGNORE INTO guesses (image, classes) VALUES (?, ?)", rows)

    def guesses(self) -> list[tuple[str, Label]]:
        with self.file.reading() as connection:
            rows = connection.execute("SELECT image, classes FROM guesses")
            return [(image_id, stored_label(classes)) for image_id, classes in rows]

    def setting(self, name: str) -> Any:
        """Return a stored JSON value, or None."""
        with self.file.reading() as connection:
            return settings.read_setting(connection, name)

    def set_setting(self, name: str, value: Any) -> None:
        with self.file.writing() as connection:
            settings.write_settings(connection, **{name: value})

    def _read(self, connection: Connection) -> State:
        try:
            state = read_state(connection, self._known)
        except (KeyError, TypeError, ValueError) as error:
            raise self.file.damaged("its history cannot be read") from error
        self._known = state  # Any committed state will do to start from, so threads may race here.
        return state


def store_edit(connection: Connection, state: State, edit: Edit, who: str | None) -> Change:
    class_edits.check(state, edit)
    change = changes.add_change(connection, who, edit.summary)
    history.add_classes(connection, change, edit.classes)
    if edit.several:
        connection.execute("UPDATE changes SET several = TRUE WHERE id = ?", (change.id,))
    return change


def _check_expected(state: State, expected: Expected | None, wanted: Expected) -> None:
    """A label that is already as wanted is no conflict."""
    found = {
        key: state.label_of(key)
        for key, seen in (expected or {}).items()
        if state.label_of(key) not in (seen, wanted.get(key, seen))
    }
    if found:
        raise ConflictError(found)


def _is_marked(state: State, sample: Sample) -> bool:
    return state.label_of(sample.id) is not None or sample.id in state.skipped


def _is_news(state: State, image_id: str, label: Label, purpose: str | None, repeats: bool) -> bool:
    """Say whether a label tells something that the project does not know."""
    differs = state.label_of(image_id) != label
    is_checked = state.is_checked(image_id)
    if purpose == BULK:  # Only someone who looked may answer an audit, or overrule someone who looked.
        return differs and not is_checked and image_id not in state.drawn
    return differs or repeats or not is_checked


def _row(
    state: State, sample: Sample, action: str, label: Label = NONE_OF_THESE, purpose: str = TEACH
) -> LabelRow:
    return LabelRow(sample.id, sample.source, action, AUDIT if sample.id in state.drawn else purpose, label)


def _store(
    connection: Connection,
    who: str | None,
    verb: str,
    rows: list[LabelRow],
    details: str = "",
    key: str | None = None,
    origin: str = "",
) -> Change | None:
    distinct = {row.image_id: row for row in rows}.values()
    if not distinct:
        return None
    summary = f"{verb} {counted(len(distinct), 'image')}{details}"
    change = changes.add_change(connection, who, summary, key=key, origin=origin)
    history.add_labels(connection, change, distinct)
    return change
