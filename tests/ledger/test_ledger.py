"""Labels, classes, undo and redo, on a ledger with no index and no model."""

import random
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import PureWindowsPath

import pytest

from ratta import RattaError, UsageError
from ratta._base.samples import Sample
from ratta._inputs.classes.reader import Classes, read_classes
from ratta._ledger import class_edits
from ratta._ledger.ledger import ConflictError, Ledger, store_edit
from ratta._ledger.project_file import ProjectFile, sqlite_uri
from ratta._ledger.settings import project_key, write_settings
from ratta._ledger.state import State

TREE = Classes(("calanus", "oithona", "diatom"), ((),) * 3, (), (("animal", "copepod"),) * 2 + ((),))


def new_ledger(path, classes="a,b,c", several=False):
    def fill(connection):
        write_settings(connection, salt=random.random())
        store_edit(connection, State(), class_edits.first(read_classes(classes), several), None)

    return Ledger(ProjectFile.create(path, fill))


@pytest.fixture
def ledger(tmp_path):
    return new_ledger(tmp_path / "p.ratta")


def samples(images):
    """Each letter is an image."""
    return [Sample(each, f"{each}.jpg") for each in images]


def give(ledger, images, name, **options):
    return ledger.label(dict.fromkeys(samples(images), ledger.state().label_named(name)), **options)


def labels(ledger):
    state = ledger.state()
    assert state == Ledger(ledger.file).state()
    return {key: state.name_of(label) for key, label in {**state.taught, **state.audited}.items()}


def add(ledger, name):
    return ledger.edit_classes(lambda _, new_id: class_edits.add(new_id, name, None, ()))


def merge(ledger, name, into):
    return ledger.edit_classes(
        lambda now, _: class_edits.merge(now, [now.id_named(name)], now.id_named(into))
    )


def remove(ledger, name):
    return ledger.edit_classes(lambda state, _: class_edits.remove(state, state.id_named(name)))


def move(ledger, name, into):
    return ledger.edit_classes(lambda now, new_id: class_edits.move(now, [now.id_named(name)], into, new_id))


def allow_several(ledger):
    return ledger.edit_classes(lambda state, _: class_edits.allow_several(state))


def test_undoing_a_new_class_is_refused_while_labels_name_it(ledger):
    give(ledger, "xy", "a")
    added = add(ledger, "d")
    give(ledger, "xyz", "d")
    with pytest.raises(UsageError, match='"d" has since been given to 3 images'):
        ledger.undo(added.id)
    assert labels(ledger) == dict.fromkeys("xyz", "d")
    given = ledger.undo().undoes
    ledger.undo(added.id)
    assert labels(ledger) == dict.fromkeys("xy", "a")
    with pytest.raises(UsageError, match="no longer allow"):
        ledger.undo(given + 1)
    assert ledger.redo().summary == f'redid change {added.id}: added the class "d"'
    ledger.redo()
    assert labels(ledger) == dict.fromkeys("xyz", "d")
    with pytest.raises(UsageError, match="nothing to redo"):
        ledger.redo()


def test_a_label_of_an_undone_class_does_not_hide_the_one_before(ledger):
    give(ledger, "x", "a")
    added = add(ledger, "d")
    give(ledger, "x", "d")
    give(ledger, "x", "b")
    ledger.undo(added.id)
    ledger.undo()
    assert labels(ledger) == {"x": "a"}


def test_undo_and_redo_go_back_and_forth_and_a_later_label_wins(ledger):
    first = give(ledger, "xy", "a")
    for _ in range(2):
        undo = ledger.undo(first.id)
        assert labels(ledger) == {}
        ledger.undo(undo.id)
        assert labels(ledger) == {"x": "a", "y": "a"}
    ledger.undo()
    give(ledger, "x", "b")
    ledger.redo()
    assert labels(ledger) == {"x": "b", "y": "a"}
    assert [each.undone for each in ledger.records()] == [False] * 3


def test_a_class_edit_is_redone_only_on_the_classes_that_it_was_made_for(ledger):
    merge(ledger, "a", "b")
    undo = ledger.undo()
    remove(ledger, "b")
    with pytest.raises(UsageError, match="not as they were"):
        ledger.undo(undo.id)


