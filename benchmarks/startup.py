"""One new image through a whole process, with warm caches, beside a transformers pipeline script.

It needs a system with `wait4`. What it prepares stays in `--work`, so a second run is quicker.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tables import print_table
from tasks import cache_folder, named_task, parser, use_cache

from ratta import Index, Project
from ratta._encoders.devices.machine import describe_machine
from ratta._inputs.files.folders import ImageFiles

LABELS = 50
NEW_BYTES = 16
"""After the end of a photo, they make it one that no cache has seen."""
BYTES_A_RUSAGE_UNIT = 1 if sys.platform == "darwin" else 1024
PEER = "The transformers pipeline"
PIPELINE = """
import json, sys, transformers
classify = transformers.pipeline("zero-shot-image-classification", sys.argv[1])
print(classify(sys.argv[3], candidate_labels=list(json.load(open(sys.argv[2])))))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*arguments: object) -> Cost:
    """A child starts with its parent's peak, so this process loads no model."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {arguments}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * BYTES_A_RUSAGE_UNIT / 1e6)


def prepare(arguments: argparse.Namespace, work: Path) -> int:
    """An index, a project with labels, and its compiled file. Gives the size of the index."""
    task = arguments.tasks[0]
    use_cache(arguments, task)
    folder = arguments.data / task
    named = named_task(arguments, task)
    index = Index.open(work / "index", create=True, model=arguments.model, backend=arguments.backend)
    if not (work / "task.classifier").exists():
        index.add([folder / "pile", arguments.data / "distractors"])
        (work / "task.ratta").unlink(missing_ok=True)
        project = Project.create(work / "task.ratta", named.classes, index, template=named.template)
        truth = list(csv.DictReader((folder / "pile_truth.csv").read_text().splitlines()))
        some = truth[:: max(1, len(truth) // LABELS)]
        project.label({folder / "pile" / row["file"]: row["class"] for row in some})
        project.classifier().save(work / "task.classifier")
    return len(index)


def calls(arguments: argparse.Namespace, work: Path) -> dict[str, list[object]]:
    """Each lacks only the image."""
    named = named_task(arguments, arguments.tasks[0])
    classify = ["-m", "ratta", "classify", "--backend", arguments.backend]
    on_index = ["--classes", named.classes, "--template", named.template, "--index", work / "index"]
    return {
        "`--classifier`": [*classify, "--classifier", work / "task.classifier"],
        "`--project`": [*classify, "--project", work / "task.ratta"],
        "`--classes --index`": [*classify, *on_index],
        PEER: ["-c", PIPELINE, arguments.model, named.classes],
    }


def race(contestants: dict[str, list[object]], photo: Path, rounds: int) -> dict[str, Cost]:
    """They take turns. The first round warms the caches, and is not counted."""
    costs = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        image = Path(scratch, photo.name)
        for _ in range(1 + rounds):
            for name, call in contestants.items():
                image.write_bytes(photo.read_bytes() + os.urandom(NEW_BYTES))
                costs[name].append(cost_of(*call, image))
    return {
        name: Cost(median(each.seconds for each in runs), max(each.megabytes for each in runs))
        for name, (_, *runs) in costs.items()
    }


def main() -> None:
    options = parser(__doc__, tasks=["pets"])
    options.add_argument("--rounds", type=int, default=3)
    arguments = options.parse_args()
    task = arguments.tasks[0]
    os.environ["RATTA_CACHE_DIR"] = str(cache_folder(arguments))
    work = cache_folder(arguments) / f"startup-{task}"
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        images = apart.submit(prepare, arguments, work).result()
    photo = Path(next(iter(ImageFiles([arguments.data / task / "test"]))))
    costs = race(calls(arguments, work), photo, arguments.rounds)
    rows = [["One image, whole process", "Seconds", "Share of the pipeline's", "Peak, MB"]]
    for name, (seconds, megabytes) in costs.items():
        rows.append([name, f"{seconds:.2f}", f"{seconds / costs[PEER].seconds:.2f}", f"{megabytes:,.0f}"])
    print(f"{describe_machine('cpu')}; {task}, with an index of {images:,} images")
    print_table(rows)


if __name__ == "__main__":
    main()
