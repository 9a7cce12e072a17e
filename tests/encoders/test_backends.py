import os
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import tiny
import torch

from ratta import Classifier, Index, UsageError
from ratta._encoders.encoder import Encoder
from ratta._encoders.graphs import openvino_graphs
from ratta._encoders.loading import load_encoder
from ratta._encoders.models.torch_encoder import TorchEncoder
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.device_crops import crops
from ratta._encoders.views.kinds import Views, real_view

IMAGES = [tiny.picture(colour, at, (90, 70)) for at, colour in enumerate(tiny.COLOURS)]
TEXTS = ["red", "a photo of the blue thing", "a thing " * 80, "green", "which is blue"]


def least_cosine(ours, reference, views=Views()):  # noqa: B008
    images = (ours.embed_images(IMAGES, views) * reference.embed_images(IMAGES, views)).sum(-1)
    texts = (ours.text_batch(TEXTS)[0] * reference.text_batch(TEXTS)[0]).sum(-1)
    return float(min(images.min(), texts.min()))


@pytest.mark.parametrize("family", ["clip", "siglip", "naflex"])
@pytest.mark.parametrize("backend", ["auto", "openvino-int8", "openvino-fp32"])
def test_openvino_agrees_with_torch(tmp_path, family, backend):
    folder = tiny.save_model(tmp_path, family)
    ours, reference = (load_encoder(folder, Runtime("cpu", each)) for each in (backend, "torch"))
    assert least_cosine(ours, reference, Views("crops" if family == "clip" else "pooled", 3)) > 0.995
    assert np.array_equal(ours.embed_images(IMAGES)[1], ours.embed_images(IMAGES[1:2])[0])


@pytest.mark.parametrize("width", [64, 48])
def test_a_large_int8_weight_coarsens_only_its_group(width, tmp_path):
    layer = torch.nn.Linear(width, width, bias=False)
    layer.weight.data.fill_(0.01)[:, 0] = 100
    inputs = np.eye(width, dtype=np.float32)[-1:]
    graph = openvino_graphs.Graph(tmp_path / "graph", lambda: nullcontext(layer), inputs, "int8")
    # 48 does not divide into groups, so its whole row shares the large weight's scale.
    assert graph(inputs)[0] == pytest.approx(0.01 if width == 64 else 0, abs=1e-4)


def test_conversion_happens_once_and_again_after_damage(siglip, tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path))
    expected = load_encoder(siglip, Runtime("cpu")).embed_images(IMAGES)
    next(tmp_path.glob("openvino/*/model.bin")).write_bytes(b"cut short")
    assert np.array_equal(load_encoder(siglip, Runtime("cpu")).embed_images(IMAGES), expected)
    monkeypatch.setattr(openvino_graphs, "_convert", None)
    assert np.array_equal(load_encoder(siglip, Runtime("cpu")).embed_images(IMAGES), expected)


def run_python(code, *arguments, **environment):
    without_ci = {name: value for name, value in os.environ.items() if name != "CI"}
    return subprocess.check_output(
        [sys.executable, "-c", code, *map(str, arguments)], env=without_ci | environment, text=True
    )


def test_openvino_telemetry_never_runs(siglip, pile, tmp_path):
    """A stand-in for the telemetry package, which sends nothing, shows whether anything loads it."""
    (tmp_path / "openvino_telemetry.py").write_text("print('TELEMETRY')\nraise ImportError")
    search_path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    own = {"PYTHONPATH": search_path, "RATTA_CACHE_DIR": str(tmp_path / "cache")}
    assert "TELEMETRY" in run_python("import openvino", **own)
    code = "import ratta, sys; _, m, i = sys.argv; ratta.Classifier('a,b', model=m, device='cpu').predict(i)"
    assert run_python(code, siglip, pile[0], **own) == ""
    assert len(list(tmp_path.glob("cache/openvino/*"))) == 2


def test_an_index_works_with_another_back_end_and_saves_encoding(
    siglip, pile, class_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "cache"))
    Index.open(tmp_path / "index", create=True, model=siglip, backend="torch").add(pile)
    assert Index.open(tmp_path / "index", backend="openvino").search(image=pile[4])[0].score > 0.995
    monkeypatch.setattr(Encoder, "embed_images", None)
    assert Classifier(class_file, tmp_path / "index", backend="openvino").predict(pile[4]).label


def test_the_gpu_path_on_the_cpu_device(model, monkeypatch):
    ours, reference = (load_encoder(model, Runtime("cpu", "torch")) for _ in range(2))
    ours.precision = "fp16"
    monkeypatch.setattr(TorchEncoder, "crops_on_device", property(lambda self: self is ours))
    assert 0.999 < least_cosine(ours, reference, Views("crops", 30)) < 1


@pytest.mark.parametrize("size", [(300, 200), (20, 9), (1, 1)])
def test_crops_on_the_device_are_those_of_pillow(siglip, size):
    def pixels(image):
        return torch.tensor(np.asarray(image)).permute(2, 0, 1) / 127.5 - 1

    preprocessing = load_encoder(siglip, Runtime()).identity.preprocessing
    image = tiny.picture(size=size)
    views = Views("crops", 30, seed=3)
    expected = torch.stack([pixels(real_view(image, preprocessing, views, at)) for at in range(1, 31)])
    assert (crops(pixels(image), 32, views) - expected).abs().max() < 0.01


def test_whether_openvino_is_installed(monkeypatch):
    assert openvino_graphs.is_installed()
    monkeypatch.setitem(sys.modules, "openvino", None)
    assert not openvino_graphs.is_installed()


def test_an_unknown_back_end(siglip):
    with pytest.raises(UsageError, match="unknown back end 'onnx'"):
        Classifier("a,b", model=siglip, backend="onnx")
