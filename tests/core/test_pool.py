"""How a pool is chosen and labelled, when names are unclear or the archive has gaps."""

import numpy as np
import pytest

from ratta._core import scoring
from ratta._core.arrays import LAYERS, InMemory, unit
from ratta._core.pool import Pool, fit_pool, retrieve
from ratta._core.recipe import Recipe
from ratta._index.lazy_columns import LazyFeatures

CLASSES = 3
DIM = 64
LABELS = np.arange(300) % CLASSES
AXES = np.eye(DIM, dtype=np.float32)
LOOKS, WORDS = AXES[:CLASSES], AXES[CLASSES : 2 * CLASSES]
SOURCE = AXES[-1]


def noise(seed, width=DIM):
    return np.random.default_rng(seed).normal(size=(len(LABELS), width)).astype(np.float32)


def pictures(looks, words):
    """`looks` sets the classes apart, and `words` is the part of that which the names can see."""
    return unit(SOURCE + looks * LOOKS[LABELS] + words * WORDS[LABELS] + 0.03 * noise(0))


def share_right(pool):
    return (pool.candidates[np.arange(len(LABELS)), pool.shares.argmax(1)] == LABELS).mean()


def layers(looks):
    return {LAYERS: (looks * np.tile(LOOKS[LABELS, :CLASSES], 32) + 0.3 * noise(1, 96)).astype(np.float16)}


def test_unclear_names_fetch_all_of_a_small_archive_that_has_layers():
    one_kind = InMemory(unit(SOURCE + 0.1 * WORDS[0] + 0.03 * noise(0)))
    usual = 2 * Recipe().retrieved
    assert len(retrieve(one_kind, WORDS[:2], Recipe(), [LAYERS])) == len(LABELS)
    assert len(retrieve(one_kind, WORDS[:2], Recipe())) <= usual
    assert len(retrieve(one_kind, 40 * WORDS[:2], Recipe(), [LAYERS])) <= usual


def test_a_name_that_leads_on_every_image_does_not_take_the_pool():
    vectors, weights = pictures(looks=0.1, words=0.04), 8 * WORDS
    weights[0] += SOURCE
    assert share_right(fit_pool(vectors, weights, Recipe(fairness=0), columns=layers(0.05))) < 0.5
    assert share_right(fit_pool(vectors, weights, Recipe(), columns=layers(0.05))) > 0.8


def test_the_middle_layers_label_a_pool_whose_embeddings_hardly_differ():
    vectors = pictures(looks=0, words=0.03)
    assert share_right(fit_pool(vectors, 20 * WORDS, Recipe())) < 0.8
    assert share_right(fit_pool(vectors, 20 * WORDS, Recipe(), columns=layers(1))) > 0.95


def test_clear_names_need_no_layers():
    unread = LazyFeatures([LAYERS], lambda: pytest.fail("the layers were read"))
    pool = fit_pool(pictures(looks=0.1, words=0.3), 20 * WORDS, Recipe(), columns=unread)
    assert (pool.clarity, share_right(pool)) == (1, 1)


def lead_of_an_unusual_picture(pool):
    """Of its own class over the last one, which its words fit a little worse."""
    unusual = unit(SOURCE + 0.1 * LOOKS[0] + 0.3 * WORDS[0] + 0.2 * WORDS[2] + 0.5 * AXES[-2])
    logits = scoring.score(pool, unusual[None], 20 * WORDS, Recipe()).logits[0]
    return logits[0] - logits[2]


def test_a_clear_name_holds_an_unusual_picture_only_against_a_missing_class():
    def leads(vectors):
        pools = (fit_pool(vectors, 20 * WORDS, settings) for settings in (Recipe(leniency=0), Recipe()))
        return map(lead_of_an_unusual_picture, pools)

    vectors = pictures(looks=0.3, words=0.3)
    strict, lenient = leads(vectors[LABELS < 2])
    assert lenient > strict
    strict, lenient = leads(vectors)
    assert lenient == strict


def test_a_pool_that_was_stored_with_no_leniency_answers_as_it_did():
    vectors = pictures(looks=0.3, words=0.3)[LABELS < 2]
    arrays = fit_pool(vectors, 20 * WORDS, Recipe()).to_arrays()
    stored = Pool.from_arrays({name: arrays[name] for name in arrays.keys() - {"clarity", "leniency"}})
    strict = fit_pool(vectors, 20 * WORDS, Recipe(leniency=0))
    assert lead_of_an_unusual_picture(stored) == lead_of_an_unusual_picture(strict)
