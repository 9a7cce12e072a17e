"""Features of other columns than the embedding, from the view to an answer."""

import numpy as np
import pytest

from ratta._core.arrays import unit
from ratta._core.learning.survey import TextWeights
from ratta._index.view import ArrayView
from ratta._model.examples import Examples
from ratta._model.fitting import fit
from ratta._model.model import Model, Taught

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(260) % 3
HELD = 200
NAMES = TextWeights(np.eye(3, 32, dtype=np.float32), np.empty((0, 32), np.float32))


def noise(width):
    return RANDOM.standard_normal((len(TRUTH), width), np.float32)


def telling(width):
    return RANDOM.standard_normal((3, width), np.float32)[TRUTH] + noise(width)


def fitted(embeddings, columns, rows=range(30), held=HELD):
    view = ArrayView(embeddings[:held], columns={name: each[:held] for name, each in columns.items()})
    rows = np.array(rows)
    samples = tuple(ArrayView(embeddings).samples(rows))
    given = {name: each[rows] for name, each in columns.items()} if rows[-1] >= held else {}
    return fit(view, NAMES, Examples(samples, TRUTH[rows], unit(embeddings[rows]), columns=given))


def accuracy(model, embeddings, columns):
    new = {name: each[230:] for name, each in columns.items()}
    return (model.probabilities(unit(embeddings[230:]), new).argmax(1) == TRUTH[230:]).mean()


@pytest.mark.parametrize(("rows", "held"), [(range(30), HELD), (range(200, 230), HELD), (range(30), 0)])
def test_a_layer_that_sees_the_classes_is_found(rows, held):
    embeddings = noise(32)
    columns = {"layers": np.hstack([noise(24), telling(24), noise(24)]).astype(np.float16)}
    model = fitted(embeddings, columns, rows, held)
    assert model.columns == ("layers",)
    assert accuracy(model, embeddings, columns) > 0.85
    assert accuracy(model, embeddings, {}) < 0.6


def test_useless_layers_cost_little_and_an_image_without_them_is_answered_as_before():
    embeddings = telling(32)
    columns = {"layers": noise(72), "detail": noise(4)}
    model = fitted(embeddings, columns)
    assert accuracy(model, embeddings, columns) > 0.9
    plain = fitted(embeddings, {}).probabilities(unit(embeddings))
    # The archive's layers still help to label the pool, which moves the scores a little.
    assert model.probabilities(unit(embeddings)) == pytest.approx(plain, abs=5e-3)


def test_a_model_from_arrays_answers_alike():
    embeddings = noise(32)
    columns = {"layers": noise(72), "detail": telling(6)}
    model = fitted(embeddings, columns)
    again = Model(
        model.view,
        model.prior,
        model.examples,
        Taught.from_arrays(model.taught.to_arrays(), model.prior),
    )
    one = {name: each[-1:] for name, each in columns.items()}
    first, second = (
        each.posterior(unit(embeddings[-1]), columns=one).probabilities for each in (model, again)
    )
    assert second == pytest.approx(first, abs=1e-5)
    assert first == pytest.approx(model.probabilities(unit(embeddings[-1:]), one)[0], abs=1e-5)
