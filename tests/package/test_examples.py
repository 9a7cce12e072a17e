"""The shell and Python examples of the user docs run, as they are now and as release 0.2.0 had them.

A page's examples run in order, in one folder. A file that they read is made up from its name.
"""

import ast
import csv
import io
import json
import re
import shlex
import shutil
import zipfile
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import tiny
import typer.main
import uvicorn
import web
from places import DATA, ROOT

from ratta import Classifier, Index, Project
from ratta._cli import app, options
from ratta._encoders.identity import DEFAULT_MODEL

BLOCK = re.compile(r"^ *```(sh|console|python)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
NOT_EXAMPLES = ("architecture", "commands")
BIRDS = ("robin", "wren")
LEAVES = ("scab", "black rot", "rust", "healthy")
OUTPUT_OPTIONS = ("-o", "--output", "--sort-into", "--heatmaps", "--report", "--plot", "--onnx")
CLASS_OPTIONS = ("--find", "--recall", "--positive")
# These need a network, a cluster or another model, or hold a placeholder. Their options are checked alone.
ONLY_PARSED = re.compile(
    r"^ratta (demo|describe|harvest|reproduce|index import)\b|://|--ray\b|--speed\b|--model\b|--host\b|--bands\b|--detail\b"
    r"| (FILE|FOLDER|INDEX)\b"
)
SLOW_COMMANDS = re.compile(r"ratta (eval|ablate|sweep|simulate|export)\b")
DOCUMENTED_SERVER = "http://127.0.0.1:8000"


def pages():
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        blocks = BLOCK.findall(path.read_text())
        if blocks and path.stem not in NOT_EXAMPLES:
            is_slow = any(SLOW_COMMANDS.search(code) for _, code in blocks)
            yield pytest.param(blocks, id=path.stem, marks=[pytest.mark.slow] * is_slow)
    for page in (DATA / "0.2.0/examples.txt").read_text().split("Page: ")[1:]:
        yield pytest.param(BLOCK.findall(page), id=f"0.2.0-{page.split()[0]}", marks=pytest.mark.slow)


@pytest.fixture(scope="module", autouse=True)
def tiny_default_model(tmp_path_factory):
    """Put a tiny model in a cache of the hub's, under the default model's name."""
    cache = tmp_path_factory.mktemp("hub")
    folder = cache / f"models--{DEFAULT_MODEL.replace('/', '--')}"
    revision = "0" * 40
    shutil.copytree(DATA / "released/model", folder / "snapshots" / revision)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(revision)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        yield


@pytest.mark.parametrize("blocks", list(pages()))
def test_the_examples_of_a_page_run(blocks, ratta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    reader = Reader(ratta, monkeypatch, "\n".join(code for _, code in blocks))
    for language, code in blocks:
        if language == "python":
            reader.run_python(code)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                reader.run_shell(line.strip().removeprefix("$ "))


class Reader:
    """Someone who follows a page, and has the files that it takes for granted."""

    def __init__(self, ratta, monkeypatch, all_code):
        self.ratta = ratta
        self.monkeypatch = monkeypatch
        self.pictures = 0
        named = re.findall(
            rf"(?:{'|'.join(CLASS_OPTIONS)}) \"?([a-z][a-z ]*?)(?:[=\"]| +[-#>]|$)", all_code, re.M
        )
        self.classes = list(dict.fromkeys([*LEAVES, *named]))
        vectors = np.random.default_rng(0).normal(size=(42, 8))
        self.names = {
            "embeddings": vectors[:30],
            "labels": [0, 1] * 3 + [-1] * 24,
            "new_embeddings": vectors[30:40],
            "text_vectors": vectors[40:],
            "input": lambda prompt: LEAVES[0],
        }
        for path in map(Path, re.findall(r"[\w/-]+\.jpg", all_code)):
            self.provide(f"{path.parent}/")
            self.add_picture(path)

    def run_shell(self, line):
        found = re.match(r"((?:\w+=\S+ +)*)(ratta [^|]*)", line)
        if not found:
            return
        words = shlex.split(found[2], comments=True)[1:]
        words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
        if ONLY_PARSED.search(" ".join(["ratta", *words])):
            parse(words)
            return
        made = {after for before, after in pairwise(words) if before in (*OUTPUT_OPTIONS, "new")}
        made |= {words[2]} if words[:2] == ["index", "add"] else set()
        for word in words:
            if word not in made:
                self.provide(word)
        with self.monkeypatch.context() as patch:
            for setting in found[1].split():
                patch.setenv(*setting.split("="))
            if words[0] in ("serve", "review"):  # It is set up in full, and then stops.
                patch.setattr(uvicorn.Server, "run", lambda *_, **__: None)
                words += ["--port", "0", *["--no-browser"] * (words[0] == "review")]
            run = self.ratta(*words)
        assert run.code == 0 or (words[0], run.code) == ("check", 1), f"{line}\n{run.err}"
        if target:
            Path(target).write_text(filled_in(run.out) if "next" in words else run.out)

    def run_python(self, code):
        texts = [each.value for each in ast.walk(ast.parse(code)) if isinstance(each, ast.Constant)]
        if "fiftyone" in code:  # `make test-exports` has it.
            return
        for text in texts:
            if isinstance(text, str) and text and "://" not in text:
                self.provide(text)
        for name in re.findall(r"Project\.create\(\s*\"(.*?)\"", code):
            Path(name).unlink()
        with ExitStack() as stack:
            assert "://" not in code.replace(DOCUMENTED_SERVER, ""), "an example may reach no other server"
            if DOCUMENTED_SERVER in code:
                server = stack.enter_context(web.running(Classifier(BIRDS)))
                code = code.replace(DOCUMENTED_SERVER, server.url)
                patch = stack.enter_context(self.monkeypatch.context())
                patch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
            exec(("import onnx\n" if "onnx." in code else "") + code, self.names)

    def provide(self, name):
        path = Path(name).expanduser()
        if "\n" in name or " " in name or path.exists():
            return
        if path.name == "labelled":
            for at in range(8):
                self.add_picture(path / BIRDS[at % 2] / f"{at}.jpg")
        elif name.endswith("/") or name.startswith("~/"):
            for at in range(20 if path.name == "photos" else 8):
                self.add_picture(path / f"{at}.jpg")
        elif path.suffix == ".index":
            self.provide("photos/")
            Index.open(path, create=True).add("photos")
        elif path.suffix == ".ratta":
            self.provide(f"{path.stem}.index")
            project = Project.create(path, self.classes, f"{path.stem}.index")
            project.label({each.id: name for each, name in zip(project.next(9), self.classes, strict=False)})
        elif path.suffix == ".classifier":
            self.provide(f"{path.stem}.index")
            Classifier(BIRDS, f"{path.stem}.index").save(path)
        elif path.name == "megadetector.json":
            box = {"category": "1", "conf": 0.9, "bbox": [0.1, 0.1, 0.7, 0.7]}
            images = [{"file": each.as_posix(), "detections": [box]} for each in Path().glob("traps/*.jpg")]
            path.write_text(json.dumps({"images": images, "detection_categories": {"1": "animal"}}))
        elif path.suffix == ".json":
            path.write_text(json.dumps({each: [f"a {each} thing", f"the {each}"] for each in BIRDS}))
        elif path.name == "points.csv":
            path.write_text("Name,Row,Column\n0.jpg,20,20\n")
        elif path.suffix == ".csv":
            path.write_text(f"image,label\nphotos/19.jpg,{LEAVES[0]}\n")
        elif path.suffix == ".txt":
            path.write_text("\n".join(BIRDS))
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.write(self.add_picture(Path("zipped.jpg")))

    def add_picture(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            self.pictures += 1
            tiny.picture(list(tiny.COLOURS)[self.pictures % 3], self.pictures).save(path)
        return path


def filled_in(sheet):
    """Answer the first questions of a sheet, and so leave some images for later examples."""
    if sheet.startswith("{") or not sheet:
        return sheet
    rows = csv.DictReader(io.StringIO(sheet.removeprefix("\ufeff")))
    filled = io.StringIO()
    writer = csv.DictWriter(filled, rows.fieldnames)
    writer.writeheader()
    for at, row in enumerate(rows):
        writer.writerow(row | {"label": (row.get("model_label") or "none of these") if at < 4 else ""})
    return filled.getvalue()


def parse(words):
    command = typer.main.get_command(app)
    words = options.with_ray_address(words)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("ratta", words)
