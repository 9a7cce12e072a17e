"""What release 0.2.0 stored opens whole. That release wrote the files, and `expected.json` beside them.

Older formats are opened in the tests of their own packages.
"""

import json
import shutil
from pathlib import Path

import pytest
from places import DATA

from ratta import Classifier, Index, Project

MODEL = DATA / "released/model"
EXPECTED = json.loads((DATA / "0.2.0/expected.json").read_text())


@pytest.fixture
def photos(tmp_path):
    """A folder as `ratta review` leaves it, with its project and its hidden index."""
    return shutil.copytree(DATA / "0.2.0/photos", tmp_path / "photos")


def labels_of(project):
    return {Path(each.image).name: each.label for each in project.answers() if each.by == "person"}


def test_a_project_keeps_its_classes_labels_and_history(photos):
    project = Project.open(photos / "labels.ratta", model=MODEL)
    assert list(project.classes) == EXPECTED["classes"]
    assert labels_of(project) == EXPECTED["labels"]
    changes = [[each.id, each.time, each.who, each.summary, each.undone] for each in project.changes()]
    assert changes == EXPECTED["changes"]
    assert [
        [each.change, each.who, Path(each.image).name, each.action, each.label, each.purpose, each.undone]
        for each in project.history()
    ] == EXPECTED["history"]
    status = project.status()
    assert {key: getattr(status, key) for key in EXPECTED["status"]} == EXPECTED["status"]
    assert status.accuracy.low < status.accuracy.estimate < status.accuracy.high


def test_an_old_merge_can_be_undone_and_an_old_undo_redone(photos):
    project = Project.open(photos / "labels.ratta", model=MODEL)
    changes = {each.summary.split()[0]: each.id for each in project.changes()}
    project.undo(changes["merged"])
    project.undo(changes["undid"])
    changed = {"pink-0.jpg": "pink", "pink-1.jpg": "pink", "green-2.jpg": "red"}
    assert labels_of(project) == EXPECTED["labels"] | changed


def test_an_index_knows_its_images_again(photos):
    index = Index.open(photos / ".labels.index", model=MODEL)
    assert (index.add(photos).added, len(index), index.verify().problems) == (0, 25, ())
    (nearest,) = index.search(image=photos / "blue-3.jpg", count=1)
    assert (Path(nearest.source), nearest.score > 0.99) == (photos / "blue-3.jpg", True)
    assert labels_of(Project.open(photos / "labels.ratta", model=MODEL)) == EXPECTED["labels"]


def test_a_compiled_project_answers_as_it_did():
    classifier = Classifier.load(DATA / "0.2.0/project.classifier", model=MODEL)
    for name, (label, score) in EXPECTED["classifier"].items():
        found = classifier.predict(DATA / "released/pictures/labelled" / name)
        assert (found.label, found.score) == (label, pytest.approx(score, abs=1e-3))