def test_the_history_names_a_class_as_it_was_then(ledger):
    give(ledger, "x", "a")
    ledger.edit_classes(lambda state, _: class_edits.rename(state, 1, "ant", None))
    give(ledger, "y", "ant")
    ledger.undo(3)
    give(ledger, "z", "a")
    ledger.edit_classes(lambda state, new_id: class_edits.split(state, 1, new_id, "d", ["z"], []))
    assert [each.label for each in ledger.records()] == ["a", "ant", "a", "d"]


def test_a_repeated_request_is_stored_once(ledger):
    first = give(ledger, "x", "a", key="one", expected={"x": None})
    give(ledger, "x", "b")
    assert give(ledger, "x", "a", key="one", expected={"x": None}) == first
    with pytest.raises(ConflictError):
        give(ledger, "x", "a", key="two", expected={"x": None})
    assert labels(ledger) == {"x": "b"}


def test_one_answer_from_two_tabs_outlasts_an_undo_in_one(ledger):
    first = give(ledger, "x", "a", key="one", expected={"x": None})
    give(ledger, "x", "a", key="two", expected={"x": None})
    assert ledger.state().confirmed == {"x"}
    ledger.undo(first.id)
    assert (labels(ledger), ledger.state().confirmed) == ({"x": "a"}, set())


def test_a_bulk_label_is_unchecked_until_someone_looks(ledger):
    give(ledger, "x", "a")
    give(ledger, "xyz", "b", unchecked="xyz")
    ledger.skip(samples("z"))
    assert labels(ledger) == {"x": "a", "y": "b", "z": "b"}
    assert (ledger.state().unchecked, ledger.state().skipped) == ({"y", "z"}, {"z"})
    give(ledger, "y", "b")
    assert (ledger.state().unchecked, ledger.state().confirmed) == ({"z"}, set())


def test_labels_follow_an_image_to_its_new_id_and_back(ledger):
    give(ledger, "x", "a")
    ledger.set_aliases({"x": "y"})
    assert labels(ledger) == {"y": "a"}
    give(ledger, "y", "b")
    assert [each.class_id for each in ledger.past(["y"])["y"]] == [1, 2]
    ledger.set_aliases({"y": "x"})
    assert labels(ledger) == {"x": "b"}
    ledger.undo()
    assert labels(ledger) == {"x": "a"}


def test_a_backup_put_back_under_a_running_process_is_read_afresh(ledger, tmp_path):
    backup = shutil.copy(ledger.file.path, tmp_path / "backup")
    give(ledger, "xy", "a")
    lost = ledger.state().stamp
    give(Ledger(ProjectFile(backup)), "z", "b")  # It is at the same revision, with another history.
    shutil.copy(backup, ledger.file.path)
    assert labels(ledger) == {"z": "b"}
    assert ledger.state_at(lost) is None


@pytest.mark.parametrize("cut", [1, 100, 1000, 4096, 9000])
def test_a_file_that_is_cut_short_is_refused_and_left_alone(ledger, cut):
    give(ledger, map(str, range(500)), "a")
    short = ledger.file.path.read_bytes()[:-cut]
    ledger.file.path.write_bytes(short)
    for attempt in (lambda: ProjectFile.open(ledger.file.path), ledger.state, ledger.undo):
        with pytest.raises(RattaError, match="is damaged"):
            attempt()
    assert ledger.file.path.read_bytes() == short


def test_a_copy_has_its_own_key_and_a_moved_project_keeps_its_key(ledger, tmp_path):
    key = project_key(ledger.file)
    copy = ProjectFile(shutil.copy(ledger.file.path, tmp_path / "copy"))
    assert project_key(copy) == project_key(copy) != key
    assert project_key(ProjectFile(ledger.file.path.rename(tmp_path / "moved"))) == key


