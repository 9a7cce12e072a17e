"""A model that has changed is never taken for the one that it was."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from ratta import UsageError
from ratta._encoders import identity
from ratta._encoders.loading import load_encoder, load_recorded
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.pictures import Picture

TORCH = Runtime(backend="torch")


@pytest.fixture
def folder(siglip, tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "cache"))
    return shutil.copytree(siglip, tmp_path / "model")


def change(file, edit):
    content = json.loads(file.read_bytes())
    edit(content)
    file.write_text(json.dumps(content))


def test_a_checkpoint_tuned_in_one_bias_is_another_model(folder, monkeypatch):
    # As for a large file, most bytes lie between the sampled blocks and the whole hash is remembered.
    monkeypatch.setattr(identity, "_BLOCKS", 1)
    monkeypatch.setattr(identity, "_LARGEST_FILE_ALWAYS_READ", 0)
    file = folder / "model.safetensors"
    recorded = load_encoder(folder, TORCH).identity
    sampled = identity.sampled_digest([file])
    weights = safetensors.numpy.load(file.read_bytes())
    weights["vision_model.post_layernorm.bias"] = weights["vision_model.post_layernorm.bias"] + 1
    safetensors.numpy.save_file(weights, file, {"format": "pt"})
    assert identity.sampled_digest([file]) == sampled
    with pytest.raises(UsageError, match="whose files have changed"):
        load_recorded(recorded, TORCH, "the index")


def test_a_record_with_the_sampled_fingerprint_alone_still_opens(folder, clip):
    whole = load_encoder(folder, TORCH).identity
    older = replace(whole, fingerprint=identity.sampled_digest([folder / "model.safetensors"]))
    assert load_recorded(older, TORCH, "the index").identity == whole
    with pytest.raises(UsageError, match="was built with"):
        load_recorded(older, TORCH, "the index", clip)


@pytest.mark.parametrize("backend", ["torch", "onnx-fp32"])
def test_the_cache_and_the_graph_notice_a_changed_config(folder, photos, backend):
    def embedded():
        return load_encoder(folder, Runtime("cpu", backend)).embed_cached([Picture(photos[0])])

    before = embedded()
    change(folder / "config.json", lambda config: config["vision_config"].update(hidden_act="relu"))
    assert not np.allclose(embedded(), before, atol=1e-3)


def test_the_cache_notices_a_changed_tokenizer(folder):
    def swap(tokenizer):
        words = tokenizer["model"]["vocab"]
        words["red"], words["blue"] = words["blue"], words["red"]

    before, _ = load_encoder(folder, TORCH).embed_texts(["red", "blue"])
    change(folder / "tokenizer.json", swap)
    assert load_encoder(folder, TORCH).embed_texts(["blue", "red"])[0] == pytest.approx(before, abs=1e-5)


def test_an_index_refuses_another_activation_but_not_a_config_saved_again(folder):
    recorded = load_encoder(folder, TORCH).identity
    change(folder / "config.json", lambda config: config.update(transformers_version="9.0"))
    assert load_recorded(recorded, TORCH, "the index").identity == recorded
    change(folder / "config.json", lambda config: config["vision_config"].update(hidden_act="relu"))
    with pytest.raises(UsageError, match="whose files have changed"):
        load_recorded(recorded, TORCH, "the index")
