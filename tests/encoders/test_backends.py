"""The back ends give the model's own vectors, and `auto` takes the fastest of those that do."""

import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratta import Classifier, Index, RattaError, UsageError
from ratta._encoders.devices import hardware
from ratta._encoders.graphs import backends, converting, graph_encoder, opening, rewriting
from ratta._encoders.loading import load_encoder
from ratta._encoders.models.torch_encoder import TorchEncoder
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.device_crops import crops
from ratta._encoders.views.kinds import Views, real_view

IMAGES = [tiny.picture(colour, at, (32, 32)) for at, colour in enumerate(tiny.COLOURS)]
TEXTS = ["red", "a photo of the blue thing", "a thing " * 80, "green", "which is blue"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("RATTA_BACKEND", raising=False)
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Models of two layers by family, whose biases are not zero, as a trained model's are not."""
    import safetensors.torch

    folders = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tiny.TOWER, "num_hidden_layers", 2)
        for family in ("clip", "siglip", "naflex"):
            folders[family] = tiny.save_model(tmp_path_factory.mktemp(family), family)
            file = folders[family] / "model.safetensors"
            weights = safetensors.torch.load(file.read_bytes())
            for name in filter(lambda name: name.endswith(".bias"), sorted(weights)):
                weights[name] = torch.randn_like(weights[name]) / 10
            safetensors.torch.save_file(weights, file, {"format": "pt"})
    return folders


def on_cpu(model, backend="auto"):
    return load_encoder(model, Runtime("cpu", backend))


def graphs(cache):
    """The back ends that have a graph in the cache."""
    return sorted("-".join(seal.parent.name.split("-")[-2:]) for seal in cache.glob("graphs/*/seal.txt"))


@pytest.mark.parametrize(
    ("family", "backend"),
    [
        *((family, f"onnx-{kind}") for family in ("clip", "siglip", "naflex") for kind in ("fp32", "int8")),
        ("naflex", "openvino-fp32"),
        ("siglip", "openvino-int8"),
        ("clip", "openvino-int8"),
    ],
)
def test_a_graph_agrees_with_torch(trained, family, backend, monkeypatch):
    monkeypatch.setattr(graph_encoder, "_FEWEST_TEXTS_FOR_A_GRAPH", 1)
    views = Views("crops" if family == "clip" else "pooled", 3)

    def results(encoder):
        texts, cut = encoder.embed_texts(TEXTS, keep=False)
        assert cut == 1
        features = encoder.feature_batch(IMAGES).features
        return encoder.embed_images(IMAGES, views), features, encoder.patch_tokens(IMAGES), texts

    ours = on_cpu(trained[family], backend)
    errors = [
        np.linalg.norm(found - expected) / np.linalg.norm(expected)
        for found, expected in zip(results(ours), results(on_cpu(trained[family], "torch")), strict=True)
    ]
    assert max(errors) < 1e-4 if backend.endswith("fp32") else 1e-4 < max(errors) < 0.03
    assert np.array_equal(ours.embed_images(IMAGES)[1], ours.embed_images(IMAGES[1:2])[0])


@pytest.mark.parametrize(("threads", "precision"), [(1, "int8"), (3, "fp32")])
def test_inputs_that_share_a_run_keep_their_order_and_results(trained, threads, precision, monkeypatch):
    monkeypatch.setattr(opening, "model_threads", lambda: threads)
    encoder = on_cpu(trained["siglip"], f"openvino-{precision}")
    images = [tiny.picture(seed=at, size=(32, 32)) for at in range(14)]
    alone = np.concatenate([encoder.view_batch([image]) for image in images])
    assert len(np.unique(alone, axis=0)) == len(images)
    for count in (2, 5, 14):
        assert np.array_equal(encoder.view_batch(images[:count]), alone[:count])


def test_a_few_texts_use_the_text_graph_once_many_have_opened_it(trained, monkeypatch):
    monkeypatch.setattr(graph_encoder, "_FEWEST_TEXTS_FOR_A_GRAPH", len(TEXTS))
    encoder = on_cpu(trained["siglip"], "onnx-int8")
    before, together, after = (
        encoder.embed_texts(some, keep=False)[0][0] for some in (TEXTS[:1], TEXTS, TEXTS[:1])
    )
    assert not np.array_equal(before, together)
    assert np.array_equal(after, together)


