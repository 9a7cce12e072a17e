"""The exported heads against the core that they mirror. A change to one alone fails here."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from onnx_runs import session

from ratta._classifier.flagging import with_threshold
from ratta._core import scoring
from ratta._core.arrays import LAYERS, unit
from ratta._core.familiarity import UNFAMILIAR, Familiarity
from ratta._core.learning.learner import learn, members_of
from ratta._core.learning.survey import TextWeights, survey_archive
from ratta._core.recipe import Recipe
from ratta._core.threshold import Threshold
from ratta._index.view import ArrayView
from ratta._inputs.classes.reader import Classes
from ratta._model.evidence import Posterior, to_prediction
from ratta._model.examples import Examples
from ratta._model.fitting import fit
from ratta._setup.setup import Setup
from ratta._workflows.onnx_export import familiarity, heads
from ratta._workflows.onnx_export.graph import Graph
from ratta._workflows.onnx_export.outputs import add_outputs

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
    archive = survey_archive(
        images(truth, 1), TextWeights(texts.astype(np.float32), anything.astype(np.float32))
    )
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


@pytest.mark.parametrize("several", [False, True])
def test_with_layers_and_with_sets(several):
    archive, truth, vectors = world(5, 300, 1)
    random = np.random.default_rng(0)
    mixing = random.normal(size=(DIM, 96)).astype(np.float32)
    old = archive.seen.vectors
    view = ArrayView(old, columns={"layers": np.tanh(old @ mixing)})
    members = members_of(truth[:80], 5) | (several & (random.random((80, 5)) < 0.2))
    examples = Examples(tuple(view.samples(range(80))), members, old[:80], several=several)
    model = fit(view, archive.survey.names, examples)
    layers = np.tanh(vectors @ mixing)

    def head(inputs):
        return heads.taught(inputs, model.taught.survey, model.taught.richer, inputs.alike(layers))

    probabilities, _ = run(head, vectors)
    np.testing.assert_allclose(
        probabilities, model.probabilities(vectors, {"layers": layers})[:, :5], **CLOSE
    )
    assert not np.allclose(probabilities, model.probabilities(vectors)[:, :5], **CLOSE)


@pytest.mark.parametrize("threshold", [None, Threshold((1, 3), 0.3)])
@pytest.mark.parametrize("kind", ["plain", "several", "tree"])
def test_the_outputs_are_the_labels_of_classify(kind, threshold):
    names = tuple("abcd")
    lineages = (("x",), ("x", "y"), ("x", "y"), ()) if kind == "tree" else ()
    examples = replace(Examples.none(DIM), several=kind == "several")
    setup = Setup().changed(
        classes=Classes(names, ((),) * 4, lineages=lineages), examples=examples, threshold=threshold
    )
    random = np.random.default_rng(0)
    chances = random.random((200, 4)) ** 2 if examples.several else random.dirichlet([0.4] * 4, 200)
    chances = chances.astype(np.float32)
    graph = Graph()
    answers = heads.Head(graph.input("chances", np.float32, ["batch", 4]))
    add_outputs(graph, answers, setup, "ratta-plus", min_score=0.45)
    running = session(graph)
    found = dict(
        zip(
            (each.name for each in running.get_outputs()),
            running.run(None, {"chances": chances}),
            strict=True,
        )
    )
    for at, row in enumerate(chances):
        posterior = Posterior(row, several=examples.several)
        expected = to_prediction(None, posterior, names, min_score=0.45, tree=setup.tree)
        if threshold:
            expected = with_threshold(expected, posterior, names, threshold, min_score=0.45)
            assert found["flagged"][at] == expected.flagged
        if examples.several:
            assert tuple(np.array(names)[found["labels"][at]]) == expected.labels
        else:
            assert (*setup.tree.nodes, None)[found.get("node", found["label"])[at]] == expected.label


def test_a_class_keeps_its_lead_where_every_class_is_hopeless():
    weights = np.eye(2, DIM, dtype=np.float32)
    vectors = weights[::-1].copy()
    _, labels = run(heads.untaught, vectors, TextWeights(weights, np.full((1, DIM), 60, np.float32)), None)
    assert labels.tolist() == [1, 0]


def test_a_score_below_the_least_has_no_label():
    weights = np.eye(2, DIM, dtype=np.float32)
    vectors = np.log([[1], [3], [9]], dtype=np.float32) * weights[1]
    probabilities, labels = run(heads.linear, vectors, weights, min_score=0.8)
    np.testing.assert_allclose(probabilities[:, 1], [0.5, 0.75, 0.9], **CLOSE)
    assert labels.tolist() == [-1, -1, 1]


@pytest.mark.parametrize(("dim", "width"), [(32, 0), (300, 0), (32, 192), (300, 1800)])
def test_unfamiliar_images_are_the_cores(dim, width):
    random = np.random.default_rng(0)

    def images(count, most_noise):
        noise = random.uniform(1, most_noise, (2, count, 1))
        vectors = unit(3 + noise[0] * random.normal(size=(count, dim))).astype(np.float32)
        layers = (3 + noise[1] * random.normal(size=(count, width))).astype(np.float32)
        return vectors, layers

    vectors, layers = images(400, 1)
    archive = Familiarity.fit(vectors, {LAYERS: layers} if width else {})
    vectors, layers = images(300, 2)
    graph = Graph()
    inputs = [graph.input(name, np.float32, ["batch", name]) for name in ("vectors", "layers")]
    graph.output("unfamiliar", familiarity.unfamiliar(*inputs, archive, dim), ["batch"])
    (found,) = session(graph).run(None, {"vectors": vectors, "layers": layers})
    expected = archive.distances(vectors, {LAYERS: layers}) > UNFAMILIAR
    assert 0.05 < expected.mean() < 0.98
    assert found.tolist() == expected.tolist()
