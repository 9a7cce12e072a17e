"""`--speed`: the maths on made-up vectors, and the command on a tiny first stage."""

import json

import numpy as np
import pytest
import tiny
import torch
import transformers

from ratta import Classifier, UsageError
from ratta._core import cascade
from ratta._core.arrays import unit
from ratta._encoders.encoder import Encoder
from ratta._encoders.models.first_stage import FOLDER_VARIABLE, FirstStage

NAMES = list(tiny.COLOURS)
IMAGES = 210


def archive(seed, blur):
    """Vectors of six classes, features that show them through `blur`, and a classifier."""
    random = np.random.default_rng(seed)
    centres = unit(random.normal(size=(6, 24)))
    vectors = unit(centres[random.integers(6, size=800)] + 0.15 * random.normal(size=(800, 24)))
    features = vectors @ random.normal(size=(24, 40)) + blur * random.normal(size=(800, 40))

    def answer(some):
        odds = np.exp(10 * some @ centres.T)
        return odds / odds.sum(1, keepdims=True)

    return vectors.astype(np.float32), cascade.joined_features(features[:, None], np.ones(1)), answer


@pytest.mark.parametrize("seed", range(3))
def test_the_worse_the_first_stage_the_more_the_model_sees(seed):
    shares = []
    for blur in (0.3, 1.5, 100):
        vectors, features, answer = archive(seed, blur)
        found, estimated = cascade.settle(features, vectors.__getitem__, answer)
        assert np.array_equal(found[~estimated], vectors[~estimated])
        assert (answer(found).argmax(1) == answer(vectors).argmax(1)).mean() > 0.96
        shares.append(1 - estimated.mean())
    assert shares[0] < 0.2 < shares[1] < 0.8 < 0.99 < shares[2]


def test_the_model_sees_no_image_twice_and_no_more_than_its_share():
    vectors, features, answer = archive(0, blur=100)
    asked = []
    cascade.settle(features, lambda rows: (asked.extend(rows), vectors[rows])[1], answer, most_share=0.18)
    assert len(set(asked)) == len(asked) == 144


@pytest.mark.parametrize("step", [1, 7])
def test_an_image_that_vanishes_spoils_no_other(step):
    vectors, features, answer = archive(0, blur=0.3)
    vectors[::step] = np.nan
    found, estimated = cascade.settle(features, vectors.__getitem__, answer)
    assert np.isfinite(found).all(1).tolist() == (estimated | np.isfinite(vectors[:, 0])).tolist()


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=28
    )
    transformers.Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("dinov2"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(folder))
        yield folder


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return tiny.write_pictures(tmp_path_factory.mktemp("many"), IMAGES, start=1000)


def test_the_command_keeps_order_errors_and_labels_and_resumes(
    ratta, small_model, many, index, pile, tmp_path, monkeypatch
):
    (tmp_path / "broken.png").write_bytes(b"no image")
    (tmp_path / "labels.csv").write_text(f"image,label\n{many[0]},green\n{many[1]},red\n{many[2]},blue\n")
    inputs = [*many[:100], tmp_path / "broken.png", pile[0], *many[100:]]
    call = ["classify", *inputs, "--classes", ",".join(NAMES), "--index", index.path, "--format", "jsonl"]
    call += ["--examples", tmp_path / "labels.csv"]
    fast = ratta(*call, "--speed", "fast")
    rows = [json.loads(line) for line in fast.out.splitlines()]
    assert fast.code == 1
    assert [row["image"] for row in rows] == list(map(str, inputs))
    assert ("error" in rows[100], "estimated" in rows[101], rows[0]["label"]) == (True, False, "green")
    estimated = sum("estimated" in row for row in rows)
    assert estimated > IMAGES / 4
    assert f"{estimated} of 212 images: " in fast.err
    with monkeypatch.context() as patch:
        patch.setattr(FirstStage, "embed", None)
        patch.setattr(Encoder, "embed_images", None)
        assert ratta(*call, "--speed", "fast").out == fast.out
    exact = [json.loads(line) for line in ratta(*call).out.splitlines()]
    assert not any("estimated" in row for row in exact)  # Nothing estimated was cached as the model's.
    assert all(row == same for row, same in zip(rows, exact, strict=True) if "estimated" not in row)
    assert (
        np.mean([row.get("label") == same.get("label") for row, same in zip(rows, exact, strict=True)]) > 0.9
    )


@pytest.mark.parametrize("method", ["ratta-plus", "text"])
def test_in_python_on_torch(small_model, many, siglip, method):
    classifier = Classifier(NAMES, model=siglip, backend="torch", method=method)
    *files, pixels = classifier.predict_many([*many, tiny.picture()], speed="fastest")
    assert sum(not each.estimated for each in files) <= 0.18 * IMAGES
    assert not pixels.estimated
    assert not any(each.estimated for each in classifier.predict_many(many[:20], speed="fast"))


def test_wrong_calls(ratta, many, index, monkeypatch, tmp_path):
    with pytest.raises(UsageError, match="unknown speed"):
        next(Classifier(NAMES, index).predict_many(many, speed="quick"))
    call = ["classify", *many, "--classes", "red,blue", "--index", index.path, "--speed", "fast"]
    assert "and not with ratta" in ratta(*call, "--method", "ratta").err
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    refused = ratta(*call)
    assert (refused.code, FOLDER_VARIABLE in refused.err) == (2, True)
