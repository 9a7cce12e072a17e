import numpy as np
import pytest

from ratta._core.threshold import look_random, operating_point, positives_to_estimate, positives_to_prove


@pytest.mark.parametrize(
    ("count", "standing"),
    [(0, "too few"), (18, "too few"), (19, "estimated"), (58, "estimated"), (59, "proved")],
)
def test_how_many_positives_it_takes(count, standing):
    assert (positives_to_estimate(0.95), positives_to_prove(0.95)) == (19, 59)
    assert operating_point(np.linspace(0, 1, count), 0.95)[1] == standing


@pytest.mark.parametrize(("count", "recall"), [(59, 0.95), (300, 0.95), (40, 0.8)])
def test_a_proved_recall_fails_once_in_twenty_at_most(count, recall):
    """With uniform scores, a threshold is the share of the positives that it misses."""
    draws = np.random.default_rng(0).random((2000, count))
    missed = np.array([operating_point(each, recall)[0] for each in draws])
    assert 0.01 < (missed > 1 - recall).mean() < 0.062


def test_an_estimated_recall_is_right_on_average():
    draws = np.random.default_rng(0).random((2000, 39))
    assert np.mean([operating_point(each, 0.95)[0] for each in draws]) == pytest.approx(0.05, abs=0.003)


def test_labels_that_were_picked_by_their_score_are_told_from_random_ones():
    scores = np.random.default_rng(0).beta(0.4, 0.9, 1000)

    def passes(order):
        return look_random(scores[order[:150]], scores[order[150:]])

    assert passes(np.arange(1000))
    assert passes(np.argsort(scores < 0.5, kind="stable"))  # The likely positives first, in no order.
    assert not passes(np.abs(scores - 0.5).argsort())
    assert not passes((-scores).argsort())