def test_sqlite_is_given_no_host_for_a_windows_share(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\nas\photos\a b.ratta")) == "file:////nas/photos/a%20b.ratta"
    assert sqlite_uri(PureWindowsPath(r"C:\photos\a.ratta")) == "file:///C:/photos/a.ratta"
    assert labels(new_ledger(tmp_path / "50% ?#.ratta")) == {}


def test_a_project_is_turned_into_one_of_several_classes_with_its_labels(ledger):
    give(ledger, "x", "a")
    with pytest.raises(UsageError, match="ratta project several"):
        give(ledger, "y", "a;b")
    turned = allow_several(ledger)
    give(ledger, "y", "b; a;")
    give(ledger, "z", [])
    assert labels(ledger) == {"x": "a", "y": "a;b", "z": "none of these"}
    assert [each.label for each in ledger.records()] == ["a", "a;b", "none of these"]
    with pytest.raises(UsageError, match="several classes have since been given to 1 image"):
        ledger.undo(turned.id)
    with pytest.raises(UsageError, match="rename the class"):
        add(ledger, "d;e")
    with pytest.raises(UsageError, match="together with a class"):
        give(ledger, "x", "a;none of these")


def test_a_set_of_classes_follows_merges_removals_and_splits(tmp_path):
    ledger = new_ledger(tmp_path / "p.ratta", several=True)
    give(ledger, "x", "a;b")
    give(ledger, "y", "b;c")
    merge(ledger, "a", "b")
    assert labels(ledger) == {"x": "b", "y": "b;c"}
    ledger.edit_classes(lambda state, new_id: class_edits.split(state, 2, new_id, "d", ["y"], ["x"]))
    remove(ledger, "b")
    assert labels(ledger) == {"x": "none of these", "y": "c;d"}


def test_a_label_may_name_a_group_and_a_class_may_move(tmp_path):
    ledger = new_ledger(tmp_path / "p.ratta", TREE)
    before = ledger.state().class_list()
    assert (before.names, before.lineages) == (TREE.names, TREE.lineages)
    give(ledger, "x", "copepod")
    give(ledger, "y", "oithona")
    move(ledger, "oithona", "cyclopoid")
    move(ledger, "cyclopoid", "copepod")
    state = ledger.state()
    assert state.class_list().lineages[1] == ("animal", "copepod", "cyclopoid")
    assert state.members_of([state.label_of("x"), 3, 0]).tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert labels(ledger) == {"x": "copepod", "y": "oithona"}
    with pytest.raises(UsageError, match="inside itself"):
        move(ledger, "animal", "cyclopoid")
    with pytest.raises(UsageError, match="would be a group"):
        allow_several(ledger)
    remove(ledger, "copepod")
    assert ledger.state().class_list().lineages[0] == ("animal",)
    for _ in range(3):
        ledger.undo()
    assert (ledger.state().class_list(), labels(ledger)) == (before, {"x": "copepod", "y": "oithona"})


@pytest.mark.parametrize("seed", range(2))
def test_any_step_can_be_undone_and_redone_and_every_past_state_read_back(tmp_path, seed):
    ledger = new_ledger(tmp_path / "p.ratta", TREE)
    dice = random.Random(seed)

    def name():
        return dice.choice(ledger.state().nodes).name

    def held():
        state = ledger.state()
        return labels(ledger), state.nodes, state.skipped, state.unchecked, state.several

    steps = [
        *[lambda images: give(ledger, images, name())] * 3,
        lambda images: give(ledger, images, [name(), name()]),
        lambda images: give(ledger, images, name(), unchecked=images),
        lambda images: ledger.skip(samples(images)),
        lambda images: ledger.clear(samples(images)),
        lambda images: add(ledger, "".join(images)),
        lambda _: merge(ledger, name(), name()),
        lambda _: move(ledger, name(), dice.choice([name(), None])),
        lambda _: remove(ledger, name()),
        lambda _: allow_several(ledger),
    ]
    states = []
    for _ in range(40):
        before = held()
        with suppress(UsageError):
            ledger.undo(dice.randint(1, ledger.state().revision))
            before = held()
        try:
            change = dice.choice(steps)(dice.sample("uvwxyz", 2))
        except UsageError:
            change = None
        after = held()
        if change:
            ledger.undo()
        assert held() == before
        if change:
            ledger.redo()
        assert held() == after
        states.append(ledger.state())
    assert len({each.revision for each in states}) > 20
    for state in states:
        assert ledger.state_at(state.stamp) == replace(state, alias_serial=None)
