"""Images that the pool knows nothing about, and classes whose names fit their pictures badly."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
import torch
from vectors import task_of

from ratta._classifier.coverage import coverage
from ratta._core import scoring
from ratta._core.arrays import unit
from ratta._core.pool import Pool, fit_pool
from ratta._core.recipe import Recipe
from ratta._outputs.reports.pages import render

CLASSES = 4
DIM = 768
SCALE = 100
LABELS = np.arange(200) % CLASSES
AXES = np.eye(DIM, dtype=np.float32)
LOOKS = AXES[:CLASSES]
SOURCE, OTHER_SOURCE, JARGON = AXES[CLASSES : CLASSES + 3]
WEIGHTS = 10 * LOOKS


def pictures(seed, labels=LABELS, source=SOURCE, distinct=0.2):
    noise = unit(np.random.default_rng(seed).normal(size=(len(labels), DIM)).astype(np.float32))
    return unit(source + distinct * LOOKS[labels] + 0.2 * noise)


@pytest.fixture(scope="module")
def pool():
    return fit_pool(pictures(1), WEIGHTS, Recipe())


def score(pool, images):
    return scoring.score(pool, images, WEIGHTS, Recipe())


def unguarded(pool, images):
    with mock.patch.object(scoring, "reach", lambda *_: np.ones(len(images), np.float32)):
        return score(pool, images)


def test_the_guard_leaves_images_from_the_piles_source_alone(pool):
    images = pictures(2)
    assert np.array_equal(score(pool, images).logits, unguarded(pool, images).logits)
    assert score(pool, images).trust.min() > 0.9


@pytest.mark.parametrize(
    "images", [pictures(2, source=OTHER_SOURCE), pictures(2, distinct=0)], ids=["far", "like no class"]
)
def test_the_text_answers_what_the_pool_knows_nothing_about(pool, images):
    text = score(None, images).probabilities
    guarded = score(pool, images)
    plain = unguarded(pool, images)
    assert np.median(np.abs(guarded.probabilities - text)) < 1e-6
    assert np.median(np.abs(plain.probabilities - text)) > 1e-3
    assert np.median(guarded.trust) == 0
    # The best logit says whether an image is of any class.
    assert guarded.logits.max(1) == pytest.approx(plain.logits.max(1), abs=1e-4)


def test_each_image_is_judged_on_its_own(pool):
    mixed = np.concatenate([pictures(2)[:1], pictures(3, source=OTHER_SOURCE)])
    assert score(pool, mixed).logits[0] == pytest.approx(score(pool, mixed[:1]).logits[0], abs=1e-4)


def test_the_guard_is_stored(pool):
    images = pictures(2, source=OTHER_SOURCE)
    stored = pool.to_arrays()
    assert np.array_equal(score(Pool.from_arrays(stored), images).logits, score(pool, images).logits)


def covered(pile, texts):
    """Every picture fits "a photo." as well as a class's own pictures fit a good name."""

    def embed(text):
        return torch.from_numpy(texts[int(text)] if text.isdigit() else 0.2 * SOURCE + AXES[-1])

    task = task_of({str(at): [str(at)] for at in range(CLASSES)}, embed, torch.from_numpy(pile), SCALE)
    return sorted(coverage(task.setup, task.texts), key=lambda each: each.label), task.texts.notes


GOOD_NAMES = unit(0.15 * SOURCE + 0.3 * LOOKS + JARGON)
ONE_POOR_NAME = np.concatenate([GOOD_NAMES[:-1], unit(0.15 * SOURCE + JARGON)[None]])


def test_a_class_with_a_poor_name_is_not_called_missing():
    found, _ = covered(pictures(1), ONE_POOR_NAME)
    assert [each.verdict for each in found] == ["good", "good", "good", "unsure"]
    page = render(
        "classes.html", classes=found[-1:], verdicts=Counter(unsure=1), thumbnails={}, following=None
    )
    assert "1 unsure" in page
    assert "cannot be counted" in page


@pytest.mark.parametrize("texts", [GOOD_NAMES, ONE_POOR_NAME])
def test_a_class_with_no_pictures_still_is(texts):
    found, notes = covered(pictures(1, LABELS[LABELS < CLASSES - 1]), texts)
    assert [each.verdict for each in found] == ["good", "good", "good", "missing"]
    assert not list(notes)
