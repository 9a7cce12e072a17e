"""How long a project takes from a label to the next batch, as the archive grows.

The archives are synthetic: perturbed vectors of one specialist archive. The peer is scikit-learn's logistic
regression with the least margin, the plainest way to do the same. It needs Linux.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import archives
import numpy as np
import pyarrow as pa
import tasks
from sklearn.linear_model import LogisticRegression
from tables import print_table

from ratta import Project
from ratta._core.arrays import unit
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._project.images import Images

ARCHIVE = "fruit"
BLOCK = 50_000
NOISE = 0.2
"""The length of the perturbation: about the distance between two near photos."""
ID_BYTES = 32
ROUNDS = 10
BATCH = 10
GIGABYTE = 1e9


def folder_for(arguments: argparse.Namespace, size: int) -> Path:
    return Path(arguments.work, f"teaching-{size}")


def build(arguments: argparse.Namespace, size: int, file: Path) -> None:
    """Row N is a copy of the real image N modulo their number."""
    real = archives.load_archive(arguments, ARCHIVE)
    tasks.use_cache_with(arguments, [])
    runtime = Runtime(backend=arguments.backend)
    store = Index(folder_for(arguments, size), runtime, arguments.model, create=True).store
    with store.place.sole_writer():
        for start in range(store.count(), size, BLOCK):
            random = np.random.default_rng(start)
            rows = np.arange(start, min(size, start + BLOCK))
            noise = unit(random.standard_normal((len(rows), real.vectors.shape[1]), np.float32))
            vectors = unit(real.vectors[rows % len(real.vectors)] + NOISE * noise).astype(np.float16)
            columns = {
                "id": [random.bytes(ID_BYTES).hex() for _ in rows],
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
                "source": [str(row).encode() for row in rows],
                "caption": pa.nulls(len(rows), pa.string()),
                "thumbnail": pa.nulls(len(rows), pa.binary()),
            }
            store.append(pa.table(columns, schema=store.schema))
    template = (arguments.data / "specialist" / ARCHIVE / "template.txt").read_text().strip()
    Project.create(file, real.classes, folder_for(arguments, size), template=template)


def measure(arguments: argparse.Namespace, size: int, file: Path) -> list[str]:
    real = archives.load_archive(arguments, ARCHIVE)
    project = Project.open(file)
    started = time.perf_counter()
    questions = project.next(BATCH)
    survey = time.perf_counter() - started
    rows: list[int] = []
    ours = []
    for _ in range(ROUNDS):
        rows += [int(each.image) for each in questions]
        labels = {each.id: real.classes[real.truth[int(each.image) % len(real.truth)]] for each in questions}
        started = time.perf_counter()
        project.label(labels)
        questions = project.next(BATCH)
        ours.append(time.perf_counter() - started)
    peak = 1000 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    vectors = Images(Index(folder_for(arguments, size), Runtime())).read_vectors()
    truth = real.truth[np.array(rows) % len(real.truth)]
    peer = median(peer_seconds(vectors, rows, truth) for _ in range(ROUNDS))
    figures = (median(ours), peer, median(ours) / peer, survey, (peak - vectors.nbytes) / GIGABYTE)
    return [f"{size:,}", *(f"{figure:.2f}" for figure in figures)]


def peer_seconds(vectors: np.ndarray, rows: list[int], labels: np.ndarray) -> float:
    started = time.perf_counter()
    ranked = np.sort(LogisticRegression().fit(vectors[rows], labels).predict_proba(vectors))
    np.argpartition(ranked[:, -1] - ranked[:, -2], BATCH)
    return time.perf_counter() - started


if __name__ == "__main__":
    options = tasks.parser(__doc__)
    options.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    arguments = options.parse_args()
    table = [
        ["Images", "Label to next batch, s", "Peer, s", "Ratio", "Survey, once, s", "GB above the vectors"]
    ]
    for size in arguments.sizes:
        # Each step has a process of its own, so that the peak is the project's alone.
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            pool.submit(build, arguments, size, Path(scratch, "project")).result()
            table.append(pool.submit(measure, arguments, size, Path(scratch, "project")).result())
    print_table(table)
