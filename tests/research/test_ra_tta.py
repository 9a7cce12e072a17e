import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from vectors import task_of, unit_vectors

from ratta._research.ra_tta import method as ra_tta
from ratta._research.ra_tta import steps
from ratta._research.ra_tta.method import Bank, RaTta
from ratta.methods import Query

seeds = st.integers(0, 10_000)


@pytest.mark.shared
def test_matches_the_authors_implementation(shared, monkeypatch):
    golden = {name: torch.from_numpy(array) for name, array in np.load(shared / "golden/ratta.npz").items()}
    views, bank, prototypes = (
        normalize(golden[name].float(), dim=-1) for name in ("views", "descriptions", "class_prototypes")
    )
    classes = {str(label): ["text"] * 20 for label in range(100)}
    given = Bank(bank, golden["description_class"].long(), tuple(map(str, range(len(bank)))))
    monkeypatch.setattr(ra_tta, "description_bank", lambda task: given)
    method = RaTta(task_of(classes, lambda _: bank[0], golden["database"], float(golden["logit_scale"])))
    method.class_vectors = prototypes

    changed = 0
    for at, image in enumerate(views):
        answer = method.answer(Query(image, "not in the database"))
        scores = steps.description_scores(image, bank, 0.75)
        chosen, selected = method.choose(Query(image)), golden["selected"][at].long()
        for tie in set(chosen.tolist()) ^ set(selected.tolist()):
            assert scores[tie] == pytest.approx(float(scores[chosen].min()), abs=1e-6)
        assert (answer.initial - golden["initial"][at]).abs().max() < 1e-4
        assert (answer.probabilities - golden["fused"][at]).abs().max() < 1e-4
        assert bool(answer.support[0].rows) == golden["adapted"][at]
        changed += answer.probabilities.argmax() != answer.initial.argmax()
    assert changed == 11


@given(seeds, st.integers(1, 30), st.floats(0, 1))
def test_description_scores_are_linear_quantiles(seed, count, percentile):
    views, texts = unit_vectors(count, 8, seed=seed), unit_vectors(11, 8, seed=seed + 1)
    expected = np.quantile((texts @ views.T).numpy(), percentile, axis=1)
    assert steps.description_scores(views, texts, percentile).numpy() == pytest.approx(expected, abs=1e-5)


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.sampled_from([1e-2, 1e-4, 1e-9]))
def test_transport_takes_the_steps_of_pot(seed, views, neighbours, tolerance):
    import ot

    random = torch.Generator().manual_seed(seed)
    costs = torch.rand(3, views, neighbours, generator=random).double()
    sources, targets = (
        torch.randn(3, size, generator=random).double().softmax(1) for size in (views, neighbours)
    )
    expected = [
        float((ot.sinkhorn(u, v, cost, 0.1, numItermax=100, stopThr=tolerance, warn=False) * cost).sum())
        for cost, u, v in zip(costs, sources, targets, strict=True)
    ]
    assert steps.transport_costs(costs, sources, targets, 0.1, 100, tolerance).tolist() == pytest.approx(
        expected
    )


def test_transport_survives_weights_that_round_to_zero():
    costs, certain = torch.tensor([[[0.1, 0.3], [0.2, 0.4]]]), torch.tensor([[1.0, 0.0]])
    assert float(steps.transport_costs(costs, certain, certain, 0.1, 100, 1e-2)) == pytest.approx(0.1)


@given(seeds)
def test_fusion_is_a_distribution_that_leans_to_the_surer(seed):
    vague = unit_vectors(6, seed=seed).softmax(0)
    sure = torch.eye(6)[seed % 6]
    fused = steps.fuse(vague, sure)
    assert fused.sum() == pytest.approx(1, abs=1e-5)
    assert (fused - sure).norm() < (fused - vague).norm()


def test_small_groups_are_dropped():
    labels = torch.tensor([0, 0, 0, 1, 1, 2])
    groups = steps.surviving_groups(torch.tensor([5, 0, 3, 2]), labels, torch.tensor([2, 2, 1]))
    assert {label: group.tolist() for label, group in groups.items()} == {0: [0, 2], 2: [5]}


def test_the_first_answer_stands_when_no_group_survives():
    classes = {name: ["fits", *["does not"] * 6] for name in "abcdef"}
    image, other = torch.eye(2)
    task = task_of(classes, lambda text: image if "fits" in text else other, torch.eye(2), top_descriptions=6)
    answer = RaTta(task).answer(Query(image[None], "new"))
    assert answer.probabilities.equal(answer.initial)
    assert "first answer stands" in answer.notes[0]
