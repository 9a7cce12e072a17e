"""An export comes back after the project has moved on."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import retagging
import tiny
from project.imports.bare import read_rows, write_rows

from ratta import Index, Project, UsageError
from ratta._inputs.labels.class_folders import RECORD, SHEET
from ratta._inputs.labels.labelled import read_labelled
from ratta._ledger import class_edits
from ratta._project.imports.plan import ImportOptions, plan_import

NONE = "none of these"


@pytest.fixture(scope="module")
def original(tmp_path_factory, siglip):
    work = tmp_path_factory.mktemp("work")
    photos = tiny.write_pictures(work / "photos", 9)
    index = Index.open(work / "index", create=True, model=siglip, backend="torch")
    index.add(photos)
    project = Project.create(work / "p.ratta", list(tiny.COLOURS), index)
    project.label(dict(zip(photos, project.classes, strict=False)))
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copy(original.path, tmp_path))


@pytest.fixture
def ids(original):
    """The first three are labelled red, green and blue."""
    return [each.id for each in sorted(original.answers(), key=lambda each: each.image)]


def labels(project):
    state = project.ledger.state()
    return {key: state.name_of(label) for key, label in {**state.taught, **state.audited}.items()}


def plan(project, source, **options):
    return plan_import(project.ledger, project.index, project.images(), source, ImportOptions(**options))


def exported(project, path, kind=None):
    project.export(path, kind)
    return path


def edit(path, changes, without=()):
    rows = [row | {"label": changes.get(row["id"], row["label"])} for row in read_rows(path)]
    return write_rows(path, [{key: cell for key, cell in row.items() if key not in without} for row in rows])


@pytest.mark.parametrize(
    ("name", "kind", "inside"),
    [
        ("a.csv", None, ""),
        ("a.tsv", None, ""),
        ("a.jsonl", None, ""),
        ("a.xlsx", None, ""),
        ("sorted", None, ""),
        ("a.json", "label-studio", ""),
        ("set", "huggingface", "train/metadata.jsonl"),
    ],
)
def test_an_unedited_export_changes_nothing(name, kind, inside, project, ids, tmp_path):
    old = exported(project, tmp_path / name, kind) / inside
    project.label({ids[0]: NONE, ids[4]: NONE})
    project.clear(ids[1])
    project.ledger.edit_classes(lambda state, _: class_edits.remove(state, state.id_named("blue")))
    assert project.label(old) is None
    assert labels(project) == {ids[0]: NONE, ids[4]: NONE}


def test_a_label_that_is_edited_back_to_an_earlier_one_is_stored(project, ids, tmp_path):
    project.label({ids[0]: "blue"})
    project.label(edit(exported(project, tmp_path / "a.csv"), {ids[0]: "red"}))
    assert labels(project)[ids[0]] == "red"


def test_changes_on_both_sides_are_named_and_store_nothing(project, ids, tmp_path):
    sheet = edit(exported(project, tmp_path / "a.csv"), dict.fromkeys(ids[:4], NONE))
    project.label({ids[0]: "blue", ids[2]: NONE})
    project.clear(ids[1])
    before = labels(project)
    assert [(each.id, each.in_project) for each in plan(project, sheet).conflicts] == [
        (ids[0], "blue"),
        (ids[1], None),
    ]
    with pytest.raises(UsageError, match=r"row 2 \(.*000\.png\) has 'none of these' and the project 'blue'"):
        project.label(sheet)
    assert labels(project) == before
    plan(project, sheet).store("project")
    assert labels(project) == before | {ids[3]: NONE}
    plan(project, sheet).store("file")
    assert labels(project) == dict.fromkeys(ids[:4], NONE)


def test_one_sheet_can_be_imported_again_and_again(project, ids, tmp_path):
    sheet = exported(project, tmp_path / "a.csv")
    for label in ("green", "blue"):
        project.label(edit(sheet, {ids[0]: label, ids[4]: NONE}))
        assert labels(project)[ids[0]] == label
    project.label({ids[0]: NONE})
    project.clear(ids[4])
    assert project.label(sheet) is None


def test_renamed_and_merged_classes_are_followed(project, ids, tmp_path):
    sheet = edit(exported(project, tmp_path / "a.csv"), {ids[2]: "red", ids[0]: "green"})
    for edit_of in (
        lambda state, _: class_edits.rename(state, state.id_named("red"), "rust", None),
        lambda state, _: class_edits.merge(state, [state.id_named("green")], state.id_named("blue")),
    ):
        project.ledger.edit_classes(edit_of)
    project.label(sheet)
    assert labels(project) == {ids[0]: "blue", ids[1]: "blue", ids[2]: "rust"}
    project.ledger.edit_classes(lambda _, new_id: class_edits.add(new_id, "red", None, ()))
    with pytest.raises(UsageError, match=r"'red' is ambiguous: .* now 'rust'"):
        project.label(sheet)


def test_an_export_with_no_stamp_cannot_revert_a_correction(project, ids, tmp_path):
    sheet = edit(exported(project, tmp_path / "a.csv"), {ids[2]: NONE}, without=["ratta_export"])
    project.label({ids[0]: "blue"})
    project.clear(ids[1])
    found = plan(project, sheet)
    assert ([each.id for each in found.conflicts], [each.id for each in found.labels]) == (ids[:2], [ids[2]])


def test_an_export_carries_a_persons_labels_into_another_project(project, tmp_path):
    for name in ("a.csv", "sorted"):
        other = Project.create(tmp_path / f"{name}.ratta", project.classes, project.index)
        other.label(exported(project, tmp_path / name))
        assert labels(other) == labels(project)


@pytest.mark.parametrize("without", [["by"], ["model_label"], ["by", "model_label", "ratta_export"]])
def test_no_guess_becomes_a_label_when_columns_are_deleted(without, project, tmp_path):
    before = labels(project)
    with suppress(UsageError):
        project.label(edit(exported(project, tmp_path / "a.csv"), {}, without))
    assert labels(project) == before


def test_a_bulk_label_stays_unchecked_until_its_row_is_confirmed(project, ids, tmp_path):
    project.ledger.label(dict.fromkeys(project.samples(ids[4:6]), 1), unchecked=ids[4:6])
    sheet = exported(project, tmp_path / "a.csv")
    rows = read_rows(sheet)
    assert [row["by"] for row in rows if row["id"] in ids[4:6]] == ["bulk", "bulk"]
    project.label(write_rows(sheet, [row | {"by": "person"} if row["id"] == ids[4] else row for row in rows]))
    assert project.ledger.state().unchecked == {ids[5]}


def test_the_rows_of_next_store_only_what_was_changed(project, ratta, tmp_path):
    rows = list(map(json.loads, ratta("project", "next", project.path, "--format", "jsonl").out.splitlines()))
    rows[0]["label"] = NONE
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert [each.id for each in plan(project, tmp_path / "a.jsonl").labels] == [rows[0]["id"]]


@pytest.mark.parametrize("lost", [[SHEET], [RECORD], [SHEET, RECORD]])
def test_class_folders_that_lost_their_marks_store_only_moved_files(lost, project, ids, tmp_path):
    folder = exported(project, tmp_path / "sorted")
    for name in lost:
        (folder / name).unlink()
    project.label({ids[0]: "blue"})
    (folder / NONE).mkdir(exist_ok=True)
    next(folder.glob("*/005.png")).rename(folder / NONE / "mine.png")
    project.label(folder)
    assert labels(project) == {ids[0]: "blue", ids[1]: "green", ids[2]: "blue", ids[5]: NONE}


@pytest.mark.parametrize("name", ["a.csv", "sorted"])
def test_examples_take_only_a_persons_labels_from_an_export(name, project, tmp_path):
    examples = read_labelled(exported(project, tmp_path / name), None)
    assert sorted(Path(item.path).name for item in examples.items) == ["000.png", "001.png", "002.png"]


def test_old_sheets_in_any_order_leave_the_last_label_that_a_person_gave(project, ids, tmp_path):
    chance = random.Random(0)
    names = [*project.classes, NONE]
    expected = labels(project)
    sheets = [exported(project, tmp_path / "first.csv")]
    for step in range(24):
        key = chance.choice(ids)
        match chance.randrange(4):
            case 0:
                expected[key] = chance.choice(names)
                project.label({key: expected[key]})
            case 1:
                expected.pop(key, None)
                project.clear(key)
            case 2:
                sheets.append(exported(project, tmp_path / f"{step}.csv"))
                (shown,) = (row["label"] for row in read_rows(sheets[-1]) if row["id"] == key)
                expected[key] = chance.choice([name for name in names if name != shown])
                project.label(edit(sheets[-1], {key: expected[key]}))
            case 3:
                assert project.label(chance.choice(sheets)) is None
        assert labels(project) == expected


def test_the_other_frames_of_a_burst_do_not_bring_its_old_label_back(siglip, tmp_path):
    (tmp_path / "north").mkdir()
    frames = [tmp_path / f"north/{second}.jpg" for second in range(3)]
    for second, path in enumerate(frames):
        tiny.picture("red", second).save(path)
        retagging.retag(path, taken=f"2025:05:02 12:10:0{second}")
    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    index.add(frames)
    index.group_bursts()
    project = Project.create(tmp_path / "p.ratta", "red,green", index)
    project.label({frames[0]: "red"})
    old = [exported(project, tmp_path / name) for name in ("a.csv", "sorted")]
    assert {(row["label"], row["by"], row["burst"]) for row in read_rows(old[0])} == {
        ("red", "person", "0.jpg")
    }
    project.label({frames[0]: "green"})
    assert [project.label(each) for each in old] == [None, None]
    last = read_rows(old[0])[-1]["id"]
    project.label(edit(old[0], {last: NONE}))
    assert labels(project)[last] == NONE
