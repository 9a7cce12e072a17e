"""The learner and its choice of questions, on synthetic archives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratta._core.arrays import unit
from ratta._core.learning import recipe
from ratta._core.learning.choosing import Why, choose
from ratta._core.learning.learner import learn, prior_of
from ratta._core.learning.ridge import ridge
from ratta._core.learning.survey import SurveyedArchive, TextWeights, survey_archive

DIM = 48
NOBODY = np.empty(0, np.int64)


def directions(seed, count):
    return unit(np.random.default_rng(seed).standard_normal((count, DIM), np.float32))


CENTRES = directions(0, 4)
TRUTH = np.arange(240) % 4


def pictures(truth=TRUTH, seed=1, centres=CENTRES):
    return unit(centres[truth] + directions(seed, len(truth)))


def archive_of(texts, vectors=None):
    return survey_archive(pictures() if vectors is None else vectors, TextWeights(20 * texts, texts[:0]))


def lesson_of(archive, rows, truth=TRUTH):
    lesson = learn(archive.survey.space, archive.seen.take(rows), truth[rows])
    return lesson, lesson.learner.scores(archive.survey.space, archive.seen)


def answers(archive, rows, truth=TRUTH):
    lesson, scores = lesson_of(archive, rows, truth)
    return lesson.learner.answers(lesson.learner.probabilities(scores, archive.seen))


def ask(archive, rows, count, truth=TRUTH):
    askable = ~np.isin(np.arange(len(truth)), rows)
    return choose(archive, *lesson_of(archive, rows, truth), askable, count)


@pytest.fixture(scope="module")
def named():
    return archive_of(unit(CENTRES + directions(2, 4)))


def test_with_no_label_it_gives_the_label_free_answer(named):
    lesson, scores = lesson_of(named, NOBODY)
    assert lesson.learner.probabilities(scores, named.seen)[:, :-1] == pytest.approx(
        named.seen.prior, abs=1e-5
    )


@given(st.integers(0, 999), st.integers(1, 240))
def test_probabilities_sum_to_one(named, seed, count):
    random = np.random.default_rng(seed)
    lesson, scores = lesson_of(named, random.permutation(240)[:count], random.integers(5, size=240))
    probabilities = lesson.learner.probabilities(scores, named.seen)
    assert probabilities.min() >= 0
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-4)


@given(st.integers(0, 999), st.integers(2, 20))
def test_ridge_agrees_with_the_textbook_on_either_side(seed, labels):
    random = np.random.default_rng(seed)
    features, new = random.standard_normal((2, labels, 9), np.float32) / 3
    targets = random.standard_normal((labels, 2), np.float32)
    fit = ridge(features, 0.1)
    covariance = np.linalg.inv(features.T @ features / 0.1 + np.eye(9))
    assert fit.solve(targets) == pytest.approx(covariance @ features.T @ targets / 0.1, abs=1e-3)
    assert fit.covariance(new) == pytest.approx(new @ covariance @ new.T, abs=1e-3)
    left_out_error = targets[0] - features[0] @ ridge(features[1:], 0.1).solve(targets[1:])
    assert (targets - features @ fit.solve(targets))[0] / fit.slack[0] == pytest.approx(
        left_out_error, abs=1e-2
    )


@pytest.mark.parametrize("images", [1, 30])
def test_scores_are_the_same_for_few_images_and_for_many(named, images):
    lesson, _ = lesson_of(named, np.arange(8))
    seen = named.seen.take(np.arange(images))
    prior = prior_of(seen, np.array(False), np.array(0))
    features = lesson.kernel.features(seen, prior)
    weights = np.random.default_rng(0).standard_normal((features.shape[1], 5), np.float32)
    linear = lesson.kernel.unfolded(weights)
    projected = named.survey.space.project(seen.vectors, seen.places, *linear[:2])
    assert projected + prior @ linear.on_prior + linear.offset == pytest.approx(features @ weights, abs=1e-3)


def test_one_label_turns_a_whole_group_round():
    swapped = archive_of(CENTRES[[1, 0, 2, 3]])
    assert (answers(swapped, NOBODY)[TRUTH == 0] == 1).mean() > 0.9
    asked = next(each.row for each in ask(swapped, NOBODY, 4) if TRUTH[each.row] == 0)
    found = answers(swapped, np.array([asked]))
    assert (found[TRUTH == 0] == 0).mean() > 0.8
    assert (found == TRUTH)[TRUTH > 1].mean() > 0.95


def test_a_first_label_does_not_take_over_a_relative():
    relatives = unit(CENTRES + 1.5 * CENTRES[[0, 0, 2, 2]])
    archive = archive_of(4 * relatives, pictures(centres=2 * relatives))
    before = (answers(archive, NOBODY) == TRUTH).mean()
    after = [(answers(archive, np.array([row])) == TRUTH).mean() for row in range(8)]
    assert before > 0.9
    assert min(after) > before - 0.03


def test_labels_outweigh_useless_names():
    assert (answers(archive_of(directions(9, 4)), np.arange(12)) == TRUTH).mean() > 0.95


def test_a_class_may_have_several_looks():
    merged = np.array([0, 0, 1, 0])[TRUTH]
    assert (answers(archive_of(CENTRES[[0, 2]]), np.arange(12), merged) == merged).mean() > 0.95


@pytest.mark.parametrize("classes", [1, 2])
def test_none_of_these_teaches(classes):
    truth = TRUTH.clip(max=classes)
    assert (answers(archive_of(CENTRES[:classes]), np.arange(12), truth) == truth).mean() > 0.95


def test_one_class_is_not_given_to_every_image():
    found = answers(archive_of(CENTRES[:1]), NOBODY)
    assert (found == TRUTH.clip(max=1)).mean() > 0.8


def test_a_wrong_label_is_a_suspect(named):
    labels = TRUTH.copy()
    labels[5] = 3
    assert lesson_of(named, np.arange(20), labels)[0].suspects() == [(5, 1)]


def test_a_rare_class_that_the_model_cannot_see_is_not_suspect(named):
    labels = np.where(TRUTH == 3, 0, TRUTH)
    labels[[0, 4, 8, 12]] = 3
    assert lesson_of(named, np.arange(100), labels)[0].suspects() == []


def test_scores_stay_believable_with_many_classes_and_few_labels_of_each():
    centres = directions(3, 60)
    truth = np.arange(600) % 60
    archive = archive_of(0 * centres, pictures(truth, centres=0.55 * centres))
    lesson, scores = lesson_of(archive, np.random.default_rng(0).permutation(600)[:120], truth)
    probabilities = lesson.learner.probabilities(scores, archive.seen)
    assert probabilities.max(1).mean() == pytest.approx((probabilities.argmax(1) == truth).mean(), abs=0.1)
    assert len(lesson.suspects()) <= 6


def test_a_batch_is_varied(named):
    assert sorted(TRUTH[each.row] for each in ask(named, NOBODY, 4)) == [0, 1, 2, 3]
    rest = [each.row for each in ask(named, np.arange(235), 10)]
    assert sorted(rest) == list(range(235, 240))


def test_a_rare_class_is_found_early_in_a_large_archive(monkeypatch):
    monkeypatch.setattr(recipe, "MOST_ANCHORS", 400)
    monkeypatch.setattr(recipe, "CANDIDATES", 100)
    truth = np.concatenate([np.arange(2997) % 3, [3, 3, 3]])
    archive = archive_of(unit(CENTRES + 0.7 * directions(2, 4)), pictures(truth))
    questions = ask(archive, np.arange(4), 4, truth)
    assert any(truth[each.row] == 3 and each.why is Why.SEARCH for each in questions)


@pytest.mark.parametrize("count", [1, 2, 9, 30])
def test_tiny_and_repetitive_archives(count):
    for vectors in (pictures()[:count], np.tile(CENTRES[0], (count, 1))):
        archive = archive_of(CENTRES, vectors)
        assert np.isfinite(lesson_of(archive, np.arange(1))[1]).all()
        assert len(ask(archive, np.arange(1), 3, TRUTH[:count])) == min(3, count - 1)


def test_an_archive_survives_as_arrays(named):
    again = SurveyedArchive.from_arrays(named.to_arrays(), named.seen.vectors)
    assert np.array_equal(lesson_of(again, np.arange(6))[1], lesson_of(named, np.arange(6))[1])
