"""The loop of a project, from Python and from the command line."""

import csv
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import tiny

from ratta import Index, Project, UsageError

NAMES = list(tiny.COLOURS)
NONE = "none of these"


def truth(image):
    return NAMES[int(Path(image).stem) % len(NAMES)]


def answer(project, questions):
    project.label({each.id: truth(each.image) for each in questions})


def by_person(project):
    return {each.image: each.label for each in project.answers() if each.by == "person"}


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def write_sheet(path, rows):
    with path.open("w", newline="") as file:
        sheet = csv.DictWriter(file, rows[0])
        sheet.writeheader()
        sheet.writerows(rows)
    return path


@pytest.fixture
def project(tmp_path, index):
    return Project.create(tmp_path / "colours.ratta", NAMES, index)


@pytest.fixture
def own(tmp_path, siglip):
    """A project whose photos and index may be changed."""
    tiny.write_pictures(tmp_path / "work/photos", 18)
    index = Index.open(tmp_path / "work/index", create=True, model=siglip)
    index.add(tmp_path / "work/photos")
    return Project.create(tmp_path / "work/own.ratta", NAMES, index)


def test_the_commands_teach_audit_and_export(ratta, tmp_path, index):
    file = tmp_path / "p.ratta"
    assert ratta("project", "new", file, "--classes", ",".join(NAMES), "--index", index.path).code == 0
    assert "Accuracy is unknown" in ratta("project", "status", file).out
    for flags in ([], ["--audit"]):
        rows = rows_of(ratta("project", "next", file, "-n", 9, "--format", "csv", *flags).out)
        assert all(row["reason"] and not row["label"] for row in rows)
        assert all(bool(row["model_label"]) != bool(flags) for row in rows)
        assert "Nothing" in ratta("project", "label", file, write_sheet(tmp_path / "sheet.csv", rows)).out
        sheet = write_sheet(tmp_path / "sheet.csv", [row | {"label": truth(row["image"])} for row in rows])
        assert "labelled 9 images" in ratta("project", "label", file, sheet, "--who", "A. N.").out

    status = json.loads(ratta("project", "status", file, "--json").out)
    assert [status[key] for key in ("images", "labelled", "taught", "audited", "skipped")] == [
        36,
        18,
        9,
        9,
        0,
    ]
    assert (
        0 < status["accuracy"]["low"] <= status["accuracy"]["estimate"] <= status["accuracy"]["high"] <= 100
    )
    assert list(status["counts"]) == NAMES
    assert all(count["low"] <= 12 <= count["high"] for count in status["counts"].values())
    assert "95% interval" in ratta("project", "status", file).out

    assert ratta("project", "export", file, "-o", tmp_path / "out.csv").code == 0
    rows = rows_of((tmp_path / "out.csv").read_text())
    assert sum(row["label"] == truth(row["image"]) for row in rows) >= 34
    assert [row["score"] for row in rows if row["by"] == "person"] == ["1.0"] * 18
    history = rows_of(ratta("project", "history", file, "--labels", "--format", "csv").out)
    assert [(row["who"], row["purpose"]) for row in history] == [("A. N.", "teach")] * 9 + [
        ("A. N.", "audit")
    ] * 9
    assert "undid change 3" in ratta("project", "undo", file).out
    assert Project.open(file).status().accuracy is None


def test_with_no_audit_the_counts_have_only_certain_bounds(project, pile):
    project.label({pile[0]: "red"})
    status = project.status()
    assert [(count.low, count.high) for count in status.counts.values()] == [(1, 36), (0, 35), (0, 35)]
    assert sum(count.estimate for count in status.counts.values()) == 36


def test_an_audit_teaches_nothing_and_is_scored_without_its_labels(project):
    answer(project, project.next(6))
    before = {each.id: each for each in project.answers()}
    drawn = project.next(10, audit=True)
    assert drawn == Project.open(project.path).next(10, audit=True)
    assert {(each.label, each.score) for each in drawn} == {(None, None)}
    assert not {each.id for each in drawn} & {each.id for each in project.next(36)}

    # Three labels are made to disagree with the model.
    labels = {each.id: before[each.id].label for each in drawn} | {each.id: NONE for each in drawn[:3]}
    project.label(labels)
    for each in project.answers():
        assert each.label == labels[each.id] if each.id in labels else each == before[each.id]
    status = project.status()
    assert status.accuracy.estimate == pytest.approx(70)
    assert {each.label for each in status.confusions} == {NONE}
    assert status.counts[NONE].low >= 3
    assert status.audits_needed > project.status(margin=25).audits_needed


