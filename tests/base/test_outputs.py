"""An output never replaces a project, and is not lost to a program that holds the older one open."""

import shutil
from pathlib import Path

import pytest
from places import DATA

from ratta import RattaError, UsageError
from ratta._base.files import check_outputs, replacement, write_bytes

PROJECT = (DATA / "format-1.project").read_bytes()
CLASSIFIER = "--classes red,green --model model"


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DATA / "0.2.0/photos", "photos")
    Path("model").symlink_to(DATA / "released/model")
    Path("truth.csv").write_text("image,label\nphotos/red-0.jpg,red\nphotos/green-0.jpg,green\n")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (f"compile {CLASSIFIER} -o", "other.ratta"),
        (f"classify photos {CLASSIFIER} -o", "other.csv"),
        (f"classify photos {CLASSIFIER} --report", "other.html"),
        (f"export {CLASSIFIER} --onnx", "other.onnx"),
        (f"eval truth.csv {CLASSIFIER} --predictions", "other.csv"),
        (f"sweep truth.csv {CLASSIFIER} --index photos/.labels.index --setting views --plot", "other.png"),
        ("describe red,green -o", "other.json"),
        ("project export photos/labels.ratta --format csv -o", "other.ratta"),
        ("project export photos/labels.ratta --format classifier -o", "other.ratta"),
        ("project export photos/labels.ratta -o", "other.xlsx"),
    ],
)
def test_no_command_writes_over_a_project(world, ratta, monkeypatch, call, name):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    Path(name).write_bytes(PROJECT)
    run = ratta(*call.split(), name)
    assert (run.code, "holds the labels of a project" in run.err) == (2, True), run.err
    assert Path(name).read_bytes() == PROJECT


def test_a_project_is_known_through_a_link_when_damaged_and_when_made_meanwhile(tmp_path):
    project = tmp_path / "labels"
    with pytest.raises(UsageError, match="labels of a project"), replacement(project) as partial:
        partial.write_text("answers")
        project.write_bytes(PROJECT[:200])
    (tmp_path / "link").symlink_to(project)
    for name in ("labels", "link", "labels-journal"):
        with pytest.raises(UsageError, match="labels of a project"):
            write_bytes(tmp_path / name, b"answers")
    assert project.read_bytes() == PROJECT[:200]


def test_an_output_that_is_open_in_excel_is_refused_early_and_kept_if_late(tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "The file is being used by another process")

    output = tmp_path / "answers.xlsx"
    output.write_text("old")
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="may have it open"):
        patch.setattr(Path, "open", locked)
        check_outputs([output])
    monkeypatch.setattr(Path, "replace", locked)
    for number in (2, 3):
        with pytest.raises(RattaError, match=rf"The result is in .*answers \({number}\)\.xlsx"):
            write_bytes(output, b"new")
    assert [each.read_text() for each in sorted(tmp_path.iterdir())] == ["new", "new", "old"]