@given(st.integers(1, 9), st.integers(0, 999))
def test_no_pair_of_int8_weights_overflows_sixteen_bits(inputs, seed):
    weights = np.random.default_rng(seed).standard_t(3, (inputs, 50)).astype(np.float32)
    weights[:, 0] = 0
    steps, scales = rewriting.int8_weights(weights)
    assert (np.abs(steps * scales - weights) <= 0.5001 * scales).all()
    padded = np.pad(steps.astype(int), [(0, inputs % 2), (0, 0)]).reshape(-1, 2, 50)
    assert 255 * max(padded.clip(min=0).sum(1).max(), -padded.clip(max=0).sum(1).min()) < 2**15


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_balancing_the_channels_changes_no_result(trained, family, tmp_path):
    module = on_cpu(trained[family], "torch").towers.vision_module()
    pixels = np.random.default_rng(0).normal(size=(2, 3, 32, 32)).astype(np.float32)
    network, means = rewriting.balanced(
        converting.exported(module, (3, 32, 32)), module.input_moments(pixels)
    )
    assert {linear.role for linear in network.linears() if linear.module in means} == {"fc2"}
    network.save(tmp_path / "graph.onnx")
    found = backends.load(tmp_path, "onnx-fp32", 1, 1).run(pixels)
    assert found[0] == pytest.approx(module.on_arrays(pixels)[0], abs=1e-4)


@pytest.fixture
def timed(monkeypatch):
    """Makes the back ends take the given seconds, and all others one second."""
    monkeypatch.setattr(converting, "_FEWEST_WEIGHTS_TIMED", 0)

    def set_times(seconds):
        monkeypatch.setattr(converting, "_seconds", lambda runner, _: seconds.get(runner.backend, 1))

    return set_times


def test_the_fastest_back_end_is_remembered_for_the_processor(siglip, cache, timed, monkeypatch):
    timed({"openvino-int8": 0.5})
    assert on_cpu(siglip).precision == "int8"
    assert graphs(cache) == ["openvino-int8"]
    timed({"onnx-int8": 0.98})  # Too small a gain for a narrower type.
    assert on_cpu(siglip).precision == "int8"
    monkeypatch.setattr(hardware, "CPU_INFO", cache / "cpuinfo")
    hardware.CPU_INFO.write_text("model name : Another\n")
    assert on_cpu(siglip).precision == "fp32"
    assert graphs(cache) == ["onnx-fp32", "openvino-int8"]


def test_the_race_measures_what_each_back_end_takes():
    def working(seconds):
        def run(_):
            end = time.process_time() + seconds
            while time.process_time() < end:
                pass

        return run

    seconds = converting._race(
        [backends.Runner("slow", working(0.02)), backends.Runner("quick", working(0))], None
    )
    assert seconds["quick"] < seconds["slow"]


@pytest.mark.parametrize(("steps", "expected"), [(127, "onnx-int8"), (1, "onnx-fp32")])
def test_int8_is_taken_only_where_it_keeps_the_vectors(trained, cache, timed, monkeypatch, steps, expected):
    monkeypatch.setattr(rewriting, "_WEIGHT_STEPS", steps)
    timed({"onnx-int8": 0.5})
    on_cpu(trained["siglip"], "onnx").embed_images(IMAGES)
    assert graphs(cache) == [expected]


def test_a_damaged_or_half_written_graph_is_made_again(siglip, cache, monkeypatch):
    def flip_a_bit(path):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 64
        path.write_bytes(content)

    expected = on_cpu(siglip).embed_images(IMAGES)
    (folder,) = cache.glob("graphs/*/")
    sound = {path: path.read_bytes() for path in folder.iterdir()}
    (choice,) = cache.glob("backends/*")
    for damage in (
        lambda: flip_a_bit(folder / "graph.weights"),
        lambda: (folder / "graph.onnx").write_bytes(b"cut short"),
        (folder / "seal.txt").unlink,
        lambda: flip_a_bit(choice),
    ):
        damage()
        assert np.array_equal(on_cpu(siglip).embed_images(IMAGES), expected)
        assert {path: path.read_bytes() for path in folder.iterdir()} == sound
    monkeypatch.setattr(converting, "Conversion", lambda _: pytest.fail("it was converted again"))
    assert np.array_equal(on_cpu(siglip).embed_images(IMAGES), expected)