def test_passing_over_an_audit_is_reported_and_widens_the_interval(project):
    answer(project, project.next(6))
    drawn = project.next(12, audit=True)
    answer(project, drawn[:8])
    in_order = project.status()
    project.undo()
    project.skip(drawn[0].id)
    answer(project, drawn[4:])
    picked = project.status()
    assert (in_order.audited, in_order.skipped, picked.audited, picked.skipped) == (8, 0, 8, 4)
    assert picked.accuracy.low < in_order.accuracy.low
    assert project.next(3, audit=True) == drawn[1:4]


def test_a_wrong_label_is_kept_and_suspected(project, pile):
    project.label({path: truth(path) for path in pile[:24]} | {pile[0]: "blue"})
    assert by_person(project)[str(pile[0])] == "blue"
    suspect = project.status().suspects[0]
    assert (suspect.image, suspect.label, suspect.suggested) == (str(pile[0]), "blue", "red")


def test_skips_clearings_and_undo_are_added_to_the_history(project, pile):
    first = project.label({pile[0]: "green", pile[1]: NONE})
    project.label({pile[0]: "red"})
    assert project.label({pile[0]: "Red"}) is None
    project.skip([pile[0], pile[2]])
    assert str(pile[2]) not in [each.image for each in project.next(36)]
    project.clear(pile[:3])
    assert (by_person(project), len(project.next(99))) == ({}, 36)
    for _ in range(3):
        project.undo()
    assert by_person(project) == {str(pile[0]): "green", str(pile[1]): NONE}
    assert [each.undone for each in project.history()] == [False] * 2 + [True] * 5
    project.undo(first.id)
    with pytest.raises(UsageError, match="nothing to undo"):
        project.undo()


def test_a_faulty_batch_stores_nothing(ratta, project, pile, tmp_path):
    for fault in ({pile[1]: "pink"}, {"nowhere.png": "red"}, {str(pile[0]): "blue"}, {pile[1]: None}):
        with pytest.raises(UsageError):
            project.label({pile[0]: "red"} | fault)
    rows = [{"image": pile[0], "label": "red"}, {"image": pile[1], "label": "pink"}]
    result = ratta("project", "label", project.path, write_sheet(tmp_path / "bad.csv", rows))
    assert (result.code, "row 3" in result.err) == (2, True)
    assert project.history() == []


def test_labels_survive_changes_to_the_classes(ratta, project, pile):
    def change(verb, *arguments):
        return ratta("project", "class", verb, project.path, *arguments)

    project.label({path: truth(path) for path in pile[:6]})
    scores = [each.score for each in project.answers()]
    assert change("rename", "red", "红").code == 0
    assert [each.score for each in project.answers()] == scores
    assert by_person(project)[str(pile[0])] == "红"
    assert project.history()[0].label == "red"

    change("describe", "blue", "--description", "like the sky")
    change("merge", "blue", "--into", "green")
    assert sorted(by_person(project).values()) == ["green"] * 4 + ["红"] * 2
    assert rows_of(change("list", "--format", "csv").out)[1] == {
        "name": "green",
        "prompt": "green or blue",
        "descriptions": "like the sky",
    }
    change("remove", "green")
    change("add", "green")
    assert list(by_person(project).values()) == ["红"] * 2
    with pytest.raises(UsageError, match="undo change 7 first"):
        project.undo(6)
    for _ in range(5):
        project.undo()
    assert [each.score for each in project.answers()] == scores
    assert by_person(project) == {str(path): truth(path) for path in pile[:6]}

    for refused in (
        ["add", "RED"],
        ["add", NONE],
        ["rename", "red", "blue"],
        ["remove", "pink"],
        ["add", " "],
    ):
        assert change(*refused).code == 2
    assert project.classes == tuple(NAMES)


