"""The sample that commit 046c576 wrote, and how answers are compared with those that it gave."""

import json
from pathlib import Path

import pytest

from ratta import Classifier

DATA = Path(__file__).parents[1] / "data" / "released"
MODEL = DATA / "model"
CLASSES = DATA / "classes.json"
PILE = DATA / "pictures" / "pile"
LABELLED = DATA / "pictures" / "labelled"
EXAMPLES = DATA / "pictures" / "examples"

NAMES = ("red", "green", "blue", "yellow", "pink", "cyan", "white", "black")
METHODS = ("ratta-plus", "ratta", "text")
VECTOR_PILES = ("full", "thin", "half", "unrelated", "few", "swamped")
TOLERANCE = 1e-3
EXACT = {"device": "cpu", "backend": "torch"}
"""The other back ends round in ways that depend on the processor."""


def new_images():
    return sorted(LABELLED.glob("*/*.png"))


def indexed_images():
    return sorted(PILE.glob("*.png"))[::7]


def stored(name):
    return json.loads((DATA / f"{name}.json").read_text())


def classifier(index, method, **options):
    return Classifier(CLASSES, index, method=method, top_k=len(NAMES), model=MODEL, **EXACT, **options)


def with_many_classes(index):
    """More than `ratta-plus` keeps as an image's candidates."""
    names = [*NAMES, *(f"{first} {second}" for first in NAMES[:3] for second in NAMES[3:])]
    return Classifier(names, index, method="ratta-plus", top_k=len(names), model=MODEL, **EXACT)


def load(path, method):
    return Classifier.load(path, method=method, top_k=len(NAMES), model=MODEL, **EXACT)


def answers(classifier, images):
    """By the name of each image."""
    return {Path(each.image).name: _answer(each) for each in classifier.predict_many(images)}


def _answer(prediction):
    return {
        "label": prediction.label,
        "probabilities": {each.label: each.score for each in prediction.top},
        "initial": [prediction.initial.label, prediction.initial.score],
        "evidence": {
            each.label: {
                "trust": each.trust,
                "descriptions": sorted(each.descriptions),
                "images": [[Path(image.source).name, image.score] for image in each.images],
            }
            for each in prediction.evidence
        },
    }


def close(expected):
    return pytest.approx(expected, abs=TOLERANCE)


def assert_same_answers(found, expected):
    assert expected
    assert list(found) == list(expected)
    for image, old in expected.items():
        new = found[image]
        assert new["probabilities"] == close(old["probabilities"]), image
        assert new["label"] == old["label"], image
        assert new["initial"] == close(old["initial"]), image
        assert new["evidence"].keys() == old["evidence"].keys(), image
        for label, old_evidence in old["evidence"].items():
            evidence = new["evidence"][label]
            assert evidence["trust"] == close(old_evidence["trust"]), (image, label)
            assert evidence["descriptions"] == old_evidence["descriptions"], (image, label)
            assert_same_ranking(evidence["images"], old_evidence["images"], (image, label))


def assert_same_ranking(found, expected, where=None):
    """Of [name, score] pairs. Near ties may swap places, also with one that just missed the list."""
    assert [score for _, score in found] == close([score for _, score in expected]), where
    assert len(dict(found)) == len(found), where
    scores = dict(expected)
    for name, score in found:
        assert score == close(scores.get(name, min(scores.values()))), (where, name)
