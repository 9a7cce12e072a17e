"""Exports of projects that give an image several classes, or whose classes form a tree."""

import json

import pytest
from project.exports.odd_names import by_person, keywords
from project.imports.bare import read_rows, write_rows

from ratta import Project, UsageError
from ratta._index.view import open_view

CLASSES = ["red", "green", "blue"]


@pytest.fixture
def ids(index):
    return [sample.id for sample in open_view(index.store).samples(range(3))]


@pytest.fixture
def several(index, ids, tmp_path):
    project = Project.create(tmp_path / "p.ratta", CLASSES, index, several=True)
    project.label(dict(zip(ids, ["red;blue", "green", "none of these"], strict=True)))
    return project


def test_sets_come_back_from_every_format(several, index, tmp_path):
    other = Project.create(tmp_path / "other.ratta", CLASSES, index, several=True)
    names = {"a.csv": None, "a.jsonl": None, "sorted": None, "a.json": "label-studio", "dp": "camtrap-dp"}
    for name, kind in names.items():
        several.export(tmp_path / name, kind)
        assert several.label(tmp_path / name) is None
        other.label(tmp_path / name)
        expected = {
            key: label
            for key, label in by_person(several).items()
            if name != "dp" or label != "none of these"
        }
        assert by_person(other) == expected
        other.undo()


def test_each_format_lists_a_set_in_its_own_way(several, ids, tmp_path):
    for kind in ("fiftyone", "huggingface", "xmp", "xlsx", "html"):
        several.export(tmp_path / kind, kind)
    assert [
        each["label"]
        for each in json.loads((tmp_path / "fiftyone/labels.json").read_text())["labels"][ids[0]]
    ] == [0, 2]
    rows = map(json.loads, (tmp_path / "huggingface/train/metadata.jsonl").read_text().splitlines())
    assert [row["labels"] for row in rows][:3] == [["red", "blue"], ["green"], []]
    assert ["red", "blue", "ratta: by person"] in map(keywords, (tmp_path / "xmp").iterdir())
    with pytest.raises(UsageError, match="one category"):
        several.export(tmp_path / "a.zip", "ecotaxa")


def test_an_export_at_a_level_does_not_coarsen_a_label(index, ids, tmp_path):
    project = Project.create(tmp_path / "p.ratta", CLASSES, index)
    project.move_classes(["green", "blue"], into="cold")
    project.label(dict(zip(ids, ["green", "cold", "red"], strict=True)))
    for name in ("a.xlsx", "a.html", "sorted", "a.csv"):
        project.export(tmp_path / name, level=1)
    assert project.label(tmp_path / "sorted") is None
    rows = read_rows(tmp_path / "a.csv")
    assert {row["label"] for row in rows} == {row["best"] for row in rows} == {"red", "cold"}
    rows[2]["label"] = "cold"
    project.label(write_rows(tmp_path / "a.csv", rows))
    assert by_person(project) == dict(zip(ids, ["green", "cold", "cold"], strict=True))