def test_labels_survive_moved_files_and_a_rebuilt_index(ratta, own, tmp_path, siglip):
    answer(own, own.next(6))
    answer(own, own.next(4, audit=True))
    labels = {each.id: each.label for each in own.answers() if each.by == "person"}
    waiting = [each.id for each in own.next(3, audit=True)]
    moved = (tmp_path / "work").rename(tmp_path / "moved")
    project = Project.open(moved / "own.ratta")
    assert project.status().labelled == 10

    shutil.rmtree(moved / "index")
    assert "ratta project relink" in ratta("project", "status", project.path).err
    rebuilt = Index.open(tmp_path / "rebuilt", create=True, model=siglip)
    assert "lacks 10 labelled images" in ratta("project", "relink", project.path, rebuilt.path).err
    project = Project.open(project.path)
    assert (project.status().missing, project.next(), project.next(audit=True)) == (10, [], [])
    assert list(project.answers()) == []
    for some in (sorted((moved / "photos").iterdir())[-1:], moved / "photos"):
        rebuilt.add(some)
        assert project.status().images == len(list(project.answers())) == len(rebuilt)
    assert {each.id: each.label for each in project.answers() if each.by == "person"} == labels
    assert (project.status().audited, project.status().skipped) == (4, 0)
    assert [each.id for each in project.next(3, audit=True)] == waiting


