"""What a release stored opens whole. Each wrote its own files, and `expected.json` beside them.

`tests/support/write_stored_files.py` writes them for a new release.
Older formats are opened in the tests of their own packages.
"""

import json
import shutil
from pathlib import Path

import pytest
from places import DATA

from ratta import Classifier, Index, Project

MODEL = DATA / "released/model"
RELEASES = ("0.2.0", "0.3.0")
"""The first has project 1, index 1 and compiled classifier 2. The second has the next version of each."""


@pytest.fixture(params=RELEASES)
def release(request):
    return DATA / request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture
def photos(release, tmp_path):
    """A folder as `ratta review` leaves it, with its project and its hidden index."""
    return shutil.copytree(release / "photos", tmp_path / "photos")


def labels_of(project):
    return {Path(each.image).name: each.label for each in project.answers() if each.by == "person"}


def test_a_project_keeps_its_classes_labels_and_history(photos, expected):
    project = Project.open(photos / "labels.ratta", model=MODEL)
    assert list(project.classes) == expected["classes"]
    assert labels_of(project) == expected["labels"]
    changes = [[each.id, each.time, each.who, each.summary, each.undone] for each in project.changes()]
    assert changes == expected["changes"]
    assert [
        [each.change, each.who, Path(each.image).name, each.action, each.label, each.purpose, each.undone]
        for each in project.history()
    ] == expected["history"]
    status = project.status()
    assert {key: getattr(status, key) for key in expected["status"]} == expected["status"]
    assert status.accuracy.low < status.accuracy.estimate < status.accuracy.high


@pytest.mark.parametrize("release", [DATA / "0.2.0"])
def test_an_old_merge_can_be_undone_and_an_old_undo_redone(photos, expected):
    project = Project.open(photos / "labels.ratta", model=MODEL)
    changes = {each.summary.split()[0]: each.id for each in project.changes()}
    project.undo(changes["merged"])
    project.undo(changes["undid"])
    changed = {"pink-0.jpg": "pink", "pink-1.jpg": "pink", "green-2.jpg": "red"}
    assert labels_of(project) == expected["labels"] | changed


def test_an_index_knows_its_images_again(photos, expected):
    index = Index.open(photos / ".labels.index", model=MODEL)
    assert (index.add(photos).added, len(index), index.verify().problems) == (0, 25, ())
    (nearest,) = index.search(image=photos / "blue-3.jpg", count=1)
    assert (Path(nearest.source), nearest.score > 0.99) == (photos / "blue-3.jpg", True)
    assert labels_of(Project.open(photos / "labels.ratta", model=MODEL)) == expected["labels"]


def test_a_compiled_project_answers_as_it_did(release, expected):
    classifier = Classifier.load(release / "project.classifier", model=MODEL)
    for name, (label, score) in expected["classifier"].items():
        found = classifier.predict(DATA / "released/pictures/labelled" / name)
        assert (found.label, found.score) == (label, pytest.approx(score, abs=1e-3))


@pytest.mark.parametrize("release", [DATA / "0.3.0"])
def test_a_project_keeps_its_tree_its_goal_and_its_open_draws(photos, expected):
    project = Project.open(photos / "labels.ratta", model=MODEL)
    assert project.ledger.state().class_list().parents == {"green": "cool", "blue": "cool"}
    assert project.status().goal.accuracy == 90
    assert sorted(project.ledger.state().waiting) == expected["waiting"]