def test_of_two_that_start_at_once_one_converts(siglip, monkeypatch):
    """The lock is on a file, so it treats threads as it does processes."""
    exports, results = [], []
    export = converting.exported
    monkeypatch.setattr(converting, "exported", lambda *given: exports.append(1) or export(*given))
    encoders = [on_cpu(siglip, "onnx-int8") for _ in range(2)]
    # Python 3.11 locks a cached property for all instances, so the threads go round it.
    open_vision = graph_encoder.GraphEncoder._vision.func
    threads = [
        threading.Thread(target=lambda each=each: results.append(open_vision(each))) for each in encoders
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert (len(exports), [runner.backend for runner in results]) == (1, ["onnx-int8"] * 2)


def test_a_cache_that_cannot_be_written_costs_time_alone(siglip, cache):
    cache.write_text("a file")
    assert on_cpu(siglip, "onnx-fp32").embed_images(IMAGES) == pytest.approx(
        on_cpu(siglip, "torch").embed_images(IMAGES), abs=1e-5
    )


def test_a_tower_that_cannot_be_converted_runs_in_torch(siglip, monkeypatch, caplog):
    def refuse(*_, **__):
        raise RuntimeError("no such operator")

    monkeypatch.setattr(torch.onnx, "export", refuse)
    expected = on_cpu(siglip, "torch").embed_images(IMAGES)
    assert on_cpu(siglip).embed_images(IMAGES) == pytest.approx(expected, abs=1e-5)
    assert "Running in torch" in caplog.text
    with pytest.raises(RattaError, match=r"no such operator.*--backend torch"):
        on_cpu(siglip, "onnx").embed_images(IMAGES)


WATCHED = """
import os, sys, numpy
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from PIL import Image

def watch(event, details):
    is_onnxruntime = event == "import" and details[0].startswith("onnxruntime")
    if event.startswith("socket.") or is_onnxruntime and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        print("REPORTING", event, flush=True)
        os._exit(0)

sys.addaudithook(watch)
"""


def test_no_runtime_starts_with_its_telemetry(siglip, tmp_path):
    """The script stops before ONNX Runtime loads unsilenced, and OpenVINO's reporter is a mute stand-in."""
    (tmp_path / "openvino_telemetry.py").write_text("print('REPORTING')\nraise ImportError")
    (tmp_path / "home").mkdir()
    environment = {name: os.environ[name] for name in os.environ.keys() - {"CI", "ORT_DISABLE_TELEMETRY"}}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    environment["HOME"] = str(tmp_path / "home")

    def printed(code):
        return subprocess.check_output([sys.executable, "-c", WATCHED + code], env=environment, text=True)

    assert printed("import openvino, onnxruntime").split().count("REPORTING") >= 2
    names = ("onnx-int8", "openvino-fp32")
    for backend in names:
        on_cpu(siglip, backend).embed_images(IMAGES)
    run = f"load_encoder({str(siglip)!r}, Runtime('cpu', name)).embed_images([Image.new('RGB', (9, 9))])"
    assert printed(f"for name in {names}: print({run}.shape)") == "(1, 1, 32)\n" * 2
    assert not list((tmp_path / "home").iterdir())  # Each would keep an identifier there.


def test_vectors_of_different_back_ends_mix_in_one_index(siglip, pile, tmp_path):
    Index.open(tmp_path / "index", create=True, model=siglip, backend="torch").add(pile[:6])
    narrow = Index.open(tmp_path / "index", backend="onnx-int8")
    narrow.add(pile[6:12])
    assert len(narrow) == 12
    assert narrow.search(image=tiny.picture("green", 4))[0].score > 0.995


def test_the_gpu_path_on_the_cpu_device(model, monkeypatch):
    ours, reference = (on_cpu(model, "torch") for _ in range(2))
    ours.precision = "fp16"
    monkeypatch.setattr(TorchEncoder, "crops_on_device", property(lambda self: self is ours))
    images = [tiny.picture(size=(90, 70))]
    found, expected = (each.embed_images(images, Views("crops", 30)) for each in (ours, reference))
    assert 0.999 < (found * expected).sum(-1).min() < 1
    found, expected = (each.feature_batch(IMAGES).features for each in (ours, reference))
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("size", [(300, 200), (20, 9), (1, 1)])
def test_crops_on_the_device_are_those_of_pillow(siglip, size):
    def pixels(image):
        return torch.tensor(np.asarray(image)).permute(2, 0, 1) / 127.5 - 1

    preprocessing = on_cpu(siglip).identity.preprocessing
    image = tiny.picture(size=size)
    views = Views("crops", 30, seed=3)
    expected = torch.stack([pixels(real_view(image, preprocessing, views, at)) for at in range(1, 31)])
    assert (crops(pixels(image), 32, views) - expected).abs().max() < 0.01


def test_a_missing_runtime_is_passed_over_or_named(siglip, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    assert backends.candidates("auto") == ["onnx-int8", "onnx-fp32"]
    with pytest.raises(UsageError, match=r'pip install "ratta\[openvino\]"'):
        on_cpu(siglip, "openvino-bf16")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert isinstance(on_cpu(siglip), TorchEncoder)


def test_an_unknown_back_end(siglip, monkeypatch):
    with pytest.raises(UsageError, match="unknown back end 'tensorrt'"):
        Classifier("a,b", model=siglip, backend="tensorrt")
    monkeypatch.setenv("RATTA_BACKEND", "quick")
    with pytest.raises(UsageError, match="unknown back end 'quick'"):
        on_cpu(siglip)
