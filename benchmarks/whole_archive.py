"""`classify --speed` on 5,000 new images: the whole process, with no image cached, beside the plain tower.

The images are those of some tasks in one archive. The rest are the pile of a classifier with no labels.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import archives
import numpy as np
import tasks
from speed import plain_tower, seconds
from staging import paths_of
from tables import print_table

from ratta import Classifier, Index
from ratta._encoders.devices.machine import describe_machine

PEER_IMAGES = 48


def prepare(arguments: argparse.Namespace, scratch: Path) -> dict[str, str]:
    """Makes `images/` and `classifier`, and gives the class of each image."""
    classes = {}
    labelled = []
    for archive in archives.load_archives(arguments):
        tasks.use_cache(arguments, archive.name)
        classes |= json.loads((arguments.data / archive.name / "descriptions.json").read_text())
        labelled += zip(
            paths_of(arguments, archive.name), np.array(archive.classes)[archive.truth], strict=True
        )
    order = np.random.default_rng(0).permutation(len(labelled))
    index = Index.open(scratch / "index", create=True, model=arguments.model, backend=arguments.backend)
    index.add([labelled[at][0] for at in order[arguments.images :]])
    Classifier(classes, index).save(scratch / "classifier")
    (scratch / "images").mkdir()
    for at in order[: arguments.images]:
        (scratch / "images" / f"{at}.jpg").symlink_to(labelled[at][0].resolve())
    print(f"{len(classes)} classes, and a pile of {len(index):,}")
    return {f"{at}.jpg": labelled[at][1] for at in order[: arguments.images]}


def classify(
    arguments: argparse.Namespace, scratch: Path, speed: str, cache: Path
) -> tuple[float, list[dict]]:
    command = [sys.executable, "-m", "ratta", "classify", scratch / "images", "-o", scratch / "answers.csv"]
    command += ["--classifier", scratch / "classifier", "--speed", speed, "--backend", arguments.backend]
    environment = os.environ | {"RATTA_CACHE_DIR": str(cache)}
    spent = seconds(subprocess.run, command, check=True, env=environment)
    return spent, list(csv.DictReader((scratch / "answers.csv").read_text().splitlines()))


def main() -> None:
    options = tasks.parser(__doc__, ("flowers", "birds", "pets"))
    options.add_argument("--images", type=int, default=5000)
    options.add_argument("--speeds", nargs="+", default=["fast", "fastest"])
    options.set_defaults(supplied=True)
    arguments = options.parse_args()
    warm = tasks.cache_folder(arguments)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        truth = prepare(arguments, scratch)

        def top1(answers: list[dict]) -> str:
            return (
                f"{100 * np.mean([each['label'] == truth[Path(each['image']).name] for each in answers]):.1f}"
            )

        _, exact = classify(arguments, scratch, "exact", warm)
        rows = [["`--speed`", "An image, ms", "The plain tower, ms", "Ratio", "Top-1"]]
        rows.append(["exact, on supplied vectors", "", "", "", top1(exact)])
        tower = plain_tower(arguments.model)
        for speed in arguments.speeds:
            cold = shutil.copytree(
                warm, scratch / speed, ignore=shutil.ignore_patterns("embeddings*", "archives*")
            )
            before = seconds(tower, PEER_IMAGES)
            spent, answers = classify(arguments, scratch, speed, cold)
            peer = (before + seconds(tower, PEER_IMAGES)) / (2 * PEER_IMAGES)
            ours = spent / len(answers)
            rows.append(
                [speed, f"{1e3 * ours:.0f}", f"{1e3 * peer:.0f}", f"{peer / ours:.2f}x", top1(answers)]
            )
            print(describe_machine("cpu"))
            print_table(rows)


if __name__ == "__main__":
    main()
