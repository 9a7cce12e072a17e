"""`ratta export`, against `classify`."""

import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import tiny
from onnx_runs import session
from PIL import ExifTags, Image
from places import ROOT

from ratta import Classifier, Project

TESTS = ROOT / "tests"
RELEASED = TESTS / "data/released"
EXACT = ("--device", "cpu", "--backend", "torch")
FAMILIES = ("siglip", "siglip2", "clip", "gelu")
NEW_IMAGES = sorted(RELEASED.glob("pictures/labelled/*/*.png"))
OLD_FILE = ("--classifier", RELEASED / "taught.classifier", "--model", RELEASED / "model")


@pytest.fixture
def export(ratta, tmp_path):
    def run(*source, to="out.onnx"):
        result = ratta("export", *source, *EXACT, "--onnx", tmp_path / to)
        assert result.code == 0, result.err
        return tmp_path / to

    return run


@pytest.fixture
def agreed(ratta, export):
    """The labels, once `classify` and the exported file have given the same ones, and the same scores."""

    def check(*source, images=NEW_IMAGES):
        exported = session(export(*source))
        classes = metadata(exported)["classes"]
        result = ratta("classify", *images, *source, *EXACT, "--format", "jsonl", "--top-k", len(classes))
        answers = list(map(json.loads, result.out.splitlines()))
        assert len(answers) == len(images)
        for answer in answers:
            (scores,), (label,) = exported.run(None, {"image": pixels_of(answer["image"])})
            expected = {each["label"]: each["score"] for each in answer["top"]}
            assert dict(zip(classes, scores, strict=True)) == pytest.approx(expected, abs=3e-4)
            assert [*classes, None][label] == answer["label"]
        return [answer["label"] for answer in answers]

    return check


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))[None]


def metadata(exported):
    return {key: json.loads(text) for key, text in exported.get_modelmeta().custom_metadata_map.items()}


def with_vision_config(model, folder, **changes):
    config = json.loads((shutil.copytree(model, folder) / "config.json").read_text())
    config["vision_config"] |= changes
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_agrees(agreed, family, tmp_path, photos):
    model = tiny.save_model(
        tmp_path / "model", "clip" if family == "gelu" else family, seed=FAMILIES.index(family)
    )
    if family == "gelu":
        model = with_vision_config(model, tmp_path / "changed", hidden_act="gelu")
    tiny.picture("red", size=(37, 120)).save(tmp_path / "tall.png")
    agreed("--classes", "red,green,blue", "--model", model, images=[*photos, tmp_path / "tall.png"])


@pytest.mark.parametrize(
    ("name", "method"),
    [("plain", "ratta-plus"), ("taught", "ratta-plus"), ("taught", "text"), ("plain", "zero-shot")],
)
def test_released_files_agree(agreed, name, method):
    source = ("--classifier", RELEASED / f"{name}.classifier", "--model", RELEASED / "model")
    assert len(set(agreed(*source, "--method", method))) > 2


def test_a_file_keeps_its_examples_and_least_score(agreed, ratta, tmp_path):
    examples = shutil.copytree(RELEASED / "pictures/examples", tmp_path / "examples")
    index = shutil.copytree(RELEASED / "sample.index", tmp_path / "index")
    source = ("--classes", RELEASED / "classes.json", "--index", index, "--examples", examples)
    model = ("--model", RELEASED / "model")
    assert ratta("compile", *source, *model, *EXACT, "--min-score", 0.7, "-o", tmp_path / "c").code == 0
    assert None in agreed("--classifier", tmp_path / "c", *model)
    assert None not in agreed("--classifier", tmp_path / "c", *model, "--min-score", 0)


@pytest.mark.parametrize("classes", [["red"], ["red", "green"]])
def test_a_project_that_has_learnt_none_of_these(agreed, classes, index, pile, photos, tmp_path):
    project = Project.create(tmp_path / "p.project", classes, index)
    names = [name if name in classes else "none of these" for name in tiny.COLOURS]
    project.label({path: names[at % 3] for at, path in enumerate(pile[:18])})
    assert set(agreed("--project", tmp_path / "p.project", images=photos)) == {*classes, None}


def test_a_file_can_say_which_images_are_unfamiliar(export, ratta, class_file, index, photos, tmp_path):
    odd = [tmp_path / f"{colour}.png" for colour in ("black", "white")]
    for path in odd:
        Image.new("RGB", (40, 40), path.stem).save(path)
    Classifier(class_file, index).save(tmp_path / "c")
    source = ("--classifier", tmp_path / "c")
    exported = session(export(*source, "--unfamiliar"))
    result = ratta("classify", *photos, *odd, *source, *EXACT, "--format", "jsonl")
    expected = {each["image"]: each["unfamiliar"] for each in map(json.loads, result.out.splitlines())}
    found = {path: exported.run(["unfamiliar"], {"image": pixels_of(path)})[0].item() for path in expected}
    assert found == expected
    assert set(found.values()) == {True, False}


