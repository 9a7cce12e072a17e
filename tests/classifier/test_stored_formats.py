"""A compiled classifier of format 2, as release 0.2.0 wrote it, answers as it did."""

import json

import pytest
from places import DATA

from ratta import Classifier


def test_format_2_answers_as_it_did():
    expected = json.loads((DATA / "format-2.answers.json").read_text())
    classifier = Classifier.load(DATA / "format-2.classifier", model=DATA / "released/model", backend="torch")
    assert expected
    for name, (label, score) in expected.items():
        found = classifier.predict(DATA / "released/pictures/labelled" / name)
        assert (found.label, found.score) == (label, pytest.approx(score, abs=1e-3))
        assert found.evidence[0].images
