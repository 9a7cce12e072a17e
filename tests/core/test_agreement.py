import numpy as np
import pytest

from ratta._core.agreement import names_disagree
from ratta._core.arrays import unit
from ratta._core.learning.survey import TextWeights, survey_archive

CLASSES = 6
DIM = 64
SCALE = 25


def directions(count, seed):
    return unit(np.random.default_rng(seed).normal(size=(count, DIM)).astype(np.float32))


CENTRES = directions(CLASSES, seed=1)
LABELS = np.arange(240) % CLASSES


def disagree(texts, labels=LABELS):
    images = unit(CENTRES[labels] + directions(len(labels), seed=2))
    return names_disagree(survey_archive(images, TextWeights(SCALE * texts, texts[:0])))


def test_names_that_fit_raise_no_warning():
    assert not disagree(unit(CENTRES + directions(CLASSES, seed=3)))


def test_names_that_cut_through_the_groups_do():
    """The names come in pairs that differ only in a way that has nothing to do with the groups."""
    pairs = (CENTRES[::2] + CENTRES[1::2]).repeat(2, axis=0)
    aside = directions(CLASSES, seed=4)
    aside -= aside @ np.linalg.pinv(CENTRES) @ CENTRES
    assert disagree(unit(pairs + aside / 2))


def test_cleanly_swapped_names_cannot_be_seen():
    assert not disagree(CENTRES[::-1])


@pytest.mark.parametrize("labels", [LABELS[:1], LABELS[:9], 0 * LABELS])
def test_a_tiny_or_uniform_archive_is_no_disagreement(labels):
    assert not disagree(CENTRES, labels)


def test_a_lone_class_has_nothing_to_disagree_with():
    assert not disagree(CENTRES[:1])