def test_the_file_describes_itself_and_nothing_private(export, siglip, class_file, index, pile, tmp_path):
    (example,) = tiny.write_pictures(tmp_path / "examples/red", 1, start=300)
    Classifier(class_file, index, examples=example.parents[1]).save(tmp_path / "c")
    path = export("--classifier", tmp_path / "c")
    onnx.checker.check_model(path, full_check=True)
    assert [(each.domain, each.version) for each in onnx.load(path).opset_import] == [("", 17)]
    assert metadata(session(path))["model"]["name"] is None
    for private in (tmp_path.parent.name, siglip.name, pile[0].name, example.name, "JFIF", ".py"):
        assert private.encode() not in path.read_bytes()


def test_the_metadata_is_enough_to_resize_by(export, ratta, clip, tmp_path):
    names = ["grün", 'a "b"', "猫"]
    Classifier(names, model=clip, bands=[3, 2, 1], value_range=(0, 3000), backend="torch").save(
        tmp_path / "c"
    )
    path = export("--classifier", tmp_path / "c")
    whole = session(path)
    assert metadata(whole)["classes"] == names
    steps = metadata(whole)["preprocessing"]
    assert (steps["bands"], steps["range"], steps["short_side"]) == ([3, 2, 1], [0, 3000], steps["size"])
    images = [tiny.picture(colour, size=(64, 64)) for colour in tiny.COLOURS]
    expected, _ = whole.run(None, {"image": np.stack(images)})
    resample = Image.Resampling[steps["filter"].upper()]
    small = np.stack([image.resize((steps["size"],) * 2, resample) for image in images])
    np.testing.assert_allclose(whole.run(None, {"image": small})[0], expected, rtol=1e-5)
    np.testing.assert_allclose(whole.run(None, {"image": small[1:2]})[0], expected[1:2], rtol=1e-4)
    onnx.utils.extract_model(path, tmp_path / "cut.onnx", ["pixels"], ["probabilities", "label"])
    assert not {"If", "Loop"} & {node.op_type for node in onnx.load(tmp_path / "cut.onnx").graph.node}
    pixels = ((small / 255 - steps["mean"]) / steps["std"]).transpose(0, 3, 1, 2).astype(np.float32)
    np.testing.assert_allclose(
        session(tmp_path / "cut.onnx").run(None, {"pixels": pixels})[0], expected, 1e-4
    )


def test_a_file_opens_without_a_warning(export, clip):
    """The runtime would warn of a constant that nothing uses."""
    for source in (OLD_FILE, ("--classes", "red,green", "--model", clip)):
        graph = onnx.load(export(*source)).graph
        used = set(re.findall(r'input: "(\w+)"', "".join(map(str, graph.node))))
        assert {constant.name for constant in graph.initializer} <= used


def test_the_manuals_example_runs_without_ratta(export, ratta, tmp_path):
    export(*OLD_FILE, to="birds.onnx")
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    tiny.picture("green").save(tmp_path / "photo.jpg", exif=sideways)
    example = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/onnx.md").read_text(), re.DOTALL)[0]
    assert len(example.splitlines()) <= 10
    barred = "import sys; sys.modules.update(dict.fromkeys(['ratta', 'torch', 'transformers', 'onnx']))\n"
    printed = subprocess.check_output([sys.executable, "-c", barred + example], cwd=tmp_path, text=True)
    answer = json.loads(ratta("classify", tmp_path / "photo.jpg", *OLD_FILE, *EXACT, "--format", "jsonl").out)
    label, score = printed.split()
    assert (label, float(score)) == (answer["label"], pytest.approx(answer["score"], abs=3e-4))


def test_what_cannot_be_exported_is_refused(ratta, siglip, class_file, tmp_path, monkeypatch):
    output = tmp_path / "out.onnx"
    output.write_text("earlier")

    def refusal(*arguments):
        result = ratta("export", *arguments, *EXACT, "--onnx", output)
        assert result.code
        assert output.read_text() == "earlier"
        return result.err

    assert "ratta cannot be exported" in refusal(*OLD_FILE, "--method", "ratta")
    assert "--unfamiliar needs an index" in refusal(*OLD_FILE, "--unfamiliar")
    assert "was built with" in refusal(*OLD_FILE[:2], "--model", siglip)
    monkeypatch.setattr("ratta._workflows.onnx_export.graph.MOST_BYTES", 20_000)
    assert "smaller model" in refusal(*OLD_FILE)


def test_an_open_clip_model_is_refused(ratta, tmp_path, monkeypatch):
    encoder = SimpleNamespace(identity=SimpleNamespace(name="open_clip:ViT-B-32/openai"))
    monkeypatch.setattr("ratta._classifier.compiled.CompiledSetup.encoder", encoder)
    result = ratta("export", *OLD_FILE, "--onnx", tmp_path / "out.onnx")
    assert (result.code, "takes a transformers model" in result.err) == (2, True)


def test_no_input_is_written_over(ratta, tmp_path):
    compiled = shutil.copy(RELEASED / "plain.classifier", tmp_path / "c")
    model = shutil.copytree(RELEASED / "model", tmp_path / "model")
    for path in (compiled, model / "model.safetensors"):
        before = path.read_bytes()
        assert (
            "is an input" in ratta("export", "--classifier", compiled, "--model", model, "--onnx", path).err
        )
        assert path.read_bytes() == before
