import json
import shutil

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from vectors import examples_of, model_of, task_of, unit_vectors
from web import running

from ratta import Classifier, UsageError
from ratta._classifier.coverage import coverage
from ratta._core import scoring
from ratta._research.tensors import unit

CLASSES, DIM = 8, 96
CENTRES = unit_vectors(CLASSES, DIM, seed=1)
# As in a real model, a text points only roughly at its class.
TEXTS = unit(CENTRES + 2.5 * unit_vectors(CLASSES, DIM, seed=2))
LABELS = torch.arange(240) % CLASSES


def images(seed, labels=LABELS):
    return unit(CENTRES[labels] + 1.3 * unit_vectors(len(labels), DIM, seed=seed))


def task(pile, texts=TEXTS, examples=None):
    def embed(text):
        return texts[int(text[-1])] if text[-1].isdigit() else unit(CENTRES.sum(0))

    classes = {str(at): [f"class {at}"] for at in range(CLASSES)}
    return task_of(classes, embed, pile, scale=25.0, examples=examples)


def scores(method, queries):
    answers = (method.posterior(image, "new") for image in queries.numpy())
    return torch.from_numpy(np.stack([answer.probabilities for answer in answers]))


def accuracy(method):
    return float((scores(method, images(4)).argmax(1) == LABELS).float().mean())


def test_a_good_pile_helps_and_a_useless_one_does_no_harm():
    text = accuracy(model_of(task(images(3)), "text"))
    assert accuracy(model_of(task(images(3)))) > text + 0.1
    assert accuracy(model_of(task(unit_vectors(240, DIM, seed=9)))) > text - 0.02


def test_a_pile_with_gaps_is_used_cautiously_and_the_gaps_are_named():
    half = task(images(3, LABELS[LABELS % 2 == 0]))
    assert model_of(half).prior.pool.boldness == 0 < model_of(task(images(3))).prior.pool.boldness
    assert {each.label for each in coverage(half.setup, half.texts)[:4]} == set("1357")


def test_an_image_is_no_evidence_for_itself():
    method = model_of(task(images(3)))
    itself, twin = (method.posterior(images(3)[0].numpy(), key) for key in ("0", "new"))
    assert twin.grounds[0].images[0].id == "0"
    cited = {sample.id for grounds in itself.grounds for sample in grounds.images}
    assert cited and "0" not in cited
    assert itself.probabilities[0] < twin.probabilities[0]


def test_examples_correct_a_misleading_name():
    texts = torch.cat([unit(TEXTS[:1] + TEXTS[1:2]).repeat(2, 1), TEXTS[2:]])
    labels = torch.tensor([0, 1, 0, 1])
    plain = task(images(3), texts)
    taught = task(images(3), texts, examples_of(images(5, labels), labels))
    assert accuracy(model_of(taught)) > accuracy(model_of(plain)) + 0.08


@pytest.mark.parametrize("pile", [images(3)[:0], images(3)[:3], images(3)[:9], CENTRES[:1].repeat(20, 1)])
def test_tiny_and_degenerate_piles(pile):
    found = scores(model_of(task(pile)), images(4)[:16])
    assert ((found >= 0) & (found.sum(1, keepdim=True) <= 1.0001)).all()


@given(st.integers(0, 999))
def test_tempering_keeps_the_order_and_the_total(seed):
    logits, text = 5 * unit_vectors(2, 7, seed=seed).numpy()
    tempered = scoring.tempered(logits, text)
    assert tempered.argsort().tolist() == logits.argsort().tolist()
    assert float(tempered.sum()) == pytest.approx(1, abs=1e-5)
    assert scoring.tempered(text, text) == pytest.approx(softmax(text), abs=1e-5)


@given(st.floats(-8, 8))
def test_trust_runs_from_nothing_to_all_the_evidence(nats):
    assert scoring.trusted(np.array(nats), np.array([-99.0, 99])) == pytest.approx([0, nats], abs=1e-5)


def test_an_image_of_no_class_scores_low():
    method = model_of(task(images(3)))
    outsider = unit(CENTRES.sum(0) - TEXTS.T @ torch.linalg.lstsq(TEXTS.T, CENTRES.sum(0)).solution)
    assert scores(method, outsider[None]).sum() < 0.05 < scores(method, images(4)).max(1).values.median()


def test_min_score_gives_a_null_label_and_a_folder(ratta, photos, class_file, index, tmp_path, page):
    common = ["classify", photos[0], "--classes", class_file, "--index", index.path, "--format", "jsonl"]
    result = ratta(
        *common, "--min-score", 1, "--sort-into", tmp_path / "out", "--report", tmp_path / "r.html"
    )
    line = json.loads(result.out)
    assert (result.code, line["label"], line["score"]) == (0, None, line["top"][0]["score"])
    assert 0 <= line["evidence"][0]["trust"] <= 1
    assert (tmp_path / "out/none of these" / photos[0].name).is_file()
    page.goto((tmp_path / "r.html").as_uri())
    assert page.inner_text("h2") == "Not sure enough"


@pytest.mark.parametrize("indexed", [True, False])
def test_examples_are_evidence(tmp_path, class_file, index, siglip, indexed):
    files = tiny.write_pictures(tmp_path / "Red", 2, start=300, colours=["red"])
    classifier = Classifier(class_file, index if indexed else None, model=siglip, examples=tmp_path)
    red = next(each for each in classifier.predict(files[0]).evidence if each.label == "red")
    assert red.images[0].source == str(files[0])
    with running(classifier) as server:
        assert server.get(f"/thumbnails/{red.images[0].id}").content.startswith(b"\xff\xd8")
    with pytest.raises(UsageError, match="only the method ratta-plus"):
        Classifier(class_file, index, examples=tmp_path, method="text")
    shutil.move(tmp_path / "Red", tmp_path / "Rouge")
    with pytest.raises(UsageError, match="Rouge"):
        Classifier(class_file, index, examples=tmp_path)


def test_the_coverage_command(ratta, class_file, index):
    found = json.loads(ratta("index", "coverage", index.path, "--classes", class_file, "--json").out)
    assert sorted(each["label"] for each in found) == sorted(tiny.COLOURS)
    assert found[0]["support"] <= found[1]["support"] <= found[2]["support"]
