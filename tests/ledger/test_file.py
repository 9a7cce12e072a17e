"""A project's file: kills, several writers, and its stored format."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import tiny
from places import DATA

from ratta import Index, Project, RattaError, UsageError
from ratta._encoders.runtime import Runtime
from ratta._ledger import schema
from ratta._ledger.ledger import ConflictError

# The writers are forked from one parent, so that Python starts once. Each change labels a pair of images.
WRITERS = """
import json, os, random, signal, sys, time
from itertools import count, islice
from ratta import Project
from ratta._base.samples import Sample
from ratta._encoders.runtime import Runtime

def start(name, changes=None):
    reading, writing = os.pipe()
    if pid := os.fork():
        os.close(writing)
        return pid, os.fdopen(reading)
    ledger = Project(sys.argv[1], Runtime()).ledger
    for number in islice(count(), changes):
        ledger.label({Sample(f"{name}-{number}-{half}", "image"): 1 for half in "ab"})
        os.write(writing, f"{name}-{number}\\n".encode())
    os._exit(0)

acknowledged = []
if sys.argv[2] == "kill":
    random.seed(0)
    for name in range(20):
        pid, lines = start(name)
        acknowledged.append(lines.readline().strip())
        time.sleep(random.uniform(0, 0.01))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        acknowledged += lines.read().split()
else:
    for pid, lines in [start(name, 40) for name in "xy"]:
        acknowledged += lines.read().split()
        assert os.waitpid(pid, 0)[1] == 0
print(json.dumps(acknowledged))
"""

# Each child draws two images and answers them, in a copy of the project. It is killed at its Nth write.
KILLED_AUDITS = """
import json, os, shutil, signal, sqlite3, sys
from itertools import count
from ratta import Project

def audit(path, fatal, tell):
    writes, connect = count(1), sqlite3.connect

    def trace(statement):
        if statement.startswith(("INSERT", "REPLACE", "DELETE", "UPDATE")) and next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced
    project = Project.open(path)
    asked = [each.id for each in project.next(2, audit=True)]
    tell(asked)
    project.label(dict.fromkeys(asked, "blue"))
    tell(asked)

for fatal in range(1, 100):
    path = shutil.copy(sys.argv[1], f"{sys.argv[1]}.{fatal}")
    reading, writing = os.pipe()
    if not os.fork():
        audit(path, fatal, lambda ids: os.write(writing, f"{json.dumps(ids)}\\n".encode()))
        os._exit(0)
    os.close(writing)
    status = os.wait()[1]
    print(json.dumps([path, [json.loads(line) for line in os.fdopen(reading)]]), flush=True)
    if status != signal.SIGKILL:
        sys.exit(status and 1)
