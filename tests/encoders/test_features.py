"""The features of middle layers."""

import numpy as np
import pytest
import tiny
import torch
import transformers

from ratta._encoders.encoder import feature_layers, pixels_of
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.pictures import Picture


def test_the_layers_follow_the_depth():
    assert [feature_layers(depth) for depth in (1, 12, 27)] == [(1,), (4, 7, 10), (9, 16, 22)]


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_features_are_the_statistics_of_the_patch_tokens(family, tmp_path, monkeypatch):
    monkeypatch.setitem(tiny.TOWER, "num_hidden_layers", 4)
    encoder = load_encoder(tiny.save_model(tmp_path, family), Runtime(backend="torch"))
    image = tiny.picture(size=(32, 32))
    tower = transformers.AutoModel.from_pretrained(tmp_path).vision_model.requires_grad_(False)
    outputs = []
    for layer in tower.encoder.layers[:3]:
        layer.register_forward_hook(lambda _, __, tokens: outputs.append(tokens[0, -16:].numpy()))
    tower(torch.from_numpy(pixels_of([image], encoder.identity.preprocessing)))
    centred = np.stack(outputs) - np.stack(outputs).mean(-1, keepdims=True)
    expected = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5)

    embeddings, features = encoder.embed_with_features([Picture(image)])
    assert encoder.patch_tokens([image])[0] == pytest.approx(expected, abs=1e-4)
    assert features[0, :, 0] == pytest.approx(expected.mean(1), abs=1e-4)
    assert features[0, :, 1] == pytest.approx(expected.std(1, ddof=1), abs=1e-4)
    assert embeddings == pytest.approx(encoder.embed_images([image])[:, 0], abs=1e-6)


def test_features_are_cached_beside_the_embedding(siglip, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path))
    encoder = load_encoder(siglip, Runtime(backend="torch"))
    pictures = [Picture(path) for path in photos]
    expected = encoder.embed_with_features(pictures, keep=False)
    encoder.embed_cached(pictures[:1])
    encoder.embed_with_features(pictures[2:3])
    partly_cached = encoder.embed_with_features(pictures)
    monkeypatch.setattr(encoder, "feature_batch", lambda _: pytest.fail("an image was encoded again"))
    for found in (partly_cached, encoder.embed_with_features(pictures)):
        assert found.embeddings == pytest.approx(expected.embeddings, abs=1e-5)
        assert found.features == pytest.approx(expected.features, abs=1e-5)
