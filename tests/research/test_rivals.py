"""The identities that each rival method must satisfy, on tiny CLIP and SigLIP models."""

from functools import partial

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from vectors import task_on, unit_vectors, view_of

from ratta import Classifier, Settings
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._research import linear
from ratta._research.catalogue import maker
from ratta._research.rivals import prompt_sets, prompt_tuning, support_sets, transductive, view_sets
from ratta._research.rivals.prompt_tuning import CalibratedTpt, Rlcf, Tpt
from ratta._research.tensors import confident_views, unit
from ratta._setup import methods
from ratta.methods import Query

ZeroShot = maker("zero-shot")
TEMPLATE = "a photo of a {}."
NAMES = list(tiny.COLOURS)
PILE = unit_vectors(30, 32, seed=7)
QUERIES = [Query(unit_vectors(20, 32, seed=seed), f"new {seed}") for seed in range(12)]
PLAIN = [Query(query.views[:1], query.id) for query in QUERIES]


@pytest.fixture(scope="module")
def task(model):
    encoder = load_encoder(model, Runtime(backend="torch"))

    def make(classes=None, pile=PILE, template=TEMPLATE, **settings):
        return task_on(encoder, classes or tiny.descriptions(), pile, template, **settings)

    return make


def answers(method, queries=QUERIES[:3]):
    return torch.stack([answer.probabilities for answer in method.answer_all(queries)])


@pytest.mark.parametrize("name", methods.NAMES)
@pytest.mark.parametrize("classes", [NAMES[:1], tiny.descriptions()], ids=["one", "three"])
@pytest.mark.parametrize("indexed", [True, False])
def test_every_method_classifies(name, classes, indexed, index, siglip, photos):
    classifier = Classifier(
        classes,
        index if indexed else None,
        method=name,
        model=None if indexed else siglip,
        settings=Settings(views=5),
    )
    for prediction in classifier.predict_many(photos[:2]):
        total = sum(rank.score for rank in prediction.top)
        assert 0 < total <= 1 if name == "ratta-plus" else total == pytest.approx(1, abs=1e-4)


def test_permuting_classes_permutes_the_answer(task):
    forward, backward = (answers(ZeroShot(task(names))) for names in (NAMES, NAMES[::-1]))
    assert_close(forward, backward.flip(1))


@given(st.integers(0, 999), st.floats(-20, 20))
def test_a_constant_added_to_the_logits_changes_nothing(seed, constant):
    logits = 10 * unit_vectors(20, 5, seed=seed).double()
    assert view_sets.count_votes(logits).equal(view_sets.count_votes(logits + constant))
    assert_close(prompt_tuning.marginal_entropy(logits), prompt_tuning.marginal_entropy(logits + constant))


def test_an_ensemble_of_one_template_is_zero_shot(task):
    assert_close(
        answers(prompt_sets.Ensemble(task(ensemble_templates=(TEMPLATE,)))),
        answers(ZeroShot(task())),
    )
    several = task()
    assert_close(prompt_sets.Ensemble(several).class_vectors.norm(dim=1), torch.ones(3))
    assert "ratta's own 12 templates" in next(iter(several.texts.notes))


def test_cupl_on_templates_is_the_ensemble(task):
    templates = ("a {}", "the {} thing")
    classes = {name: [template.format(name) for template in templates] for name in NAMES}
    assert_close(
        answers(prompt_sets.Cupl(task(classes))),
        answers(prompt_sets.Ensemble(task(ensemble_templates=templates))),
    )


def test_visdesc_is_a_mean_of_cosines(task):
    attributes = {"red": ["a thing"], "green": ["often green"], "blue": ["spots"]}
    texts = {
        "red": ["red, which is a thing"],
        "green": ["green, which often green"],
        "blue": ["blue, which has spots"],
    }
    assert_close(answers(prompt_sets.VisDesc(task(attributes))), answers(prompt_sets.Cupl(task(texts))))
    sentences = task({name: ["It is a thing.", "Of the photo."] for name in NAMES})
    assert (prompt_sets.VisDesc(sentences).class_vectors.norm(dim=1) < 1 - 1e-5).all()
    assert "Sentences stand in" in next(iter(sentences.texts.notes))


