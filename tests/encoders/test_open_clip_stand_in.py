"""What ratta asks of open_clip, with a stand-in for it: the real one needs an environment of its own."""

import sys
from types import SimpleNamespace

import pytest
import tiny
import torch
from torch import nn

from ratta import Index, RattaError, UsageError
from ratta._encoders.loading import load_encoder
from ratta._encoders.models import open_clip_models
from ratta._encoders.runtime import Runtime

OPENAI = "open_clip:ViT/openai"
SPELLED_OUT = "open_clip:ViT-quickgelu/openai"
KEPT_PLAIN = "open_clip:ViT/openai:gelu"
WEIGHTS_ALONE = "4f4b9b7d8b86633e2824e2f439819357"


class QuickGELU(nn.Module):
    def forward(self, values):
        return values * torch.sigmoid(1.702 * values)


class Model(nn.Module):
    logit_bias = None

    def __init__(self, is_quick):
        super().__init__()
        self.logit_scale = nn.Parameter(torch.tensor(4.0))
        self.activation = QuickGELU() if is_quick else nn.GELU()
        steps = {"size": 8, "resize_mode": "shortest", "interpolation": "bicubic"}
        self.visual = SimpleNamespace(preprocess_cfg=steps | {"mean": [0.5] * 3, "std": [0.5] * 3})

    def encode_text(self, tokens):
        return self.activation(tokens[:, :3].float())

    def encode_image(self, pixels):
        return self.activation(pixels.mean((2, 3)))


@pytest.fixture
def stand_in(monkeypatch):
    def config(architecture):
        return {"quick_gelu": architecture.endswith("-quickgelu")}

    def create(architecture, tag, force_quick_gelu=False, return_transform=True):
        return Model(force_quick_gelu or config(architecture)["quick_gelu"])

    tags = {"openai": {"quick_gelu": True}, "laion": {"url": ""}}
    module = SimpleNamespace(
        get_model_config=config,
        get_pretrained_cfg=lambda architecture, tag: tags.get(tag, {}),
        create_model_from_pretrained=create,
        get_tokenizer=lambda architecture: lambda texts, context_length=4: torch.ones(len(texts), 4),
    )
    monkeypatch.setitem(sys.modules, "open_clip", module)


def index_of_the_first_release(path, name):
    Index.open(path, create=True, model=name)
    fingerprint = load_encoder(name, Runtime()).identity.fingerprint
    (manifest,) = path.glob("*.json")
    manifest.write_text(manifest.read_text().replace(fingerprint, WEIGHTS_ALONE))
    assert WEIGHTS_ALONE in manifest.read_text()
    return path


def test_the_tag_decides_the_activation_and_each_has_its_own_cache(stand_in):
    names = (OPENAI, SPELLED_OUT, KEPT_PLAIN, "open_clip:ViT/laion")
    encoders = [load_encoder(name, Runtime()) for name in names]
    vectors = [encoder.vision_tower(torch.ones(1, 3, 8, 8))[0, 0].item() for encoder in encoders]
    assert vectors == pytest.approx([0.8458, 0.8458, 0.8413, 0.8413], abs=1e-4)
    openai, spelled_out, kept_plain, laion = (encoder.identity.fingerprint for encoder in encoders)
    assert (openai, laion) == (spelled_out, WEIGHTS_ALONE)
    assert len({openai, kept_plain, laion}) == 3


def test_an_index_made_with_plain_gelu_opens_and_takes_only_such_vectors(stand_in, tmp_path):
    path = index_of_the_first_release(tmp_path / "index", OPENAI)
    tiny.write_pictures(tmp_path / "pile", 2)
    Index.open(path, model=KEPT_PLAIN).add(tmp_path / "pile")
    assert len(Index.open(path)) == 2
    tiny.write_pictures(tmp_path / "more", 2, start=50)
    assert Index.open(path).encoder().identity.name == KEPT_PLAIN
    with pytest.raises(UsageError, match=f"built with {KEPT_PLAIN}, not {SPELLED_OUT}"):
        Index.open(path, model=SPELLED_OUT).add(tmp_path / "more")


def test_an_index_made_with_quick_gelu_goes_on_working(stand_in, tmp_path):
    path = index_of_the_first_release(tmp_path / "index", SPELLED_OUT)
    tiny.write_pictures(tmp_path / "pile", 2)
    Index.open(path).add(tmp_path / "pile")
    assert len(Index.open(path, model=OPENAI)) == 2
    with pytest.raises(UsageError, match=f"not {KEPT_PLAIN}"):
        Index.open(path, model=KEPT_PLAIN)


@pytest.mark.parametrize(
    ("torchvision", "open_clip", "message"),
    [
        ("raise RuntimeError('no nms')", "import torchvision", "torchvision 0.1 does not work with torch"),
        ("raise ImportError('undefined symbol')", "import torchvision", "reinstall torch torchvision"),
        ("", "import no_such_module", "open_clip cannot be imported: No module named 'no_such_module'"),
    ],
)
def test_a_broken_install_gets_its_cause(tmp_path, monkeypatch, torchvision, open_clip, message):
    for name, source in {"torchvision": torchvision, "open_clip": open_clip}.items():
        (tmp_path / f"{name}.py").write_text(source)
        # Set first, so that whatever the test imports is taken out again.
        monkeypatch.setitem(sys.modules, name, None)
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(open_clip_models, "version", lambda name: "0.1")
    with pytest.raises(RattaError, match=message):
        load_encoder(OPENAI, Runtime())
