"""The proof behind a goal, checked over every order of small archives, and the policy on a large one."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from buscarpy import calculate_h0

from ratta._core.arrays import UNLABELLED
from ratta._core.goal.claims import Accuracy, Recall, weight_for
from ratta._core.goal.codes import Codebook
from ratta._core.goal.proof import RISK, findings_of, most_expected, risk_of
from ratta._core.goal.rounds import Round, count_exits
from ratta._core.goal.standing import Attempt, Standing
from ratta._workflows.simulation.finishing import Finishing, Fitted
from ratta._workflows.simulation.goal_contest import buscar_p, with_pac_labels


def audit(truth, claim, risk, meddle):
    """Give the standing after each draw. The rows are in the round's order, and every answer is 0."""
    size = len(truth)
    labels, skipped = np.full(size, UNLABELLED), np.zeros(size, bool)
    drawn = Round.new(np.arange(size), np.zeros(size, int))
    while (askable := (labels == UNLABELLED) & ~skipped).any():
        exits, is_draw = drawn.next_exits(askable, 1)
        labels[exits[-1]] = truth[exits[-1]]
        meddle(exits[-1], labels, skipped)
        exits, is_draw = np.append(drawn.exits, exits), np.append(drawn.is_draw, is_draw)
        drawn = replace(drawn, labels=labels.copy(), exits=exits, is_draw=is_draw, counted=len(exits))
        yield Standing(
            labels.copy(), np.full(size, UNLABELLED), skipped.copy(), Attempt((drawn,), (claim,), risk)
        )


def leave_alone(row, labels, skipped):
    pass


def skip_errors(row, labels, skipped):
    if labels[row]:
        labels[row], skipped[row] = UNLABELLED, True


@pytest.mark.parametrize("meddle", [leave_alone, skip_errors])
def test_over_every_order_the_bound_is_ever_wrong_no_more_often_than_its_risk(meddle):
    size, claim, risk = 12, Accuracy(0.9), 0.3
    wrong = []
    for errors in combinations(range(size), 2):
        truth = np.isin(np.arange(size), errors).astype(int)
        standings = audit(truth, claim, risk, meddle)
        wrong.append(any(each.least_share(claim) > claim.true_share(each.fixed, truth) for each in standings))
    assert 0.05 < np.mean(wrong) <= risk


def test_exposures_add_up_to_the_errors_that_the_draws_were_expected_to_meet():
    truth = np.array([0, 1, 0, 0, 1, 0, 1, 0])

    def label_the_last_error_aside(row, labels, skipped):
        labels[6] = 1

    standing = list(audit(truth, Accuracy(0.9), RISK, label_the_last_error_aside))[2]
    found, known = findings_of(Accuracy(0.9), standing.rounds)
    assert (found, known + standing.exposure[4]) == pytest.approx((1, 3 / 8 + 2 / 6 + 1 / 5))


def test_a_poisson_count_falls_behind_the_limit_about_as_often_as_the_risk():
    times = np.random.default_rng(0).exponential(size=(20_000, 150)).cumsum(1)
    assert 0.8 * RISK < (times >= most_expected(np.arange(150), RISK)).any(1).mean() < 1.05 * RISK


def test_the_risks_of_all_attempts_add_up_to_the_promise():
    assert 0.999 * RISK < sum(map(risk_of, range(1000))) <= RISK


def test_draws_count_up_to_the_last_that_was_settled_and_on_through_those_with_labels():
    is_draw = np.array([0, 1, 1, 1, 1, 1, 1], bool)
    assert count_exits(is_draw, np.array([1, 0, 1, 1, 0, 0, 1], bool), np.arange(7) == 2) == 4


def test_a_bound_on_recall_is_the_worst_mixture_of_misses_and_false_answers():
    claim = Recall(0.8, 1, weight_for(0.8), Codebook(2))
    exported, unseen = np.repeat([1, 1, 0], [4, 8, 30]), np.arange(42) >= 4
    for loss in (0.9, 1.2, 2.6, 5):
        recalls = [
            (12 - false) / (12 - false + missed)
            for false in range(9)
            for missed in range(31)
            if missed + false / 4 <= loss
        ]
        assert claim.least_share(loss, exported, unseen) == pytest.approx(min(recalls))


def test_sets_of_classes_keep_their_members_and_are_counted_by_class():
    members, others = np.random.default_rng(0).random((2, 50, 4)) < 0.4
    book = Codebook(4, several=True)
    codes, other_codes = book.encode(members), book.encode(others)
    assert (book.members(codes)[:, :-1] == members).all()
    assert ((codes == other_codes) == (members == others).all(1)).all()
    assert (book.holds(codes, 2) == members[:, 2]).all()
    assert (book.tally_shared(codes, other_codes)[:-1] == (members & others).sum(0)).all()


@pytest.mark.parametrize(("believed", "most_looks"), [(0.01, 400), (0.12, 1500)])
def test_a_large_archive_that_is_good_enough_takes_few_looks_whatever_the_model_believes(
    believed, most_looks
):
    random = np.random.default_rng(0)
    doubts = believed * random.exponential(size=20_000).clip(max=4)
    truth = (random.random(20_000) < doubts * 0.015 / believed).astype(int)
    fitted = Fitted(
        np.column_stack([1 - doubts, doubts, 0 * doubts]), lambda askable, n: askable.nonzero()[0][:n]
    )
    assert Finishing(lambda _: fitted, truth, [Accuracy(0.95)], 0).run(100).looks < most_looks


def test_the_rule_for_recall_is_that_of_buscarpy():
    random = np.random.default_rng(0)
    for looks in (30, 120, 250):
        is_hit = random.random(looks) < 0.6 * np.exp(-np.arange(looks) / 40)
        assert buscar_p(is_hit, 400, 0.9) == pytest.approx(calculate_h0(is_hit.astype(int), 400, 0.9))


def test_pac_labels_keep_their_promise_and_look_at_the_unsure():
    truth = (np.arange(500) % 4 == 0) & (np.arange(500) >= 300)
    prior = np.column_stack([np.linspace(1, 0.6, 500), np.linspace(0, 0.4, 500)])
    runs = [with_pac_labels(prior, truth.astype(int), Accuracy(0.95), seed) for seed in range(200)]
    assert np.mean([(run.exported == truth).mean() < 0.95 for run in runs]) <= RISK
    assert 200 < np.mean([run.looks for run in runs]) < 260
