import numpy as np
import pytest

from ratta._core.clips import background_classes, deciding_frames

NAMES = ("Empty", "fox", "deer")
EMPTY = [0.98, 0.01, 0.01]
FOX = [0.05, 0.9, 0.05]
DEER = [0.05, 0.05, 0.9]


def answer(frames, names=NAMES, rejected=()):
    frames = np.array(frames)
    chosen = deciding_frames(frames, background_classes(names), np.isin(range(len(frames)), rejected))
    return names[frames[chosen].mean(0).argmax()]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([EMPTY] * 50 + [FOX] * 2 + [EMPTY] * 8, "fox"),
        ([FOX] * 50 + [EMPTY] * 2, "fox"),
        ([EMPTY, FOX, EMPTY], "fox"),
        ([EMPTY] * 50 + [FOX], "Empty"),
        ([FOX] * 20 + [DEER] * 3 + [EMPTY] * 30, "fox"),
        ([EMPTY] * 30 + [[0.2, 0.45, 0.35]] * 3, "fox"),
        ([[0.6, 0.1, 0.3]] * 5, "Empty"),
    ],
)
def test_what_is_seen_in_a_few_frames_is_the_answer(frames, expected):
    assert answer(frames) == expected


def test_vague_frames_do_not_outvote_clear_ones():
    assert answer([[0.5, 0.2, 0.3]] * 40 + [FOX] * 2, ("badger", "fox", "deer")) == "fox"


def test_frames_of_no_class_count_only_if_all_are():
    frames = [[0, 0, 0.4]] * 20 + [[0, 0.3, 0.1]]
    assert answer(frames, rejected=range(20)) == "fox"
    assert answer(frames, rejected=range(21)) == "deer"


def test_names_that_say_nothing_is_there():
    assert background_classes(["no_animal", "BLANK", "empty scene", "False-Trigger", "healthy"]).all()
    assert not background_classes(["noctule", "blanket", "north island robin", "goodeid"]).any()
