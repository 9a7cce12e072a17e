"""Exported class folders, and the corrections that people make by moving files."""

from pathlib import Path

import pytest
from project.exports.odd_names import by_person, contents, guesses

from ratta._inputs.classes.folder_names import folder_name
from ratta._inputs.images.identities import sample_id
from ratta._inputs.labels.class_folders import RECORD


def test_only_moved_files_of_exported_folders_become_labels(export, project):
    export("sorted")
    folder = export("sorted")
    assert project.label(folder) is None
    known = by_person(project)
    moved, *others = guesses(project)
    # The model moves on while the folders are being corrected.
    project.label({each.id: "none of these" for each in others[:3]})
    known |= {each.id: "none of these" for each in others[:3]}
    copy = next(path for path, data in contents(folder).items() if data == Path(moved.image).read_bytes())
    target = "none of these" if moved.label == "blue" else "blue"
    copy.rename(folder / target / "moved.png")
    project.label(folder)
    assert by_person(project) == known | {moved.id: target}


def homes(folder):
    return sorted((sample_id(str(path)), path.parent.name) for path in folder.glob("*/*"))


def expected_homes(project):
    return sorted((each.id, folder_name(each.label)) for each in project.answers())


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_exported_folders_follow_the_labels(export, ratta, project, by_an_earlier_release):
    folder = export("sorted")
    before = homes(folder)
    if by_an_earlier_release:
        (folder / RECORD).unlink()
    project.label({each.id: "none of these" for each in guesses(project)[:3]})
    project.rename_class("blue", "navy")
    said = ratta("project", "export", project.path, "-o", folder).err
    assert homes(folder) == expected_homes(project)
    assert f"Moved {len(set(before) - set(homes(folder)))} images" in said
    assert project.label(folder) is None


def test_an_export_waits_for_the_corrections_in_its_folders(export, project):
    folder = export("sorted")
    copy = next((folder / "blue").iterdir())
    copy.rename(folder / "none of these/mine.png")
    before = contents(folder)
    assert "1 image moved by hand" in export("sorted", code=2)
    assert contents(folder) == before
    project.label(folder)
    assert homes(export("sorted")) == expected_homes(project)
    (folder / "blue/notes.txt").write_text("mine")
    assert "would not put there" in export("sorted", code=2)


def test_the_copy_of_a_missing_image_stays_and_is_no_correction(export, project, photos, tmp_path):
    folder = export("sorted")
    project.label({photos / "002.png": "none of these"})
    aside = (photos / "002.png").rename(tmp_path / "aside")
    try:
        assert "002.png: it is not a file" in export("sorted", code=1)
    finally:
        aside.rename(photos / "002.png")
    assert [path.parent.name for path in folder.glob("*/002.png")] == ["blue"]
    assert project.label(folder) is None
