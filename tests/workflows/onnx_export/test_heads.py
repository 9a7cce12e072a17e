"""The exported heads against the core that they mirror. A change to one alone fails here."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from onnx_runs import session

from ratta._core import scoring
from ratta._core.arrays import unit
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import Names, survey_archive
from ratta._core.recipe import Recipe
from ratta._workflows.onnx_export import heads
from ratta._workflows.onnx_export.graph import Graph

DIM = 256
SCALE = 40
CLOSE = {"atol": 1e-4, "rtol": 1e-3}


@cache
def world(classes, size, seed):
    """A surveyed pile with its truth, and new images: of the classes, of others, and far from all."""
    random = np.random.default_rng(seed)
    common = random.normal(size=DIM)
    kinds = random.normal(size=(classes + 1, DIM))

    def images(truth, spread):
        noise = spread * random.normal(size=(len(truth), DIM))
        return unit(6 * common + kinds[truth] + noise).astype(np.float32)

    texts = SCALE * unit(kinds[:classes] + random.normal(size=(classes, DIM)) + common / 2)
    anything = SCALE * unit(1.2 * common + 1.5 * random.normal(size=(3, DIM))) / 1.5
    # With an odd seed, the pile lacks a class.
    truth = random.integers(seed % 2 * (classes > 1), classes + 1, size)
    archive = survey_archive(images(truth, 1), Names(texts.astype(np.float32), anything.astype(np.float32)))
    new = [images(random.integers(0, classes + 1, 40), spread) for spread in (1, 2, 4, 8, 50)]
    return archive, truth, np.concatenate([*new, unit(kinds).astype(np.float32)])


def run(head, vectors, *arguments, min_score=0):
    graph = Graph()
    answers = head(graph.input("vectors", np.float32, ["batch", DIM]), *arguments)
    graph.output("probabilities", answers.probabilities, ["batch", "classes"])
    graph.output("label", answers.labels(min_score), ["batch"])
    return session(graph).run(None, {"vectors": vectors})


def pools(pool):
    yield None
    yield pool
    yield replace(pool, boldness=np.array(0.4, np.float32))


@pytest.mark.parametrize(("classes", "size", "seed"), [(1, 60, 0), (2, 30, 0), (5, 300, 1), (20, 400, 2)])
def test_without_labels(classes, size, seed):
    archive, _, vectors = world(classes, size, seed)
    names = archive.survey.names
    for pool in pools(archive.survey.pool):
        scores = scoring.score(pool, vectors, names.weights, Recipe())
        expected = (
            scores.probabilities * scoring.presence(scores.logits.max(1), vectors, names.anything)[:, None]
        )
        probabilities, labels = run(heads.untaught, vectors, names, pool)
        np.testing.assert_allclose(probabilities, expected, **CLOSE)
        np.testing.assert_array_equal(labels, expected.argmax(1))


@pytest.mark.parametrize("with_none", [False, True])
@pytest.mark.parametrize(
    ("classes", "size", "seed", "labelled"),
    [(1, 60, 0, 0), (1, 60, 0, 12), (2, 5, 0, 5), (5, 300, 1, 3), (5, 300, 1, 80), (20, 400, 2, 100)],
)
def test_with_labels(classes, size, seed, labelled, with_none):
    archive, truth, vectors = world(classes, size, seed)
    survey = archive.survey
    rows = np.flatnonzero(with_none | (truth < classes))[:labelled]
    learner = learn(survey.space, archive.seen.take(rows), truth[rows]).learner
    seen = survey.see(vectors)
    expected = learner.probabilities(learner.scores(survey.space, seen), seen)
    answers = learner.answers(expected)
    probabilities, labels = run(heads.taught, vectors, survey, learner)
    np.testing.assert_allclose(probabilities, expected[:, :-1], **CLOSE)
    np.testing.assert_array_equal(labels, np.where(answers == classes, -1, answers))
    if with_none and labelled > 10:
        assert 0 < (labels == -1).sum() < len(labels)


def test_a_class_keeps_its_lead_where_every_class_is_hopeless():
    weights = np.eye(2, DIM, dtype=np.float32)
    vectors = weights[::-1].copy()
    _, labels = run(heads.untaught, vectors, Names(weights, np.full((1, DIM), 60, np.float32)), None)
    assert labels.tolist() == [1, 0]


def test_a_score_below_the_least_has_no_label():
    weights = np.eye(2, DIM, dtype=np.float32)
    vectors = np.log([[1], [3], [9]], dtype=np.float32) * weights[1]
    probabilities, labels = run(heads.linear, vectors, weights, min_score=0.8)
    np.testing.assert_allclose(probabilities[:, 1], [0.5, 0.75, 0.9], **CLOSE)
    assert labels.tolist() == [-1, -1, 1]
