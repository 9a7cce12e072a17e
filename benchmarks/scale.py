"""Time and memory as the index and the class list grow. The indexes are synthetic: perturbed real vectors.

It needs Linux, 1.6 GB of disk for each million vectors and, for the part `retrieval`, faiss-cpu.
"""

import argparse
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from tables import print_table
from tasks import TASKS, named_task, parser, use_cache
from torch import Tensor

from ratta import Classifier, Settings
from ratta._classifier.choices import Choices
from ratta._classifier.compiled import CompiledSetup, compile_classifier
from ratta._encoders.devices.machine import describe_machine
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._index.view import ArrayView
from ratta._inputs.classes.reader import Classes
from ratta._inputs.files.folders import ImageFiles
from ratta._model.examples import Examples
from ratta._model.prior import Prior
from ratta._research.ra_tta import steps
from ratta._research.ra_tta.method import UNPROVED, RaTta
from ratta._research.running import query_of
from ratta._research.tensors import unit
from ratta._setup.queries import Encoded, Needs
from ratta._setup.setup import NamedSetup, Setup
from ratta.methods import Query, Task

TASK = "birds"
SIZES = (10_000, 1_000_000, 10_000_000)
BLOCK = 250_000
ID_BYTES = 32
NOISE = 0.5
"""A length. It leaves a cosine of about 0.9 to the real vector, as two photos of one species have."""

TURNS = 4
IMAGES_A_TURN = 8

RETRIEVAL_SIZE = 1_000_000
RETRIEVAL_STRIDE = 5
"""One in this many test images is searched for."""

CLASSES = 1000
DESCRIPTIONS_A_CLASS = 50
IMAGES_A_CLASS = 100
LEANING = 0.4
"""A length: how far a class's images and texts lean towards its direction."""
ANSWERS_TIMED = 100


def supplied(data: Path, *parts: str) -> Tensor:
    """The vectors of some parts of the data, less those of test images."""
    kept = []
    for part in parts:
        arrays = np.load(data / "embeddings" / f"{part}.npz")
        vectors = arrays["embedding"]
        if "path" in arrays:
            vectors = vectors[["/test/" not in path for path in arrays["path"]]]
        kept.append(vectors)
    return unit(torch.from_numpy(np.concatenate(kept)).float())


def perturbed(real: Tensor, count: int) -> Tensor:
    dimension = real.shape[1]
    noise = torch.randn(count, dimension).mul_(NOISE / dimension**0.5)
    originals = real[torch.randint(len(real), (count,))]
    return unit(noise.add_(originals))


def synthetic_columns(real: Tensor, count: int, seed: int) -> dict[str, Any]:
    torch.manual_seed(seed)
    vectors = perturbed(real, count).half().numpy()
    digits = np.random.default_rng(seed).bytes(ID_BYTES * count)
    return {
        "id": [digits[at : at + ID_BYTES].hex() for at in range(0, len(digits), ID_BYTES)],
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        "source": [b"synthetic"] * count,
    }


def synthetic_index(arguments: argparse.Namespace, size: int) -> Path:
    path = Path(arguments.work, f"synthetic-{size}.index")
    store = Index(path, Runtime(), create=True).store
    real = supplied(arguments.data, *TASKS, "distractors")
    with store.place.sole_writer():
        for start in range(store.count(), size, BLOCK):
            columns = synthetic_columns(real, min(BLOCK, size - start), seed=start)
            empty = {field.name: pa.nulls(len(columns["id"]), field.type) for field in store.schema}
            store.append(pa.table(empty | columns, schema=store.schema))
        store.tidy()
    return path


def setup_on(arguments: argparse.Namespace, size: int) -> NamedSetup:
    use_cache(arguments, TASK)
    index = synthetic_index(arguments, size)
    return NamedSetup(replace(named_task(arguments, TASK), index=index))


