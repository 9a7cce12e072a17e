"""A project's classifier, live and compiled: its threshold, its sets and its tree."""

import json
import shutil
from pathlib import Path

import pytest
import tiny
from web import jpeg, running

from ratta import Classifier, Project, UsageError

NAMES = list(tiny.COLOURS)


def truth(image):
    return NAMES[int(Path(image).stem) % len(NAMES)]


def both(project, tmp_path):
    live = project.classifier()
    live.save(tmp_path / "c")
    return live, Classifier.load(tmp_path / "c")


@pytest.fixture
def project(tmp_path, index, pile):
    project = Project.create(tmp_path / "colours.ratta", NAMES, index)
    project.label({str(path): truth(path) for path in pile[:30]})
    return project


def test_it_answers_as_the_project_does(project, pile, tmp_path):
    own = {each.image: each.scores for each in project.answers(scores=True)}
    for classifier in both(project, tmp_path):
        assert classifier.model.columns == ("layers",)
        for found in classifier.predict_many(pile[30:]):
            assert found.score == pytest.approx(own[found.image][found.label], abs=5e-3)


def test_a_threshold_says_how_sure_it_is_and_what_it_costs(ratta, project):
    def ask(*arguments):
        return json.loads(ratta("project", "threshold", project.path, "--json", *arguments).out)

    assert ask() is None
    too_few = ask("--positive", "red")
    assert (too_few["standing"], too_few["threshold"], too_few["positives"]) == ("too few", None, 10)
    assert "19 to estimate, and 59 to prove" in too_few["statement"]
    assert project.classifier().threshold is None
    estimated = ask("--positive", "red", "green", "--recall", "95")
    assert (estimated["standing"], estimated["positives"], estimated["negatives"]) == ("estimated", 20, 10)
    assert estimated["false_alarms"] < estimated["false_alarms_high"]
    assert ask("--positive", "red", "--recall", "70")["standing"] == "proved"
    assert ask()["recall"] == 70
    assert ask("--clear") is None
    for positive, recall in (("mauve", 95), ("red", 100), ("none of these", 95)):
        with pytest.raises(UsageError):
            project.threshold(positive, recall)


def test_a_threshold_decides_the_label(project, photos, tmp_path):
    point = project.threshold("red", recall=70)
    for classifier in both(project, tmp_path):
        assert classifier.threshold.score == point.threshold
        for score, is_red in ((0, True), (1.1, False)):
            classifier.threshold = classifier.threshold._replace(score=score)
            found = {(each.flagged, each.label == "red") for each in classifier.predict_many(photos)}
            assert found == {(is_red, is_red)}


def test_sets(ratta, index, pile, tmp_path):
    project = Project.create(tmp_path / "sets.ratta", ["warm", "pure"], index, several=True)
    sets = {"red": ["warm", "pure"], "green": ["pure"], "blue": []}
    project.label({str(path): sets[truth(path)] for path in pile})
    photos = tiny.write_pictures(tmp_path / "new", 3, start=102)
    for classifier in both(project, tmp_path):
        assert [list(each.labels) for each in classifier.predict_many(photos)] == [
            sets[truth(each)] for each in photos
        ]
    with running(classifier) as server:
        assert "labels" in server.post("/classify", content=jpeg()).json()[0]
    options = ["--sort-into", tmp_path / "sorted", "--report", tmp_path / "r.html"]
    assert ratta("classify", *photos, "--classifier", tmp_path / "c", *options).code == 0
    assert "<h2>warm;pure</h2>" in (tmp_path / "r.html").read_text()


def test_a_tree(ratta, index, pile, tmp_path):
    (tmp_path / "classes.csv").write_text("name,parent\nred,\ngreen,cool\nblue,cool\n")
    project = Project.create(tmp_path / "tree.ratta", tmp_path / "classes.csv", index)
    project.label({str(pile[0]): "red", str(pile[1]): "cool"})
    for classifier in both(project, tmp_path):
        found = classifier.predict(pile[1])
        assert (found.label, found.best.label in ("green", "blue")) == ("cool", True)
    photo = shutil.copy(pile[1], tmp_path)
    assert ratta("classify", photo, "--classifier", tmp_path / "c", "--sort-into", tmp_path / "out").code == 0
    assert (tmp_path / "out/cool" / pile[1].name).exists()
