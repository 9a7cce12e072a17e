"""The audit's intervals, against SciPy's hypergeometric distribution and against known populations."""

import numpy as np
import pytest
from scipy.stats import fisher_exact, hypergeom

from ratta._core.audit import accuracy_interval, audits_needed, count_bounds, stands_out, strata_of
from ratta._core.goal.codes import Codebook

SEEDS = range(20)


def population(counts, accuracy, random):
    truth = np.repeat(np.arange(len(counts)), counts)
    wrong = random.random(len(truth)) > accuracy
    return truth, (truth + wrong * random.integers(1, len(counts), len(truth))) % len(counts)


def counts_from(truth, answers, audited, skipped=()):
    drawn = np.array([*audited, *skipped], int)
    labels = np.array([*truth[audited], *[-1] * len(skipped)], int)
    return count_bounds(strata_of(answers, drawn, labels, Codebook(truth.max())))


@pytest.mark.parametrize("seed", SEEDS)
def test_accuracy_keeps_every_total_that_neither_tail_rejects(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 600))
    audited = int(random.integers(1, size + 1))
    right = int(random.choice([0, audited, random.integers(audited)]))
    totals = np.arange(size + 1)
    chances = hypergeom(size, totals, audited)
    kept = totals[(chances.cdf(right) > 0.025) & (chances.sf(right - 1) > 0.025)]
    estimate, low, high = accuracy_interval(size, audited, right, 0)
    assert (low, high) == (kept[0] / size, kept[-1] / size)
    assert low <= estimate <= high


def test_a_vast_population_gives_the_clopper_pearson_interval():
    assert accuracy_interval(10**6, 30, 30, 0) == pytest.approx((1, 0.025 ** (1 / 30), 1), abs=1e-4)


def test_skipped_images_may_all_be_wrong_or_all_be_right():
    assert accuracy_interval(500, 40, 36, 5) == (
        0.9,
        accuracy_interval(500, 45, 36, 0).low,
        accuracy_interval(500, 45, 41, 0).high,
    )


def test_no_audit_says_nothing():
    assert accuracy_interval(7, 0, 0, 0)[1:] == (0, 1)
    assert counts_from(np.arange(7) % 3, np.repeat([0, 1], [3, 4]), []).T.tolist() == [
        [3, 0, 7],
        [4, 0, 7],
        [0, 0, 7],
    ]


def test_an_impossible_audit_is_refused():
    with pytest.raises(ValueError, match="population"):
        accuracy_interval(10, 8, 8, 3)


@pytest.mark.parametrize("wrong", range(3, 9))
def test_a_group_stands_out_when_fishers_test_says_so(wrong):
    p = fisher_exact([[wrong, 20 - wrong], [3, 57]], alternative="greater").pvalue
    assert stands_out(np.array([20, 30, 30, 0]), np.array([wrong, 1, 2, 0])).tolist() == [
        p <= 0.05 / 3,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_agree_with_what_was_seen(seed):
    random = np.random.default_rng(seed)
    truth, answers = population(random.integers(1, 60, 4), random.random(), random)
    order = random.permutation(len(truth))
    audited, skipped, _ = np.split(order, np.sort(random.integers(len(truth), size=2)))
    estimate, low, high = counts_from(truth, answers, audited, skipped)
    seen = np.bincount(truth[audited], minlength=4)
    assert (np.diff([seen, low, estimate, high, seen + len(truth) - len(audited)], axis=0) >= 0).all()
    assert (counts_from(truth, answers, order) == np.bincount(truth)).all()


@pytest.mark.parametrize(
    ("counts", "accuracy"), [([200, 100, 50, 3], 0.9), ([6000, 3980, 20], 0.995), ([100] * 4, 0.4)]
)
def test_counts_are_covered_and_narrower_than_from_the_audit_alone(counts, accuracy):
    random = np.random.default_rng(0)
    truth, answers = population(counts, accuracy, random)
    audits = [random.choice(len(truth), 60, replace=False) for _ in range(150)]
    _, low, high = np.stack([counts_from(truth, answers, audited) for audited in audits], axis=1)
    assert ((low <= counts) & (counts <= high)).mean(0).min() >= 0.93
    seen = [np.bincount(truth[audited], minlength=len(counts)) for audited in audits[:20]]
    alone = [accuracy_interval(len(truth), 60, int(hits), 0) for hits in np.ravel(seen)]
    assert (high - low)[:20].mean() < len(truth) * np.mean([each.high - each.low for each in alone])


def test_skipping_the_mistakes_does_not_hide_them():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1], [600, 400])
    answers = np.repeat([0, 1], [900, 100])
    drawn = random.choice(1000, 150, replace=False)
    is_right = (truth == answers)[drawn]
    assert counts_from(truth, answers, drawn[is_right])[2, 1] < 400
    _, low, high = counts_from(truth, answers, drawn[is_right], drawn[~is_right])
    assert low[1] <= 400 <= high[1]


@pytest.mark.parametrize(("audited", "right"), [(0, 0), (30, 15), (60, 54)])
def test_the_audits_needed_reach_the_margin_with_few_to_spare(audited, right):
    def margin(more):
        share = right / audited if audited else 0.5
        estimate, low, high = accuracy_interval(10**6, audited + more, right + round(more * share), 0)
        return max(estimate - low, high - estimate)

    more = audits_needed(10**6, audited, right, 0.05)
    assert margin(more) <= 0.05 < margin(more * 3 // 4)


def test_the_audits_needed_lie_between_none_and_all():
    assert audits_needed(400, 150, 150, 0.05) == 0
    assert audits_needed(400, 40, 40, 0.05) > 0  # The interval is narrow enough, but all on one side.
    assert audits_needed(400, 30, 20, 0) == 370
    assert audits_needed(0, 0, 0, 0.05) == 0