def alone(work: Callable[..., list[str]], *arguments: Any) -> list[str]:
    """In a process of its own, with that process's peak memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., list[str]], *arguments: Any) -> list[str]:
    cells = work(*arguments)
    status = Path("/proc/self/status").read_text()
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", status)
    return [*cells, f"{int(kilobytes) / 1e6:.1f}"]


def prepare(arguments: argparse.Namespace, size: int) -> list[str]:
    setup = setup_on(arguments, size)
    names = setup.texts().names()
    view = setup.view.uncached()

    started = time.perf_counter()
    Prior.fit(view, names)
    return [f"{time.perf_counter() - started:.1f}"]


def growth(arguments: argparse.Namespace) -> None:
    classifiers = {size: Classifier(setup_on(arguments, size)) for size in arguments.sizes}
    files = [Path(path).read_bytes() for path in ImageFiles([arguments.data / TASK / "test"])]
    times: dict[int, list[float]] = {size: [] for size in classifiers}
    for turn in range(1 + TURNS):
        first = turn * IMAGES_A_TURN
        # A byte after the end makes an image new to the cache.
        images = [content + b" " for content in files[first : first + IMAGES_A_TURN]]
        for size, classifier in classifiers.items():
            started = time.perf_counter()
            list(classifier.predict_many(images))
            if turn:  # The first only warms up.
                times[size].append((time.perf_counter() - started) / IMAGES_A_TURN)
    baseline = median(times[arguments.sizes[0]])
    rows = [["Vectors", "File to answer, ms", "Ratio", "Building the pool, s", "Its peak, GB"]]
    for size, turns in times.items():
        typical = median(turns)
        preparing = alone(prepare, arguments, size)
        rows.append([f"{size:,}", f"{1e3 * typical:.0f}", f"{typical / baseline:.2f}x", *preparing])
    print_table(rows)


def retrieval(arguments: argparse.Namespace) -> None:
    import faiss

    setup = setup_on(arguments, RETRIEVAL_SIZE)
    method = RaTta(Task(setup, Settings()))
    flat = faiss.IndexFlatIP(setup.view.dimension)
    for block in setup.view.blocks():
        flat.add(block.embeddings)
    files = list(ImageFiles([arguments.data / TASK / "test"]))[::RETRIEVAL_STRIDE]
    queries = [query_of(image) for image in setup.encode(files, Needs(method.views), keep=True)]
    race(method, flat, queries)
    prove_compiled(setup, queries, Path(arguments.work, "synthetic.classifier"))


def race(method: RaTta, flat: Any, queries: list[Query]) -> None:
    ours = []
    theirs = []
    same = []
    for query in queries:
        groups = steps.surviving_groups(method.choose(query), method.bank.labels, method.needed)
        if not groups:
            continue
        prototypes = torch.stack([method.prototype(group) for group in groups.values()]).numpy()
        started = time.perf_counter()
        found, _ = method.retrieve(query, groups)
        between = time.perf_counter()
        _, their_rows = flat.search(prototypes, method.settings.neighbours)
        theirs.append(time.perf_counter() - between)
        ours.append(between - started)
        for near, rows in zip(found.values(), their_rows.tolist(), strict=True):
            same.append(set(near.rows.tolist()) == set(rows))
    print(
        f"{len(ours)} images: ratta {1e3 * np.mean(ours):.2f} ms, FAISS {1e3 * np.mean(theirs):.0f} ms, "
        f"{sum(theirs) / sum(ours):.0f}x. The same neighbours in {sum(same)} of {len(same)} searches."
    )


def prove_compiled(setup: NamedSetup, queries: list[Query], file: Path) -> None:
    compile_classifier(setup, ["ratta"], Settings(), Choices(), file)
    method = RaTta(Task(CompiledSetup(file, None, Runtime()), Settings()))
    unproved = sum(UNPROVED in answer.notes for answer in method.answer_all(queries))
    megabytes = file.stat().st_size / 1e6
    print(f"From a compiled file of {megabytes:.0f} MB, {unproved} of {len(queries)} were not proved.")


class LeaningEncoder:
    """Stands in for a model. A text that starts with a class's number leans towards that class."""

    logit_scale = 100
    can_pool = False
    device = "cpu"

    def __init__(self, real_texts: Tensor, leanings: Tensor) -> None:
        self._real_texts = real_texts
        self._leanings = leanings

    def embed_texts(self, texts: list[str], keep: bool) -> tuple[np.ndarray, int]:
        vectors = perturbed(self._real_texts, len(texts))
        for vector, text in zip(vectors, texts, strict=True):
            first_word = text.split()[0]
            if first_word.isdigit():
                vector += self._leanings[int(first_word)]
        return unit(vectors).numpy(), 0


def many_classes(arguments: argparse.Namespace, name: str) -> list[str]:
    """A class is a direction that its images and descriptions all lean towards."""
    torch.manual_seed(0)
    real_images = supplied(arguments.data, TASK)
    dimension = real_images.shape[1]
    leanings = LEANING * unit(torch.randn(CLASSES, dimension))
    images = perturbed(real_images, CLASSES * IMAGES_A_CLASS).view(CLASSES, IMAGES_A_CLASS, dimension)
    images = unit(images + leanings[:, None]).flatten(0, 1)
    names = tuple(map(str, range(CLASSES)))
    descriptions = tuple(tuple(f"{each} {at}" for at in range(DESCRIPTIONS_A_CLASS)) for each in names)
    setup = Setup().changed(
        classes=Classes(names, descriptions),
        templates=["{}"],
        encoder=LeaningEncoder(supplied(arguments.data, f"{TASK}_text"), leanings),
        view=ArrayView(images.numpy()),
        examples=Examples.none(dimension),
    )

    started = time.perf_counter()
    classifier = Classifier(setup, method=name)
    prepared = time.perf_counter()
    for image in images[:: len(images) // ANSWERS_TIMED]:
        views = image.expand(1 + classifier.needs.views.count, -1)
        next(classifier.posteriors([Encoded(None, views.contiguous().numpy(), "new")]))
    an_answer = (time.perf_counter() - prepared) / ANSWERS_TIMED
    engine = classifier._engine
    cited = len(np.unique(engine.method.gathered.rows if name == "ratta" else engine.prior.rows))
    return [f"`{name}`", f"{cited:,}", f"{prepared - started:.0f}", f"{1e3 * an_answer:.1f}"]


def classes(arguments: argparse.Namespace) -> None:
    rows = [alone(many_classes, arguments, name) for name in ("ratta-plus", "ratta")]
    print_table([["Method", "Pool", "Preparing, s", "An answer, ms", "Peak, GB"], *rows])


def main() -> None:
    parts = {"growth": growth, "retrieval": retrieval, "classes": classes}
    options = parser(__doc__)
    options.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = options.parse_args()
    print(describe_machine("cpu"))
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
