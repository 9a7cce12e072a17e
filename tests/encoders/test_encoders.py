import shutil

import numpy as np
import pytest
import tiny
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from ratta import Classifier, RattaError, UsageError
from ratta._encoders.devices.choosing import choose_device
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.kinds import Views, random_box
from ratta._inputs.images.decoder import decode


@pytest.fixture(scope="module")
def encoder(model):
    return load_encoder(model, Runtime(backend="torch"))


@pytest.mark.parametrize("family", ["clip", "siglip", "naflex"])
def test_images_agree_with_transformers(tmp_path, family):
    folder = tiny.save_model(tmp_path, family)
    image = tiny.picture(size=(64, 64) if family == "naflex" else (90, 50))
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(image, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder).get_image_features(**inputs).pooler_output
    assert (
        load_encoder(folder, Runtime(backend="torch")).embed_images([image])[0, 0]
        @ normalize(expected.detach())[0].numpy()
        > 0.9999
    )


def test_a_text_does_not_depend_on_its_batch_or_case(encoder):
    alone = encoder.text_tower(encoder.tokenize(["a red thing"])[0])
    together = encoder.text_tower(encoder.tokenize(["A RED thing", "a photo of the blue thing " * 5])[0])
    assert torch.allclose(alone[0], together[0], atol=1e-5)


def test_texts_are_cached_on_disk_with_the_count_of_cut_ones(model, monkeypatch):
    texts = ["a green thing", "a thing " * 80]
    vectors, cut = load_encoder(model, Runtime()).embed_texts(texts)
    again = load_encoder(model, Runtime())
    monkeypatch.setattr(again, "text_batch", None)
    assert cut == 1
    assert np.array_equal(again.embed_texts(texts)[0], vectors)
    assert again.embed_texts(texts)[1] == 1


def test_a_damaged_cache_warns_once_and_starts_again(siglip, photos, tmp_path, monkeypatch, caplog):
    def answer():
        return Classifier("red,blue", model=siglip, backend="torch", method="zero-shot").predict(photos[0])

    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path))
    expected = answer()
    next(tmp_path.glob("*.sqlite")).write_bytes(b"rubbish" * 100)
    assert answer() == expected
    assert answer() == expected
    assert caplog.text.count("is being rebuilt") == 1


@pytest.mark.parametrize("kind", ["crops", "augmix", "pooled"])
def test_views_start_plain_and_ignore_the_batch(siglip, kind):
    encoder = load_encoder(siglip, Runtime(backend="onnx-fp32"))
    images = [tiny.picture("red"), tiny.picture("blue", 1)]
    both = encoder.embed_images(images, Views(kind, 5))
    assert np.allclose(both[:, 0], encoder.embed_images(images)[:, 0], atol=1e-5)
    assert np.allclose(both[1, :4], encoder.embed_images(images[1:], Views(kind, 3))[0], atol=1e-5)
    assert not np.allclose(
        both[:, 1:], encoder.embed_images(images, Views(kind, 5, seed=1))[:, 1:], atol=1e-4
    )


@given(st.integers(1, 10_000), st.integers(1, 10_000), st.integers(0, 99))
def test_crops_lie_inside_the_image(width, height, seed):
    left, top, right, bottom = random_box(width, height, np.random.default_rng(seed))
    assert 0 <= left < right <= width
    assert 0 <= top < bottom <= height


def test_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto").type == "mps"
    with pytest.raises(UsageError, match="not available"):
        choose_device("cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("ratta._encoders.devices.choosing._cuda_fault", lambda name: None)
    assert choose_device("auto").type == "cuda"
    with pytest.raises(UsageError, match="unknown device"):
        choose_device("gpu")


def test_damaged_weights_are_refused(siglip, tmp_path):
    folder = shutil.copytree(siglip, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"\0" * 100)
    with pytest.raises(RattaError, match="cannot be loaded"):
        Classifier("a,b", model=folder)


@pytest.mark.shared
def test_the_real_encoder_agrees_with_the_reference(shared):
    encoder = load_encoder(DEFAULT_MODEL, Runtime())
    for task in ("flowers", "birds", "landuse"):
        images, texts = (np.load(shared / f"data/embeddings/{task}{kind}.npz") for kind in ("", "_text"))
        some = [0, len(images["path"]) // 2, -1]
        ours = encoder.embed_images([decode(shared / "data" / path) for path in images["path"][some]])[:, 0]
        assert (ours * images["embedding"][some]).sum(1).min() > 0.99
        some = [0, len(texts["text"]) // 2, -1]
        ours, _ = encoder.embed_texts(texts["text"][some].tolist())
        assert (ours * texts["embedding"][some]).sum(1).min() > 0.99
