"""How long a project takes from a label to the next batch, and how much memory, as the archive grows.

The archives are synthetic: perturbed vectors of real ones, which bring their classes' text weights. The peer
is scikit-learn's logistic regression with the least margin, the plainest way to do the same, over the same
blocks of the index. Times are processor seconds. It needs Linux, and 16 GB of disk for ten million images.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from unittest import mock

import archives
import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from tables import print_table

from ratta import Index, Project
from ratta._core.arrays import Array, unit
from ratta._core.learning.survey import TextWeights
from ratta._project import text_weights

SOURCES = ("fruit", "flowers", "birds", "pets", "aerial", "landuse", "textures", "hands", "steel")
"""Their classes are taken in this order."""
BLOCK = 50_000
NOISE = 0.2
"""The length of the perturbation: about the distance between two near photos."""
ID_BYTES = 32
ROUNDS = 10
BATCH = 10
GOAL = 95
MOST_WITH_A_GOAL = 1_000_000
"""Images. An audit begins with a pass that answers for them all, which is slow on more."""


def real_images(arguments: argparse.Namespace, classes: int) -> tuple[Array, Array, TextWeights]:
    """Return the vectors and the truth of the first `classes` classes, and their text weights."""
    real = [archives.load_archive(arguments, name) for name in SOURCES]
    starts = np.cumsum([0, *(len(each.classes) for each in real)])
    truth = np.concatenate([each.truth + start for each, start in zip(real, starts, strict=False)])
    weights = np.concatenate([each.names.weights for each in real])[:classes]
    vectors = np.concatenate([each.vectors for each in real])
    return vectors[truth < classes], truth[truth < classes], TextWeights(weights, real[0].names.anything)


def build(arguments: argparse.Namespace, size: int, classes: int, file: Path) -> None:
    """Row N is a copy of the real image N modulo their number, and has N as its source."""
    import torch  # It narrows to float16 many times as fast as NumPy does.

    real, _, names = real_images(arguments, classes)
    folder = Path(arguments.work, f"teaching-{size}-{classes}")
    index = Index.open(folder, create=True, model=arguments.model, backend="torch")
    store = index.store
    noise = NOISE * unit(np.random.default_rng(0).standard_normal((BLOCK, real.shape[1]), np.float32))
    with store.place.sole_writer():
        for start in range(store.count(), size, BLOCK):
            random = np.random.default_rng(start)
            rows = np.arange(start, min(size, start + BLOCK))
            vectors = torch.from_numpy(real[rows % len(real)] + noise[random.permutation(len(rows))])
            digits = random.bytes(ID_BYTES * len(rows)).hex()
            columns = {
                "id": [digits[at : at + 2 * ID_BYTES] for at in range(0, len(digits), 2 * ID_BYTES)],
                "vector": pa.FixedSizeListArray.from_arrays(vectors.half().numpy().ravel(), real.shape[1]),
                "source": pa.array(rows).cast(pa.string()).cast(pa.binary()),
            }
            cells = [columns.get(field.name, pa.nulls(len(rows), field.type)) for field in store.schema]
            store.append(pa.table(cells, schema=store.schema))
        store.tidy()
    with mock.patch.object(text_weights, "embed", return_value=names):
        Project.create(file, [f"class {number}" for number in range(classes)], index)


def measure(arguments: argparse.Namespace, size: int, classes: int, file: Path) -> list[str]:
    _, truth, _ = real_images(arguments, classes)
    project = Project.open(file)
    started = time.process_time()
    project.next(BATCH)
    survey = time.process_time() - started
    labels: dict[int, int] = {}

    def rounds() -> list[float]:
        seconds = []
        questions = project.next(BATCH)
        for _ in range(ROUNDS):
            labels.update({int(each.image): truth[int(each.image) % len(truth)] for each in questions})
            started = time.process_time()
            project.label({each.id: f"class {labels[int(each.image)]}" for each in questions})
            questions = project.next(BATCH)
            seconds.append(time.process_time() - started)
        return seconds

    ours = median(rounds())
    with_goal = ["", ""]
    if size <= MOST_WITH_A_GOAL:
        project.goal(accuracy=GOAL)
        seconds = rounds()
        with_goal = [f"{median(seconds):.2f}", f"{max(seconds):.2f}"]
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e6
    peer = peer_seconds(project, labels)
    cells = [f"{figure:.2f}" for figure in (ours, peer, ours / peer, survey, peak)]
    return [f"{size:,}", str(classes), *cells[:3], *with_goal, *cells[3:]]


def peer_seconds(project: Project, labels: dict[int, int]) -> float:
    images = project.images()
    started = time.process_time()
    peer = LogisticRegression().fit(images.embeddings(np.array(list(labels))), list(labels.values()))
    margins = [
        np.diff(np.partition(peer.predict_proba(each.embeddings), -2)[:, -2:]) for each in images.blocks()
    ]
    np.argpartition(np.concatenate(margins).ravel(), BATCH)
    return time.process_time() - started


if __name__ == "__main__":
    options = archives.parser(__doc__)
    usual = ["10000:15", "100000:15", "1000000:300", "10000000:15"]
    options.add_argument("--sizes", nargs="+", default=usual, metavar="IMAGES:CLASSES")
    arguments = options.parse_args()
    timings = [
        "Label to next batch, s",
        "Peer, s",
        "Ratio",
        "With a goal, s",
        "Its longest, s",
        "Survey, once, s",
    ]
    table = [["Images", "Classes", *timings, "Peak memory, GB"]]
    for each in arguments.sizes:
        shape = list(map(int, each.split(":")))
        # Each step has a process of its own, so that the peak is the project's alone.
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            pool.submit(build, arguments, *shape, Path(scratch, "project")).result()
            table.append(pool.submit(measure, arguments, *shape, Path(scratch, "project")).result())
    print_table(table)
