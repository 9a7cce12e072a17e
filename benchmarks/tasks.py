"""The labelled tasks that the accuracy benchmarks share.

A data folder has `distractors/` and a folder for each task, with `descriptions.json`, `template.txt`,
`test/<class>/`, `pile/` and `pile_truth.csv`. The truth builds piles with gaps, and no method sees it.
`embeddings/` may hold SigLIP2 vectors of the images and texts, with which `--supplied` fills a cache.
"""

import argparse
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch

from ratta import Settings
from ratta._base.samples import Sample
from ratta._encoders.cache import Entry
from ratta._encoders.encoder import Encoder
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._index.view import ArrayView, IndexView
from ratta._inputs.files.folders import ImageFiles
from ratta._inputs.images.decoder import file_id
from ratta._research.bench import metrics
from ratta._research.bench.bench import Bench
from ratta._research.bench.evaluate import Trial
from ratta._research.bench.tables import with_interval
from ratta._research.tensors import unit
from ratta._setup.queries import QueryEncoder
from ratta._setup.setup import NamedParts

TASKS = ("flowers", "pets", "birds", "aerial", "landuse", "textures")
STANDARD_ERRORS = 1.96
"""On each side of a 95% interval."""


def parser(description: str | None, tasks: Sequence[str] = TASKS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder that tasks.py describes")
    parser.add_argument("--tasks", nargs="+", default=tasks)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--supplied", action="store_true", help="fill the cache from DATA/embeddings")
    parser.add_argument("--work", default="benchmarks/work", help="a folder for the cache")
    return parser


def cache_folder(arguments: argparse.Namespace) -> Path:
    return Path(arguments.work, "supplied" if arguments.supplied else "own")


def use_cache(arguments: argparse.Namespace, task: str) -> None:
    use_cache_with(arguments, [task, "distractors", f"{task}_text"])


def use_cache_with(arguments: argparse.Namespace, parts: Iterable[str]) -> None:
    """`parts` name the files in `embeddings/` that `--supplied` puts into it."""
    os.environ["RATTA_CACHE_DIR"] = str(cache_folder(arguments))
    if arguments.supplied:
        for part in parts:
            _fill_cache(arguments.data, part, arguments.backend)


def named_task(arguments: argparse.Namespace, name: str) -> NamedParts:
    """The task's classes and template, with no index."""
    folder = arguments.data / name
    return NamedParts(
        classes=folder / "descriptions.json",
        template=(folder / "template.txt").read_text().strip(),
        model=arguments.model,
        runtime=Runtime(backend=arguments.backend),
    )


def open_task(
    arguments: argparse.Namespace, name: str, limit: int | None = None, distractors: bool = True
) -> Bench:
    """A bench on the task's test images and its own pile. With the distractors, that is the full pile."""
    use_cache(arguments, name)
    trial = Trial(arguments.data / name / "test", named_task(arguments, name))
    folders = [arguments.data / name / "pile"]
    if distractors:
        folders.append(arguments.data / "distractors")
    trial.setup.view = view_of(trial.setup.encoder, folders)
    return trial.bench(Settings(), limit)


def view_of(encoder: Encoder, paths: Iterable[Path]) -> ArrayView:
    nothing = ArrayView(np.empty((0, encoder.identity.dimension)))
    encoded = list(QueryEncoder(encoder, nothing).encode(ImageFiles(list(paths)), keep=True))
    vectors = np.stack([image.views[0] for image in encoded])
    samples = [Sample(image.id, image.path) for image in encoded]
    return ArrayView(vectors, samples)


def vectors_of(view: IndexView) -> torch.Tensor:
    """[images, dim]."""
    return torch.from_numpy(view.embeddings(np.arange(len(view))))


def query_vectors(bench: Bench) -> torch.Tensor:
    """[test images, dim]."""
    return torch.from_numpy(np.concatenate([query.views for query in bench.queries]))


def mean_with_interval(values_by_task: list[np.ndarray], sign: str = "") -> str:
    """The mean over tasks of a value for each image, in percent. The interval is over images, not tasks."""
    mean = np.mean([metrics.percent(values) for values in values_by_task])
    variance = sum(values.var(ddof=1) / len(values) for values in values_by_task)
    spread = 100 * STANDARD_ERRORS * np.sqrt(variance) / len(values_by_task)
    return with_interval(mean, (mean - spread, mean + spread), sign)


@cache
def _fill_cache(data: Path, part: str, backend: str) -> None:
    supplied = np.load(data / "embeddings" / f"{part}.npz")
    vectors = unit(torch.from_numpy(supplied["embedding"]).float()).numpy()
    if "text" in supplied:
        kind = "text"
        keys = [" ".join(text.split()) for text in supplied["text"]]
    else:
        kind = "image"
        keys = [file_id(str(data / path)) for path in supplied["path"]]
    entries = dict(zip(keys, map(Entry, vectors), strict=True))
    load_encoder(DEFAULT_MODEL, Runtime(backend=backend)).cache.put(kind, entries)