def test_waffle_texts_differ_only_in_the_name():
    first, second = prompt_sets.waffle_texts(["a", "photo finish"], seed=1)
    assert len(set(first)) == 30
    assert [text.removeprefix("A photo of a a") for text in first] == [
        t.removeprefix("A photo of a photo finish") for t in second
    ]
    assert first != prompt_sets.waffle_texts(["a", "photo finish"], seed=2)[0]


@pytest.mark.parametrize("method", [Tpt, CalibratedTpt, Rlcf])
def test_tuning_starts_from_zero_shot_and_forgets_each_image(task, method):
    zero_shot = answers(ZeroShot(task()))
    assert_close(answers(method(task(), rate=0)), zero_shot)
    tuned = method(task())
    assert not torch.allclose(answers(tuned), zero_shot, atol=1e-4)
    assert_close(answers(tuned), answers(tuned, QUERIES[:3][::-1]).flip(0))


def test_the_tuned_tokens_are_the_words_before_the_name(task):
    made = task()
    start = int(made.texts.encoder.logit_bias is None)
    assert Tpt(made).prompt.span == slice(start, start + 4)
    assert len(Tpt(task(["red"], template="{} thing")).prompt.start) == 4


@pytest.mark.parametrize("classes_at_once", [2, 32])
def test_the_first_step_of_tpt(task, classes_at_once, monkeypatch):
    tpt, views = Tpt(task()), QUERIES[0].views
    start = tpt.prompt.start.clone().requires_grad_()
    kept = views[confident_views(tpt.scale * views @ tpt.untuned.T, 0.1)]
    (gradient,) = torch.autograd.grad(tpt.loss(kept, tpt.prompt.class_vectors(start)), start)
    monkeypatch.setattr(prompt_tuning, "_CLASSES_AT_ONCE", classes_at_once)
    expected = -5e-3 * (gradient / (gradient.abs() + 1e-8) + 0.01 * start)
    assert_close(tpt.tune(views) - start, expected, atol=1e-4, rtol=0)


def test_c_tpt_spreads_the_classes(task):
    assert_close(answers(CalibratedTpt(task(), weight=0)), answers(Tpt(task())))
    method = CalibratedTpt(task(), rate=1e-4, weight=1e6)
    tuned = method.prompt.class_vectors(method.tune(QUERIES[0].views))
    assert prompt_tuning.dispersion(tuned) > prompt_tuning.dispersion(method.untuned)


def test_rlcf_advantages_are_centred():
    logits = unit_vectors(4, 6).requires_grad_()
    (flat,) = torch.autograd.grad(prompt_tuning.policy_loss(logits, torch.full((4, 6), 0.5)), logits)
    assert not flat.any()
    # Only advantages that sum to zero leave the classes outside the top three without a gradient.
    (gradient,) = torch.autograd.grad(prompt_tuning.policy_loss(logits, unit_vectors(4, 6, seed=1)), logits)
    assert ((gradient.abs() > 1e-6).sum(1) == 3).all()


def test_sus_x(task):
    made = task()
    plain = answers(linear.LinearMethod(made, linear.pooled_vectors(made)))
    assert_close(answers(support_sets.SusX(task(), alpha=0, gamma=0)), plain)
    method = support_sets.SusX(task(pile=view_of(unit_vectors(900, 32))))
    assert not torch.allclose(answers(method), plain)
    divergences = method.divergences(method.images[1, 2])
    assert divergences[1, 2].abs() < 1e-7
    assert divergences.min() > -1e-7 < divergences.mean()


