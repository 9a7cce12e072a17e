"""How often an exported ONNX file, in onnxruntime, gives the label that `classify` gives.

Each task is compiled with its full pile, and exported. Both sides then start from the test image's file:
`--supplied` stands in only for the pile and the texts. Answers are kept in the work folder, so a run resumes.
Delete its folder `onnx` after a change to ratta.
"""

import argparse
import csv
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tasks
from PIL import Image, ImageOps
from tables import print_table

from ratta import Classifier, Settings
from ratta._base.files import write_bytes
from ratta._base.work import progress
from ratta._classifier.choices import Choices
from ratta._classifier.compiled import CompiledSetup, compile_classifier
from ratta._encoders.runtime import Runtime
from ratta._setup.setup import NamedSetup
from ratta._workflows.onnx_export.exporting import export_onnx

METHOD = "ratta-plus"


def write_examples(task: Path, count: int, path: Path) -> Path:
    """The first `count` pile images of each class, as a user would label them."""
    files = defaultdict(list)
    with (task / "pile_truth.csv").open(newline="") as truth:
        for row in csv.DictReader(truth):
            files[row["class"]].append((task / "pile" / row["file"]).resolve())
    rows = [(file, name) for name, some in files.items() for file in some[:count]]
    with path.open("w", newline="") as table:
        csv.writer(table).writerows([("image", "label"), *rows])
    return path


def compile_task(arguments: argparse.Namespace, name: str, path: Path) -> None:
    tasks.use_cache(arguments, name)
    folder = arguments.data / name
    named = tasks.named_task(arguments, name)
    if arguments.labels:
        named = replace(named, examples=write_examples(folder, arguments.labels, path.with_suffix(".csv")))
    setup = NamedSetup(named)
    setup.view = tasks.view_of(setup.encoder, [folder / "pile", arguments.data / "distractors"])
    compile_classifier(setup, [METHOD], Settings(), Choices(), path)


def compare(compiled: Path, images: list[Path], backend: str) -> Iterator[dict]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The two sides share the cores.
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "exported.onnx")
        export_onnx(CompiledSetup(compiled, None, Runtime(backend=backend)), METHOD, Choices(), exported)
        session = onnxruntime.InferenceSession(exported, options)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    classifier = Classifier.load(compiled, top_k=len(classes), backend=backend)
    for path, ours in zip(images, classifier.predict_many(images), strict=True):
        with Image.open(path) as image:
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        (scores,), (label,) = session.run(None, {"image": pixels[None]})
        yield {
            "classify": ours.label,
            "onnx": classes[label] if label >= 0 else None,
            "gap": max(abs(each.score - float(scores[classes.index(each.label)])) for each in ours.top),
        }


def answers_for(arguments: argparse.Namespace, name: str) -> list[dict]:
    source = "supplied" if arguments.supplied else "own"
    run = f"{Path(arguments.model).name}-{arguments.backend}-{source}-{arguments.labels}"
    folder = Path(arguments.work, "onnx", run, name)
    folder.mkdir(parents=True, exist_ok=True)
    images = sorted((arguments.data / name / "test").glob("*/*"))[:: arguments.every]
    kept = {image: folder / f"{image.parent.name}-{image.name}.json" for image in images}
    if missing := [image for image in images if not kept[image].exists()]:
        compiled = folder / "task.classifier"
        if not compiled.exists():
            compile_task(arguments, name, compiled)
        # Not the cache that `--supplied` fills, which has the test images too.
        os.environ["RATTA_CACHE_DIR"] = str(Path(arguments.work, "onnx", "cache"))
        with progress(name, len(missing)) as bar:
            for image, answer in zip(missing, compare(compiled, missing, arguments.backend), strict=True):
                write_bytes(kept[image], json.dumps(answer).encode())
                bar.update()
    return [json.loads(path.read_bytes()) for path in kept.values()]


def row(title: str, answers: list[dict]) -> list[str]:
    same = sum(answer["classify"] == answer["onnx"] for answer in answers)
    gap = max(answer["gap"] for answer in answers)
    return [title, f"{len(answers):,}", f"{same:,}", f"{100 * same / len(answers):.2f}", f"{gap:.1e}"]


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth test image")
    parser.add_argument("--labels", type=int, default=0, help="teach with so many pile images of each class")
    arguments = parser.parse_args()
    by_task = {name: answers_for(arguments, name) for name in arguments.tasks}
    by_task["all"] = [answer for answers in by_task.values() for answer in answers]
    header = ["Task", "Images", "Same label", "Agreement, %", "Largest gap in a score"]
    print_table([header, *(row(name, answers) for name, answers in by_task.items())])


if __name__ == "__main__":
    main()
