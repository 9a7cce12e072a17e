"""A project's exports, read by the libraries that they are for."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import lxml.html
import pytest
import tiny
from project.exports.odd_names import by_person, guesses, labels_of
from reviewing import truth

from ratta import Project
from ratta._project.exports.formats import FORMATS
from ratta._project.imports.plan import ImportOptions, plan_import


def test_every_listed_format_is_written_and_only_the_classifier_loads_torch(project, tmp_path):
    outputs = {kind: tmp_path / (kind + each.suffix) for kind, each in FORMATS.items()}
    del outputs["classifier"]
    script = """
import sys
from ratta._cli import main

for kind, output in zip(sys.argv[2::2], sys.argv[3::2]):
    try:
        main(["project", "export", sys.argv[1], "--format", kind, "-o", output])
    except SystemExit as stop:
        assert not stop.code, kind
assert "torch" not in sys.modules
"""
    pairs = [each for pair in outputs.items() for each in pair]
    subprocess.run([sys.executable, "-c", script, project.path, *pairs], check=True)
    assert all(path.is_file() if FORMATS[kind].suffix else path.is_dir() for kind, path in outputs.items())


@pytest.mark.parametrize("kind", FORMATS)
def test_no_format_writes_over_an_input(kind, export, project, photos):
    before = project.path.read_bytes()
    for output in (project.path, photos / "000.png", photos.parent / "index/more"):
        export(output, kind, code=2)
    assert project.path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "kind"), [("a.ods", None), ("a.xlsx", "csv"), ("a.csv", "xlsx"), ("a.zip", "folders")]
)
def test_a_name_that_promises_another_format_is_refused(export, tmp_path, name, kind):
    export(name, kind, code=2)
    assert not (tmp_path / name).exists()


def test_the_report_has_the_statement_and_charts_but_no_path(export, project):
    page = lxml.html.parse(export("report.html")).getroot()
    status = project.status()
    assert status.statement in page.text_content()
    assert {cell.text for cell in page.xpath("//td[1]")} >= set(status.counts)
    assert len(page.find_class("filled")) == len(status.counts) + len(status.confusions)
    assert [each.text for each in page.xpath("//li")] == ["To teach: 3", "To audit: 3"]
    assert str(project.path.parents[1]) not in export("report.html").read_text()


def test_scores_give_every_classs_probability(ratta, project, tmp_path):
    for name in ("a.jsonl", "a.csv"):
        assert ratta("project", "export", project.path, "--scores", "-o", tmp_path / name).code == 0
    lines = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))
    rows = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig", "surrogateescape").splitlines())
    for line, row in zip(lines, rows, strict=True):
        assert sum(line["scores"].values()) == pytest.approx(1, abs=1e-4)
        assert {name: float(row[f"score_{name}"]) for name in line["scores"]} == pytest.approx(
            line["scores"], abs=1e-5
        )
    assert project.label(tmp_path / "a.csv") is None
    assert ratta("project", "export", project.path, "--scores", "-o", tmp_path / "sorted").code == 2


def test_rows_mark_the_images_that_may_fit_no_class(index, pile, tmp_path):
    project = Project.create(tmp_path / "p.ratta", ["red", "green"], index)
    project.label({path: truth(path).replace("blue", "none of these") for path in pile[:18]})
    project.export(tmp_path / "a.csv")
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    marked = {Path(row["image"]) for row in rows if row["may_fit_none"] == "True"}
    assert marked == {path for path in pile[18:] if truth(path) == "blue"} != set()


@pytest.mark.parametrize("name", ["answers.csv", "answers.jsonl", "answers.xlsx", "sorted"])
def test_the_answers_of_classify_are_no_labels_until_confirmed(ratta, project, tmp_path, name):
    known = by_person(project)
    image = guesses(project)[0]
    flag = "-o" if "." in name else "--sort-into"
    ratta("classify", image.image, "--project", project.path, flag, tmp_path / name)
    result = ratta("project", "label", project.path, tmp_path / name)
    assert (result.code, "the model's own answer" in result.err, by_person(project)) == (0, True, known)
    plan = plan_import(project.ledger, project.index, project.images(), tmp_path / name, ImportOptions(True))
    assert [each.id for each in plan.labels] == [image.id]


def test_datasets_loads_the_image_folder(export, project, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    export("set", "huggingface")
    project.label({guesses(project)[0].id: "none of these"})
    folder = export("set", "huggingface")
    loaded = datasets.load_dataset("imagefolder", data_dir=str(folder), cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == ["train"]
    assert {row["id"]: (row["label"], row["by"]) for row in loaded["train"]} == labels_of(project)
    assert all(row["image"].width for row in loaded["train"])
    assert "name a new folder" in export("set", "fiftyone", code=2)


def test_a_changed_image_is_passed_over(export, photos, tmp_path):
    photo = photos / "000.png"
    before = photo.read_bytes()
    tiny.picture("red", 99).save(photo)
    try:
        assert "000.png: the file has changed" in export("set", "fiftyone", code=1)
    finally:
        photo.write_bytes(before)
    labels = json.loads((tmp_path / "set/labels.json").read_text())["labels"]
    assert set(labels) == {path.stem for path in (tmp_path / "set/data").iterdir()}
    assert len(labels) == 11


def test_the_exported_classifier_gives_the_projects_answers(export, ratta, project):
    file = export("p.classifier")
    expected = guesses(project)
    result = ratta("classify", *(each.image for each in expected), "--classifier", file, "--format", "jsonl")
    labels = [json.loads(line)["label"] or "none of these" for line in result.out.splitlines()]
    assert labels == [each.label for each in expected]
