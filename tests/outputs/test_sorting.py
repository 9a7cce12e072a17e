"""Sorting into the same folders again, after the answers or the folders have changed."""

import logging
import random
import shutil

import pytest
import tiny

from ratta._inputs.labels.class_folders import RECORD
from ratta._outputs.sorting import Sorter

CLASSES = ("cat", "dog", "fox")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "sorted"


@pytest.fixture(params=[False, True], ids=["copies", "links"])
def sort(request, root, caplog):
    def run(answers, classes=CLASSES):
        caplog.clear()
        with caplog.at_level(logging.INFO, "ratta"), Sorter(root, classes, link=request.param) as sorter:
            for photo, label in answers.items():
                sorter.place(str(photo), label)
        return caplog.text

    return run


def listing(root):
    return sorted(path.relative_to(root).as_posix() for path in root.glob("*/**/*") if not path.is_dir())


def test_each_photo_lies_in_the_folder_of_its_latest_answer(sort, root, tmp_path):
    # Cameras repeat their names, so that a move often meets a namesake.
    pictures = tiny.write_pictures(tmp_path / "all", 12)
    photos = []
    for number, picture in enumerate(pictures):
        (card := tmp_path / f"card{number % 4}").mkdir(exist_ok=True)
        photos.append(picture.rename(card / f"{number // 4}.png"))
    chance = random.Random(0)
    before = {}
    for _ in range(6):
        answers = {photo: chance.choice([*CLASSES, None]) for photo in photos}
        said = sort(answers)
        found = sorted((path.read_bytes(), path.parent.name) for path in root.glob("*/*"))
        assert found == sorted(
            (each.read_bytes(), label or "none of these") for each, label in answers.items()
        )
        moved = sum(label != answers[photo] for photo, label in before.items())
        assert f"Moved {moved} images" in said if before else said == ""
        before = answers
    assert sort(answers) == ""


def test_a_correction_by_hand_stands(sort, root, photos):
    first, second = photos[:2]
    sort({first: "cat", second: "dog"})
    (root / "dog/sure").mkdir()
    (root / "cat/100.png").rename(root / "dog/sure/mine.png")
    for label in ("cat", "dog", "fox"):
        said = sort({first: label, second: "dog"})
        assert listing(root) == ["dog/101.png", "dog/sure/mine.png"]
        assert ("Left 1 image" in said) == (label != "dog")


def test_a_copy_that_was_moved_back_by_hand_stands(sort, root, photos):
    sort({photos[0]: "cat"})
    sort({photos[0]: "dog"})
    (root / "dog/100.png").rename(root / "cat/100.png")
    assert "Left 1 image" in sort({photos[0]: "dog"})
    assert listing(root) == ["cat/100.png"]


def test_a_correction_by_copying_takes_the_place_of_rattas_copy(sort, root, photos):
    sort({photos[0]: "cat", photos[1]: "dog"})
    shutil.copy(root / "cat/100.png", root / "dog")
    sort({photos[0]: "cat"})
    assert listing(root) == ["dog/100.png", "dog/101.png"]


def test_what_may_be_an_only_copy_stays(sort, root, photos):
    edited, absent, given = photos[:3]
    sort(dict.fromkeys(photos[:3], "cat"))
    (root / "cat/100.png").unlink()
    (root / "cat/100.png").write_bytes(edited.read_bytes() + b"retouched")
    absent.unlink()
    sort({edited: "dog", root / "cat" / given.name: "dog"})
    assert listing(root) == ["cat/100.png", "cat/101.png", "cat/102.png", "dog/100.png"]


def test_the_folders_of_an_earlier_release_are_left_and_counted(sort, root, photos):
    for label, photo in [("cat", photos[0]), ("dog", photos[0]), ("cat", photos[1]), ("cat", photos[2])]:
        (root / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, root / label)
    before = listing(root)
    said = sort({photos[0]: "dog", photos[1]: "dog", photos[2]: "cat"})
    assert listing(root) == before
    assert "Left 2 images" in said and "earlier release" in said


def test_a_renamed_class_leaves_no_folder_behind(sort, root, photos):
    sort({photos[0]: "cat"})
    with (root / RECORD).open("ab") as record:
        record.write(b'\n7\n[[], 1]\n["\xff cut sh')
    sort({photos[0]: "lynx"}, classes=["lynx"])
    assert sorted(path.name for path in root.iterdir()) == [RECORD, "lynx"]


def test_a_run_that_was_killed_is_taken_up(sort, root, photos):
    Sorter(root, CLASSES, link=False).place(str(photos[0]), "cat")
    sort({photos[0]: "dog"})
    assert listing(root) == ["dog/100.png"]


def test_equal_files_of_two_names_move_together(sort, root, photos):
    twin = shutil.copy(photos[0], photos[0].with_name("twin.png"))
    for label in ("cat", "dog"):
        sort({photos[0]: label, twin: label})
        assert listing(root) == [f"{label}/100.png", f"{label}/twin.png"]
