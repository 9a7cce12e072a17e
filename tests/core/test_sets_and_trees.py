"""Labels that are sets: several classes in one image, and groups of a tree."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratta._core.arrays import unit
from ratta._core.learning.choosing import choose
from ratta._core.learning.learner import learn, members_of
from ratta._core.learning.survey import TextWeights, survey_archive
from ratta._core.tree import ROOT, Tree

RANDOM = np.random.default_rng(0)
CENTRES = unit(RANDOM.standard_normal((5, 48), np.float32))
NOISE = unit(RANDOM.standard_normal((300, 48), np.float32))
SETS = RANDOM.random((300, 4)) < 0.3
TRUTH = np.arange(300) % 4
TREE = Tree(["a1", "a2", "b1", "lone"], [("life", "a"), ("life", "a"), ("life", "b"), ()])


def fitted(archive, labels, several=False):
    lesson = learn(archive.survey.space, archive.seen.take(slice(len(labels))), labels, several=several)
    scores = lesson.learner.scores(archive.survey.space, archive.seen)
    return lesson, scores, lesson.learner.probabilities(scores, archive.seen)


@pytest.fixture(scope="module")
def leaves():
    vectors = unit(SETS.astype(np.float32) @ CENTRES[:4] + CENTRES[4] + NOISE)
    return survey_archive(vectors, TextWeights(10 * CENTRES[:4], CENTRES[:0]))


def test_names_give_the_first_answer(leaves):
    assert fitted(leaves, SETS[:0], several=True)[2][:, :-1] == pytest.approx(leaves.seen.prior, abs=1e-4)


def test_sets_are_learnt_with_believable_probabilities(leaves):
    lesson, _, probabilities = fitted(leaves, SETS[:100], several=True)
    right = (lesson.learner.sets(probabilities) == SETS).all(1)[100:]
    assert right.mean() > 0.85
    assert lesson.learner.sureness(probabilities)[100:].mean() == pytest.approx(right.mean(), abs=0.12)
    assert probabilities[100:, :-1].mean(0) == pytest.approx(SETS[100:].mean(0), abs=0.05)
    assert (lesson.learner.answers(probabilities) == 4).mean() == pytest.approx(
        (~SETS.any(1)).mean(), abs=0.05
    )


def test_the_chooser_asks_where_some_class_is_in_doubt(leaves):
    lesson, scores, probabilities = fitted(leaves, SETS[:30], several=True)
    rows = [each.row for each in choose(leaves, lesson, scores, np.arange(300) >= 30, 10)]
    sureness = lesson.learner.sureness(probabilities)
    assert sureness[rows].mean() < sureness[30:].mean()


def test_a_group_teaches_what_it_says_and_no_more():
    # The names tell the two classes of each group apart, but have the groups the wrong way round.
    groups = CENTRES[[0, 0, 1, 1]]
    within = CENTRES[[2, 3, 2, 3]]
    archive = survey_archive(
        unit((groups + within)[TRUTH] + NOISE), TextWeights(20 * unit(groups[::-1] + within), CENTRES[:0])
    )
    assert (fitted(archive, TRUTH[:0])[2].argmax(1) == TRUTH).mean() < 0.1
    coarse = (TRUTH // 2)[:40, None] == np.arange(4) // 2
    lesson, _, probabilities = fitted(archive, coarse)
    assert (probabilities.argmax(1) // 2 == TRUTH // 2).mean() > 0.95
    assert not lesson.suspects()


def test_groups_do_not_blur_classes_that_were_taught():
    archive = survey_archive(unit(CENTRES[TRUTH] + NOISE), TextWeights(0 * CENTRES[:4], CENTRES[:0]))
    coarse = (TRUTH // 2)[8:200, None] == np.arange(4) // 2
    probabilities = fitted(archive, np.vstack([members_of(TRUTH[:8], 4), coarse]))[2]
    assert (probabilities.argmax(1) == TRUTH)[200:].mean() > 0.95


def test_levels_of_a_tree():
    named = [[TREE.nodes[node] for node in TREE.at_level(level)] for level in (1, 2, 3, 9)]
    assert named[:2] == [["life", "life", "life", "lone"], ["a", "a", "b", "lone"]]
    assert named[2] == named[3] == list(TREE.names)
    assert TREE.nodes[TREE.node_of(np.array([1, 1, 0, 0], bool))] == "a"


@pytest.mark.parametrize(
    ("probabilities", "node"),
    [
        ([0.95, 0.05, 0, 0], "a1"),
        ([0.5, 0.4, 0.1, 0], "a"),
        ([0.3, 0.2, 0.4, 0.1], "life"),
        ([0.05, 0, 0, 0.95], "lone"),
    ],
)
def test_the_answer_is_the_deepest_sure_node(probabilities, node):
    assert TREE.nodes[TREE.deepest_sure(np.array([probabilities]))[0][0]] == node


@given(st.integers(0, 999))
def test_an_answer_is_sure_or_is_the_root(seed):
    probabilities = np.random.default_rng(seed).dirichlet([0.4] * 4, 20)
    nodes, scores = TREE.deepest_sure(probabilities)
    given = nodes != ROOT
    assert scores[given] == pytest.approx((probabilities * TREE.members[nodes]).sum(1)[given], abs=1e-6)
    assert (scores > 0.5).all()
    assert (TREE.summed(probabilities)[~given] < TREE.bars).all()