def test_neural_priming(task):
    captions = [f"A {NAMES[row % 3].upper()} thing, not bored" for row in range(30)]
    pile = view_of(PILE, captions=captions)
    doubled = view_of(PILE.repeat(2, 1), captions=captions * 2)
    priming = partial(support_sets.NeuralPriming, task(pile=pile))
    assert_close(answers(priming(alpha=1)), answers(prompt_sets.Ensemble(task())))
    centroids = unit(torch.stack([PILE[label::3].sum(0) for label in range(3)]))
    assert_close(answers(priming(alpha=0)), answers(linear.LinearMethod(task(), centroids)))
    assert_close(answers(priming()), answers(support_sets.NeuralPriming(task(pile=doubled))))
    without = support_sets.NeuralPriming(task(pile=view_of(PILE[1:], captions=captions[1:])))
    assert_close(answers(priming(), [Query(PILE[:1], "0")]), answers(without, [Query(PILE[:1], "new")]))


def test_neural_priming_says_what_it_lacks(task):
    for captions, said in ((None, "search stands in"), (["red"] * 30, "No caption names 2 classes")):
        made = task(pile=view_of(PILE, captions=captions))
        support_sets.NeuralPriming(made)
        assert said in " ".join(made.texts.notes)


def test_names_match_as_whole_words():
    matcher = NameMatcher(
        [["cat", "kitten"], ["sea lion"], ["lion"], ["C++"], ["猫"], ["red-winged blackbird"]]
    )
    expected = {
        "CAT!": {0}, "a catalogue of bobcats": set(), "Sea-lion_01 and a Kitten": {0, 1, 2}, "in c++.": {3},
        "黒猫です": {4}, "red  winged blackbird": {5}, "Red-winged Blackbird": {5}, None: set(),
    }  # fmt: skip
    assert {caption: matcher(caption) for caption in expected} == expected


def test_zero(task):
    same = [Query(query.views[:1].repeat(64, 1)) for query in QUERIES]
    assert answers(view_sets.Zero(task()), same).argmax(1).equal(answers(ZeroShot(task()), same).argmax(1))
    assert view_sets.count_votes(unit_vectors(64, 5)).sum() == 19
    logits = torch.tensor([[9.0, 0, 0], [0, 8, 0], [0, 0, 7], [0, 6, 0], [5, 0, 0], [4, 0, 0], [3, 0, 0]])
    assert view_sets.break_tie(view_sets.count_votes(logits), logits) == 1


def test_mta_discounts_an_outlier():
    views = unit(PILE[0] + 0.2 * unit_vectors(16, 32))
    views[5] = -PILE[0]
    mode, inliers = view_sets.seek_mode(views, (30 * views @ PILE.T).softmax(1))
    assert (float(inliers.sum()), float(mode.norm()), int(inliers.argmin())) == pytest.approx(
        (1, 1, 5), abs=1e-5
    )
    assert_close(view_sets.seek_mode(PILE[:1].repeat(8, 1), torch.ones(8, 1))[0], PILE[0])


def test_tda(task):
    ensemble = answers(prompt_sets.Ensemble(task()), PLAIN)
    assert_close(answers(transductive.Tda(task(), positive=0, negative=0), PLAIN), ensemble)
    assert not torch.allclose(answers(transductive.Tda(task()), PLAIN), ensemble)
    memory = transductive.Memory.empty(2, 3, 32)
    for doubt in (5, 1, 4, 2, 9, 3):
        memory.offer(0, doubt, PILE[doubt], torch.ones(2))
    assert sorted(memory.entropies[0].tolist()) == [1, 2, 3]


def test_transclip_does_not_depend_on_order(task):
    method = transductive.TransClip(task())
    assert_close(answers(method, PLAIN), answers(method, PLAIN[::-1]).flip(0), atol=1e-3, rtol=0)
    assert "fewer than 8" in method.answer(PLAIN[0]).notes[0]
