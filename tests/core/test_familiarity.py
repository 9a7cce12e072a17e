import numpy as np
import pytest

from ratta._core.arrays import unit
from ratta._core.familiarity import UNFAMILIAR, Familiarity, _whiten, has_drifted

DIM = 48


def images(count, seed, source=0, texture=0):
    """Embeddings and layers that vary in a few directions, which each source has of its own."""
    random = np.random.default_rng(seed)

    def varied(width, kind):
        axes = np.random.default_rng([kind, width]).normal(size=(7, width))
        return (
            3 * axes[0] + random.normal(size=(count, 6)) @ axes[1:] + 0.3 * random.normal(size=(count, width))
        )

    return unit(varied(DIM, source)).astype(np.float32), {"layers": varied(6 * DIM, texture)}


@pytest.fixture(scope="module")
def archive():
    return Familiarity.fit(*images(300, seed=0))


def share(familiarity, embeddings, columns):
    return (familiarity.distances(embeddings, columns) > UNFAMILIAR).mean()


@pytest.mark.parametrize("size", [20, 60, 600])
def test_new_images_from_the_same_source_are_familiar(size):
    familiarity = Familiarity.fit(*images(size, seed=size))
    embeddings, columns = images(1000, seed=1)
    assert share(familiarity, embeddings, columns) <= 0.02
    assert share(familiarity, embeddings, {}) <= 0.02


def test_the_layers_see_what_the_embedding_overlooks(archive):
    assert share(archive, images(50, 1, source=1)[0], {}) == 1
    embeddings, columns = images(50, 1, texture=1)
    assert (share(archive, embeddings, {}), share(archive, embeddings, columns)) == (0, 1)


def test_a_left_out_distance_is_that_from_a_fit_to_the_others():
    rows = np.random.default_rng(0).normal(size=(40, 5))
    offsets = rows - rows.mean(0)
    ridge = 0.1 * (offsets**2).sum(0).mean() * np.eye(5)
    others = rows[1:] - rows[1:].mean(0)
    offset = rows[0] - rows[1:].mean(0)
    expected = offset @ np.linalg.solve(others.T @ others + ridge, offset)
    assert np.exp(2 * _whiten(offsets)[1][0]) == pytest.approx(expected, rel=1e-4)


def test_drift_is_a_few_strangers_or_a_shift_of_all(archive):
    usual = archive.usual(with_layers=True)
    batches = archive.distances(*images(8000, seed=2)).reshape(40, 200)
    assert sum(has_drifted(batch, usual) for batch in batches) <= 2
    assert has_drifted(np.append(batches[0], [2] * 12), usual)
    assert has_drifted(batches[0] * 1.05, usual)


def test_equal_images_and_too_few():
    embeddings, columns = images(19, seed=0)
    assert Familiarity.fit(embeddings, columns) is None
    same = Familiarity.fit(embeddings[:1].repeat(30, 0), {})
    assert same.distances(embeddings[1:2], {})[0] > UNFAMILIAR
