"""A plant pathologist's first hour, on real vectors and real texts."""

import json

import numpy as np
import pytest

from ratta import Index, Project
from ratta._cli import main

pytestmark = pytest.mark.shared
NAMES = ["apple scab", "black rot", "cedar apple rust", "no disease"]
TEMPLATE = "a photo of an apple leaf with {}."
FORTY = np.random.default_rng(0).permutation(400)[:40]


@pytest.fixture(scope="module")
def leaves(shared, tmp_path_factory):
    """An index of the supplied vectors, and each row's class."""
    folder = tmp_path_factory.mktemp("leaves")
    supplied = np.load(shared / "data/specialist/leaves/vectors.npz")
    np.save(folder / "leaves.npy", supplied["embedding"])
    model = "google/siglip2-base-patch16-224"
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["index", "import", str(folder / "index"), str(folder / "leaves.npy"), "--model", model])
    return Index.open(folder / "index"), np.array([path.split("/")[-2] for path in supplied["path"]])


def project_of(leaves, tmp_path, names):
    return Project.create(tmp_path / f"{len(list(tmp_path.iterdir()))}", names, leaves[0], template=TEMPLATE)


def answers(project):
    return np.array([each.label for each in project.answers()])


def taught(project, labels):
    ids = [each.id for each in project.answers()]
    project.label({ids[row]: str(labels[row]) for row in FORTY})
    return answers(project)


def test_swapped_groups_are_warned_of_and_one_label_turns_one(leaves, tmp_path):
    truth = leaves[1]
    project = project_of(leaves, tmp_path, NAMES)
    assert "should not be trusted" in " ".join(project.status().warnings)
    assert (answers(project)[truth == "black rot"] == "black rot").mean() < 0.4
    asked = next(each for each in project.next(4) if truth[int(each.image.split("#")[1])] == "black rot")
    project.label({asked.id: "black rot"})
    assert (answers(project)[truth == "black rot"] == "black rot").mean() > 0.8


def test_chinese_names_and_merged_classes_cost_little(leaves, tmp_path):
    truth = leaves[1]
    english = project_of(leaves, tmp_path, NAMES)
    accuracy = (taught(english, truth) == truth).mean()
    chinese = dict(zip(NAMES, ["苹果黑星病", "黑腐病", "雪松苹果锈病", "健康"], strict=True))
    translated = np.array([chinese[name] for name in truth])
    found = taught(project_of(leaves, tmp_path, list(chinese.values())), translated)
    assert (found == translated).mean() > accuracy - 0.02 > 0.94
    english.merge_classes("black rot", into="apple scab")
    assert (answers(english) == np.where(truth == "black rot", "apple scab", truth)).mean() > accuracy - 0.02


def test_find_the_scab(leaves, tmp_path):
    truth = np.where(leaves[1] == "apple scab", "apple scab", "none of these")
    project = project_of(leaves, tmp_path, NAMES[:1])
    assert (answers(project) == "apple scab").mean() < 0.6
    assert (taught(project, truth) == truth).mean() > 0.92


def test_healthy_leaves_are_not_called_missing(leaves, ratta):
    run = ratta(
        "index", "coverage", leaves[0].path, "--classes", ",".join(NAMES), "--template", TEMPLATE, "--json"
    )
    verdicts = {each["label"]: each["verdict"] for each in json.loads(run.out)}
    assert verdicts.pop("no disease") == "unsure"
    assert set(verdicts.values()) == {"good"}
    assert "names and the pictures disagree" in run.err
