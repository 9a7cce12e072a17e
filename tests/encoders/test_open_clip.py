import json
from pathlib import Path

import pytest
import tiny
import torch

from ratta import Classifier, Index, UsageError
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime

pytestmark = pytest.mark.open_clip


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    import open_clip
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("open_clip")
    vision = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 8}
    config = {"embed_dim": 16, "vision_cfg": vision, "text_cfg": {"width": 32, "heads": 2, "layers": 1}}
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return f"open_clip:local-dir:{folder}"


def test_embeddings_agree_with_open_clip(name):
    import open_clip

    model, transform = open_clip.create_model_from_pretrained(name.removeprefix("open_clip:"))
    encoder, image = load_encoder(name, Runtime()), tiny.picture(size=(90, 50))
    with torch.no_grad():
        expected = model.encode_image(transform(image)[None], True)[0].numpy()
        assert encoder.embed_images([image])[0, 0] @ expected > 0.9999
        texts, cut = encoder.embed_texts(["a red thing", "thing " * 100])
        assert texts[0] @ model.encode_text(open_clip.tokenize("a red thing"), True)[0].numpy() > 0.9999
    assert cut == 1


def test_index_and_classify(name, pile, tmp_path):
    Index.open(tmp_path, create=True, model=name).add(pile)
    prediction = Classifier(tiny.descriptions(), tmp_path, method="ratta").predict(tiny.picture(seed=99))
    assert len(prediction.evidence[0].images) == 20


def test_a_tag_that_was_trained_with_quick_gelu_gets_it(name, tmp_path, monkeypatch):
    import open_clip

    folder = Path(name.removeprefix("open_clip:local-dir:"))
    config = json.loads((folder / "open_clip_config.json").read_text())["model_cfg"]
    (tmp_path / "Tiny.json").write_text(json.dumps(config))
    open_clip.add_model_config(tmp_path)
    weights = folder / "open_clip_model.safetensors"
    tag = open_clip.get_pretrained_cfg("ViT-B-32", "openai")
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", {"openai": tag})
    monkeypatch.setattr(open_clip.factory, "download_pretrained", lambda *_, **__: str(weights))
    pixels = torch.rand(1, 3, 32, 32)
    fingerprints = set()
    for suffix, is_quick in (("", True), (":gelu", False)):
        model = open_clip.CLIP(**config, quick_gelu=is_quick).eval().requires_grad_(False)
        open_clip.load_checkpoint(model, str(weights))
        encoder = load_encoder(f"open_clip:Tiny/openai{suffix}", Runtime())
        assert torch.allclose(encoder.vision_tower(pixels), model.encode_image(pixels), atol=1e-6)
        fingerprints.add(encoder.identity.fingerprint)
    assert len(fingerprints) == 2


def test_unknown_model():
    with pytest.raises(UsageError, match="unknown model"):
        Classifier("a,b", model="open_clip:ViT-B-32/nothing")