def test_a_project_that_moves_alone_finds_its_index(project, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    assert Project.open(project.path.rename(tmp_path / "far/away/p")).status().images == 36


def test_one_class_is_learnt_against_the_rest(tmp_path, index):
    project = Project.create(tmp_path / "red.ratta", ["red"], index)
    assert list(project.status().counts) == ["red", NONE]
    assert project.status().counts["red"].estimate < 36
    for _ in range(3):
        project.label({each.id: "red" if truth(each.image) == "red" else NONE for each in project.next(3)})
    assert sum((each.label == "red") == (truth(each.image) == "red") for each in project.answers()) >= 34


@pytest.mark.parametrize("classes", [NAMES, ["red"]])
def test_classify_and_compile_agree_with_export(ratta, tmp_path, index, pile, classes):
    project = Project.create(tmp_path / "p.ratta", classes, index)
    project.label({path: truth(path) if truth(path) in classes else NONE for path in pile[:7]})
    project.label({project.next(1, audit=True)[0].id: NONE})
    ratta("project", "export", project.path, "-o", tmp_path / "out.jsonl")
    exported = {
        row["image"]: row for row in map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    }
    assert ratta("compile", "--project", project.path, "-o", tmp_path / "compiled").code == 0
    for source in (["--project", project.path], ["--classifier", tmp_path / "compiled"]):
        rows = list(map(json.loads, ratta("classify", *pile, *source, "--format", "jsonl").out.splitlines()))
        assert len(rows) == len(exported)
        for row in rows:
            assert (row["label"] or NONE) == exported[row["image"]]["label"]
            if row["label"]:
                assert row["score"] == pytest.approx(exported[row["image"]]["score"], abs=0.02)


def test_only_the_corrections_of_an_export_become_labels(ratta, project, tmp_path):
    ratta("project", "export", project.path, "-o", tmp_path / "out.csv")
    rows = rows_of((tmp_path / "out.csv").read_text())
    # The model moves on while the sheet is being corrected.
    project.label({row["id"]: NONE for row in rows[-12:]})
    known = by_person(project)
    rows[0]["label"] = next(name for name in NAMES if name != rows[0]["label"])
    rows[1]["by"] = "person"
    result = ratta("project", "label", project.path, write_sheet(tmp_path / "out.csv", rows))
    assert "34 rows with the model's own answer" in result.err
    assert by_person(project) == known | {row["image"]: row["label"] for row in rows[:2]}


def test_a_name_like_a_formula_stays_text_and_comes_back(ratta, project, pile, tmp_path):
    project.rename_class("red", "=1+1")
    project.label({pile[0]: "=1+1"})
    ratta("project", "export", project.path, "-o", tmp_path / "out.csv")
    assert ",=" not in (tmp_path / "out.csv").read_text()
    rows = rows_of((tmp_path / "out.csv").read_text())
    rows[1] |= {"label": rows[0]["label"], "by": "person"}
    project.label(write_sheet(tmp_path / "out.csv", rows))
    assert by_person(project) == {str(pile[0]): "=1+1", str(pile[1]): "=1+1"}


def test_class_folders_are_resumed_but_never_mixed(ratta, own, tmp_path):
    photos = sorted((tmp_path / "work/photos").iterdir())
    own.label({path: truth(path) for path in photos} | {photos[0]: NONE})
    for _ in range(2):
        assert ratta("project", "export", own.path, "-o", tmp_path / "sorted").code == 0
    found = {path.name: path.parent.name for path in (tmp_path / "sorted").glob("*/*")}
    assert found == {Path(image).name: label for image, label in by_person(own).items()}
    assert own.label(tmp_path / "sorted") is None
    own.label({photos[0]: "red"})
    assert ratta("project", "export", own.path, "-o", tmp_path / "sorted").code == 0
    assert [path.parent.name for path in (tmp_path / "sorted").glob(f"*/{photos[0].name}")] == ["red"]
    photos[1].unlink()
    assert ratta("project", "export", own.path, "-o", tmp_path / "again").code == 1
    assert len(list((tmp_path / "again").glob("*/*"))) == 17


def test_no_output_replaces_an_input(ratta, own, tmp_path):
    work = tmp_path / "work"
    photo = work / "photos/000.png"
    before = {path: path.read_bytes() for path in work.rglob("*") if path.is_file()}
    calls = [["project", "new", own.path, "--classes", "a,b", "--index", work / "index"]]
    calls += [
        ["project", "export", own.path, "-o", work / name] for name in ("photos", "index/x.csv", "x.pdf")
    ]
    for output in (own.path, work / "index/ratta-index.json"):
        calls.append(["classify", photo, "--project", own.path, "-o", output])
        calls.append(["compile", "--project", own.path, "-o", output])
    calls += [["project", "export", own.path, "--format", "csv", "-o", each] for each in (own.path, photo)]
    calls.append(["classify", photo, "--project", own.path, "--classes", "a,b"])
    assert [ratta(*call).code for call in calls] == [2] * len(calls)
    assert {path: path.read_bytes() for path in work.rglob("*") if path.is_file()} == before


def test_what_is_not_a_project_is_refused(ratta, project, tmp_path, index):
    (tmp_path / "labels.csv").write_text("image,label\n" * 100)
    (tmp_path / "empty").touch()
    for name in ("labels.csv", "empty", "."):
        assert "is not a ratta project" in ratta("project", "status", tmp_path / name).err
    assert "no such project" in ratta("project", "status", tmp_path / "absent").err
    with pytest.raises(UsageError, match="none of these"):
        Project.create(tmp_path / "absent", ["red", NONE], index)
    assert not (tmp_path / "absent").exists()
    with closing(sqlite3.connect(project.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "format version 99" in ratta("project", "status", project.path).err


def test_the_loop_needs_neither_the_model_nor_the_pictures(own, tmp_path):
    own.add_class("pink")
    shutil.rmtree(tmp_path / "work/photos")
    sheet = write_sheet(tmp_path / "sheet.csv", [{"image": tmp_path / "work/photos/000.png", "label": "red"}])
    script = """
import sys
import PIL.Image
from ratta._cli import main

del PIL.Image.open
file, sheet, output = sys.argv[1:]
for verb, *rest in (["next"], ["label", sheet], ["next", "--audit"], ["status"], ["export", "-o", output]):
    try:
        main(["project", verb, file, *rest])
    except SystemExit as stop:
        assert not stop.code, verb
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, own.path, sheet, tmp_path / "out.csv"], check=True)
    assert len(rows_of((tmp_path / "out.csv").read_text())) == 18


def test_a_batch_past_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setenv("RATTA_MAX_QUESTIONS", "5")
    with pytest.raises(UsageError, match="RATTA_MAX_QUESTIONS"):
        project.next(6)


def test_names_that_disagree_are_warned_of_until_there_are_labels_or_an_audit(project, monkeypatch):
    def is_warned():
        return any("should not be trusted" in warning for warning in project.status().warnings)

    monkeypatch.setattr("ratta._model.features.names_disagree", lambda archive: True)
    assert is_warned()
    for audit in (False, True):
        answer(project, project.next(6, audit=audit))
        assert not is_warned()
        project.undo()
        assert is_warned()
