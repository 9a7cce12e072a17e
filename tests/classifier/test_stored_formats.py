"""Compiled classifiers, as earlier releases wrote them."""

import json

import pytest
from places import DATA

from ratta import Classifier
from ratta._model.prior import Prior


def test_format_2_answers_as_it_did():
    expected = json.loads((DATA / "format-2.answers.json").read_text())
    classifier = Classifier.load(DATA / "format-2.classifier", model=DATA / "released/model", backend="torch")
    assert expected
    for name, (label, score) in expected.items():
        found = classifier.predict(DATA / "released/pictures/labelled" / name)
        assert (found.label, found.score) == (label, pytest.approx(score, abs=1e-3))
        assert found.evidence[0].images


def format_1(name):
    return Classifier.load(DATA / "released" / name, model=DATA / "released/model", backend="torch")


def test_a_taught_file_of_format_1_is_fitted_again_from_its_examples():
    classifier = format_1("taught.classifier")
    examples = sorted((DATA / "released/pictures/examples").glob("*/*"))
    assert [each.label for each in classifier.predict_many(examples)] == [
        each.parent.name for each in examples
    ]
    new = list(classifier.predict_many(DATA / "released/pictures/labelled"))
    assert any(image.labelled for each in new for evidence in each.evidence for image in evidence.images)


def test_a_missing_radius_is_computed():
    setup = format_1("plain.classifier").setup
    stored = setup.fitted(setup.texts()).prior
    assert stored.pool.radius == pytest.approx(Prior.fit(setup.view, stored.names).pool.radius, rel=0.02)