"""


@pytest.fixture
def project(tmp_path, index):
    return Project.create(tmp_path / "colours.ratta", list(tiny.COLOURS), index)


@pytest.fixture
def released(tmp_path):
    shutil.copytree(DATA / "released/sample.index", tmp_path / "released/sample.index")
    return shutil.copy(DATA / "format-1.project", tmp_path)


@pytest.mark.parametrize(("mode", "fewest"), [("kill", 20), ("together", 80)])
def test_every_acknowledged_change_is_there_and_whole(project, mode, fewest):
    acknowledged = json.loads(subprocess.check_output([sys.executable, "-c", WRITERS, project.path, mode]))
    stored = [record.id for record in Project.open(project.path).history()]
    pairs = {image_id[:-2] for image_id in stored}
    assert len(acknowledged) >= fewest
    assert pairs >= set(acknowledged)
    assert len(stored) == 2 * len(pairs) == project.status().missing
    with closing(sqlite3.connect(project.path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    project.undo()
    assert list(project.path.parent.iterdir()) == [project.path]


def test_threads_share_a_project(project, pile):
    def work(path):
        project.label({path: "red"})
        return str(path) in [each.image for each in project.next(36)]

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(work, pile[:12]))
    assert project.status().labelled == 12


def test_a_label_that_changed_meanwhile_is_a_conflict(project, pile):
    tab = Project(project.path, Runtime())
    first, second = tab.samples(pile[:2])
    state = tab.ledger.state()
    project.label({pile[0]: "red"})
    labels = dict.fromkeys((first, second), state.id_named("blue"))
    with pytest.raises(ConflictError) as conflict:
        tab.ledger.label(labels, expected={first.id: None, second.id: None})
    assert conflict.value.found == {first.id: state.id_named("red")}
    assert len(project.history()) == 1
    tab.ledger.label(labels, expected=conflict.value.found)
    assert project.status().counts["blue"].low == 2


def test_a_project_of_format_1_opens_whole(released):
    project = Project.open(released)
    assert project.classes == ("crimson", "green", "yellow")
    labelled = {Path(each.image).name: each.label for each in project.answers() if each.by == "person"}
    assert labelled == {
        "pictures-black-07.png": "none of these",
        "pictures-cyan-05.png": "green",
        "pictures-green-01.png": "green",
        "pictures-red-00.png": "crimson",
        "pictures-red-24.png": "crimson",
        "pictures-red-32.png": "crimson",
        "pictures-white-54.png": "none of these",
        "pictures-yellow-03.png": "yellow",
    }
    status = project.status()
    assert (status.taught, status.audited, status.skipped) == (5, 3, 1)
    assert [Path(each.image).name for each in project.next(2, audit=True)] == [
        "pictures-cyan-29.png",
        "pictures-white-14.png",
    ]
    assert [each.id for each in project.changes() if each.undone] == [7]


def test_upgrades_happen_together_or_not_at_all(released, monkeypatch):
    def add_table(connection):
        connection.execute("CREATE TABLE later (id)")

    steps = schema.UPGRADES
    before = Path(released).read_bytes()
    monkeypatch.setattr(schema, "UPGRADES", [*steps, add_table, add_table])
    with pytest.raises(RattaError, match="already exists"):
        Project.open(released)
    assert Path(released).read_bytes() == before
    monkeypatch.setattr(schema, "UPGRADES", [*steps, add_table])
    assert Project.open(released).history() == Project.open(released).history() != []
    with closing(sqlite3.connect(released)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (3,)


def test_an_older_project_that_cannot_be_written_to_is_still_read_whole(released, monkeypatch):
    before = Path(released).read_bytes()
    connect = sqlite3.connect  # Root may write to any file, so SQLite is told that it may not.
    monkeypatch.setattr(sqlite3, "connect", lambda at, *a, **k: connect(at.replace("=rw", "=ro"), *a, **k))
    project = Project.open(released)
    assert (project.classes, len(project.ledger.state().taught)) == (("crimson", "green", "yellow"), 5)
    with pytest.raises(RattaError, match="cannot write to the project"):
        project.undo()
    assert Path(released).read_bytes() == before


def test_a_backup_of_format_1_may_be_put_back_under_an_open_project(released):
    project = Project.open(released)
    before = project.history()
    project.undo()
    shutil.copy(DATA / "format-1.project", released)
    assert project.history() == before
    assert project.undo().id == len(project.changes())


def test_a_copy_does_not_use_the_hidden_index_of_the_original(tmp_path):
    photos = shutil.copytree(DATA / "0.2.0/photos", tmp_path / "photos")
    Project.open(photos / "labels.ratta").relink(Index.open(photos / ".labels.index"))
    copy = shutil.copytree(photos, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    with pytest.raises(UsageError, match="make it again with `ratta review"):
        Project.open(copy / "labels.ratta").status()
    (photos / "labels.ratta").unlink()  # Now it is a project that has moved alone.
    assert Project.open(copy / "labels.ratta").status().labelled == 14


@pytest.mark.slow
def test_a_kill_at_any_write_loses_no_label_and_leaves_the_round_valid(project, pile, tmp_path):
    project.label({pile[0]: "red", pile[1]: "green"})
    lines = subprocess.check_output([sys.executable, "-c", KILLED_AUDITS, project.path], text=True)
    runs = [json.loads(line) for line in lines.splitlines()]
    assert {len(told) for _, told in runs} == {0, 1, 2}
    for path, told in runs:
        survivor = Project.open(path)
        status = survivor.status()
        assert (status.taught, status.audited) == (2, 2 if len(told) == 2 else 0)
        assert status.audited + status.waiting == (2 if told else 0)
        asked = [each.id for each in survivor.next(2, audit=True)]
        assert len(told) != 1 or asked == told[0]
        survivor.label(dict.fromkeys(asked, "blue"))
        after = survivor.status()
        assert (after.audited, after.waiting, after.skipped) == (status.audited + 2, 0, 0)
        assert after.accuracy.low <= after.accuracy.estimate <= after.accuracy.high


def test_a_backup_from_before_a_rebuilt_index_finds_its_images_in_an_open_project(tmp_path):
    photos = shutil.copytree(DATA / "0.2.0/photos", tmp_path / "photos")
    file, index, model = photos / "labels.ratta", photos / ".labels.index", DATA / "released/model"
    backup = file.read_bytes()
    shutil.rmtree(index)
    Index.open(index, create=True, model=model).add(photos)
    project = Project.open(file)
    assert project.status().labelled == 14
    file.write_bytes(backup)
    assert project.status().labelled == 14


def test_sets_and_groups_come_back_from_an_export(project, pile, ratta, tmp_path):
    def round_trip(*labels):
        project.label(dict(zip(pile, labels, strict=False)))
        project.export(tmp_path / "answers.csv")
        assert (
            ratta("project", "label", project.path, tmp_path / "answers.csv").out == "Nothing was changed.\n"
        )
        return {each.label for each in project.answers() if each.by == "person"}

    assert ratta("project", "class", "move", project.path, "green", "blue", "--into", "cool").code == 0
    listed = ratta("project", "class", "list", project.path, "--format", "jsonl").out.splitlines()
    assert [json.loads(each)["parent"] for each in listed] == [None, "cool", "cool", None]
    assert round_trip("cool", "red") == {"cool", "red"}
    project.undo()
    assert ratta("project", "several", project.path).code == 0
    assert round_trip("blue;red", "red") == {"red;blue", "red"}
