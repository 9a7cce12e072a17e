"""Taking back a change, or an undo. One that would drop a label which it did not give is refused."""

from sqlite3 import Connection

from ratta._base.errors import UsageError
from ratta._base.work import counted
from ratta._ledger.changes import (
    FIRST_CHANGE,
    Change,
    add_change,
    class_changes,
    first_of_chain,
    read_undos,
    undone_changes,
)
from ratta._ledger.replay import LABEL_ROWS, stored_label
from ratta._ledger.state import State, ids_in, label_with

_HAS_ROWS = "(EXISTS (SELECT 1 FROM labels WHERE change = changes.id) OR id IN class_changes)"


def latest(connection: Connection, redo: bool = False) -> int:
    """Return the change that a plain undo takes back, or with `redo` the undo that a plain redo does."""
    undos = read_undos(connection)
    taken_back = set(undos.values())
    undone = undone_changes(connection)
    query = f"SELECT id FROM changes WHERE id > ? AND (undoes OR {_HAS_ROWS}) ORDER BY id DESC"
    for (change_id,) in connection.execute(query, (FIRST_CHANGE,)):
        if change_id not in taken_back and (first_of_chain(change_id, undos) in undone) == redo:
            return change_id
    raise UsageError(f"there is nothing to {'redo' if redo else 'undo'}")


def undo(connection: Connection, state: State, change_id: int, who: str | None, key: str | None) -> Change:
    undos = read_undos(connection)
    undone = undone_changes(connection)
    if not FIRST_CHANGE < change_id <= state.revision or change_id in undone:
        raise UsageError(f"there is no change {change_id} left to undo; see `ratta project history`")
    first = first_of_chain(change_id, undos)
    query = f"SELECT summary, {_HAS_ROWS} FROM changes WHERE id = ?"
    summary, has_rows = connection.execute(query, (first,)).fetchone()
    if not has_rows:
        raise UsageError(f"change {first} altered no label and no class, so it cannot be undone")
    is_redo = first in undone
    if is_redo:
        _check_redo(connection, state, first, undone)
    else:
        _check_undo(connection, state, first, undone)
    # A change is taken back once at most, so undos and redos form a chain, and this one joins its end.
    undone_by = {target: undo for undo, target in undos.items()}
    while change_id in undone_by:
        change_id = undone_by[change_id]
    verb = "redid" if is_redo else "undid"
    return add_change(connection, who, f"{verb} change {first}: {summary}", change_id, key)


def _check_undo(connection: Connection, state: State, change_id: int, undone: set[int]) -> None:
    of_classes = class_changes(connection) - undone
    if change_id not in of_classes:
        return
    if change_id != max(of_classes):
        raise UsageError(f"the classes were changed again after that; undo change {max(of_classes)} first")
    added = _classes_added(connection, change_id)
    labels = {**state.taught, **state.audited}
    later = [ids_in(label) for key, label in labels.items() if state.changed_at[key] > change_id]
    (allowed,) = connection.execute("SELECT several FROM changes WHERE id = ?", (change_id,)).fetchone()
    if allowed and (count := sum(len(ids) > 1 for ids in later)):
        images = counted(count, "image")
        raise UsageError(f"several classes have since been given to {images}; undo those labels first")
    if since := [class_id for ids in later for class_id in ids if class_id in added]:
        name = state.every_class[since[0]].name
        raise UsageError(
            f'the class "{name}" has since been given to {counted(len(since), "image")}, and undoing it '
            "would drop those labels; undo them first, or merge or remove the class"
        )


def _check_redo(connection: Connection, state: State, change_id: int, undone: set[int]) -> None:
    of_classes = class_changes(connection)
    # A change to the classes was worked out from the classes as they were then.
    if change_id in of_classes:
        then = {each for each in of_classes if each < change_id} - undone_changes(connection, change_id)
        if then != of_classes - undone:
            raise UsageError(f"the classes are not as they were before change {change_id}; make it again")
    added = _classes_added(connection, change_id)
    given = connection.execute(f"SELECT DISTINCT classes FROM {LABEL_ROWS} WHERE change = ?", (change_id,))
    for label in (stored_label(classes) for (classes,) in given):
        ids = set(ids_in(label)) - added
        if not state.every_class.keys() >= ids or state.heir(label_with(ids)) is None:
            raise UsageError(f"change {change_id} gave a label that the classes no longer allow")


def _classes_added(connection: Connection, change_id: int) -> set[int]:
    query = "SELECT id FROM classes GROUP BY id HAVING min(change) = ?"
    return {class_id for (class_id,) in connection.execute(query, (change_id,))}
