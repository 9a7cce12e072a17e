"""What a warm start loads, and the caches that it stands on."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import tiny
import torch

from ratta import Classifier, Index, Project
from ratta._base.cache_folder import cache_folder
from ratta._encoders.devices import choosing as devices
from ratta._encoders.devices import hardware
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._index.store import Store
from ratta.methods import Answer, Method

WARM_STARTS = """
import json, pathlib, sys
from ratta import Classifier
from ratta._cli import main

compiled, image, calls = json.loads(sys.argv[1])
for call in calls:
    with open(image, "ab") as file:
        file.write(b"new")
    try:
        main(["classify", image, "--device", "cpu", *call])
    except SystemExit as stop:
        assert not stop.code, call
assert Classifier.load(compiled, device="cpu").predict(pathlib.Path(image).read_bytes() + b"new").label
print({"torch", "transformers", "onnx", "lancedb", "matplotlib"} & set(sys.modules))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_warm_start_loads_only_what_it_uses(index, pile, class_file, photos, ratta, tmp_path, monkeypatch):
    monkeypatch.delenv("RATTA_BACKEND")
    project = Project.create(tmp_path / "a.ratta", class_file, index)
    project.label(dict(zip(pile, tiny.COLOURS, strict=False)))
    compiled = str(tmp_path / "a.classifier")
    project.classifier().save(compiled)
    named = ["--classes", str(class_file), "--index", str(index.path)]
    calls = [
        ["--classifier", compiled],
        ["--classifier", compiled, "--method", "zero-shot"],
        ["--project", str(tmp_path / "a.ratta")],
        named,
        [*named, "--method", "text"],
    ]
    for call in calls[2:4]:
        assert ratta("classify", photos[0], "--device", "cpu", *call).code == 0
    command = [sys.executable, "-c", WARM_STARTS, json.dumps([compiled, str(photos[0]), calls])]
    printed = subprocess.check_output(command, text=True)
    assert printed.count(photos[0].name) == len(calls)
    assert printed.endswith("\nset()\n")


def test_each_tower_is_loaded_without_the_other(model, cache):
    encoder = load_encoder(model, Runtime("cpu", "torch"))
    encoder.embed_images([tiny.picture()])
    assert "text" not in vars(encoder.towers)
    assert not [name for name in encoder.towers.vision.state_dict() if "text_model" in name]
    assert not [name for name in encoder.towers.text.state_dict() if "vision_model" in name]


def test_damaged_facts_are_found_out_again(siglip, cache):
    def facts():
        encoder = load_encoder(siglip, Runtime("cpu", "torch"))
        return encoder.identity, encoder.logit_scale, encoder.logit_bias

    expected = facts()
    (file,) = cache.glob("models/*.json")
    sound = json.loads(file.read_bytes())
    for wrong in ([], None, {}, [sound[0], 1], [sound[0], sound[1] | {"logit_scale": 3}]):
        file.write_text(json.dumps(wrong))
        assert facts() == expected
        assert json.loads(file.read_bytes()) == sound


def test_the_copy_of_an_index_follows_it(index, class_file, photos, tmp_path, monkeypatch):
    def evidence():
        return Classifier(class_file, own).predict(photos[1]).evidence

    def copies():
        return [file for file in cache_folder().glob("indexes/*") if bytes(photos[0]) in file.read_bytes()]

    own = Index.open(shutil.copytree(index.path, tmp_path / "index"))
    before = evidence()
    own.add([photos[0]])
    expected = evidence()
    assert expected != before
    with monkeypatch.context() as patch:
        patch.setattr(Store, "latest", None)
        assert evidence() == expected
    (copy,) = copies()
    copy.write_bytes(copy.read_bytes()[:-900] + bytes(900))
    assert evidence() == expected
    own.remove(photos[0])
    assert not copies()
    assert evidence() == before


@pytest.mark.parametrize(
    ("system", "driver", "libraries", "expected"),
    [
        ("darwin", False, ["libtorch_cpu.dylib"], True),
        ("linux", False, ["libtorch_cpu.so", "libtorch_cuda.so"], False),
        ("linux", True, ["libtorch_cpu.so"], False),
        ("linux", True, ["libtorch_cpu.so", "libtorch_cuda.so"], True),
        ("linux", True, ["libtorch_cpu.so", "libtorch_hip.so"], True),
        ("linux", True, [], True),
        ("win32", False, ["torch_cpu.dll"], False),
        ("win32", False, ["torch_cpu.dll", "torch_cuda.dll"], True),
    ],
)
def test_torch_is_asked_for_a_gpu_wherever_there_may_be_one(
    system, driver, libraries, expected, tmp_path, monkeypatch
):
    (tmp_path / "lib").mkdir()
    for name in [*(f"lib/{each}" for each in libraries), *["nvidia0"] * driver]:
        (tmp_path / name).touch()
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform=system, modules={}))
    monkeypatch.setattr(hardware, "_DRIVER_FILES", [f"{tmp_path}/nvidia*"])
    monkeypatch.setattr(hardware, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "__init__.py"))
    assert hardware.may_have_gpu() == expected


@pytest.mark.parametrize(
    ("asked", "torch_has", "torch_gets", "graphs_get"),
    [(None, 64, [4], 4), (None, 6, [], 4), ("2", 64, [], 2), ("16,1", 64, [], 4)],
)
def test_threads_follow_the_quota_unless_somebody_chose(
    asked, torch_has, torch_gets, graphs_get, monkeypatch
):
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    if asked:
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
    for module in (devices, hardware):
        monkeypatch.setattr(module, "usable_cores", lambda: 4)
    given = []
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"num_physical_cores": 64})
    monkeypatch.setattr(torch, "get_num_threads", lambda: torch_has)
    monkeypatch.setattr(torch, "set_num_threads", given.append)
    devices.limit_threads.__wrapped__()
    assert (given, hardware.model_threads()) == (torch_gets, graphs_get)


def test_a_users_method_may_answer_in_bf16_with_gradients(index, photos):
    class Tuned(Method):
        def __init__(self, task):
            self.database = task.database
            self.texts = torch.cat(task.embed(task.prompts(["{}"]))).requires_grad_()

        def answer(self, query):
            scores, rows = self.database.nearest(self.texts, 2)
            assert scores.requires_grad and self.database.vectors(rows).shape[:2] == (2, 2)
            return Answer((0 * self.texts @ query.views[0] + torch.tensor([0.25, 0.75])).bfloat16())

    prediction = Classifier("red,blue", index, method=Tuned).predict(photos[0])
    assert (prediction.label, prediction.score) == ("blue", 0.75)
