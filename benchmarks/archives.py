"""Labelled archives as arrays, for the benchmarks of learning from labels.

Beside the tasks of tasks.py, whose test images and pile make one archive, the data folder has
`specialist/<name>/` with `classes.txt`, `template.txt` and `images/<class>/`, and for `--supplied` their
`vectors.npz`. `cars` exists only as `embeddings/cars_only.npz`. Each is kept under `--work` once loaded.
"""

import argparse
import csv
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tasks

from ratta._base.files import replacement
from ratta._base.work import batched
from ratta._core.arrays import LAYERS, Array, Columns, unit
from ratta._core.learning.survey import TextWeights
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.pictures import Picture
from ratta._inputs.labels.labelled import match_labels
from ratta._setup.setup import NamedParts, NamedSetup

SPECIALIST = ("steel", "leaves", "hands", "fruit", "waste-web", "waste")
ARCHIVES = (*SPECIALIST, *tasks.TASKS)
GROUPS = ("specialist", "older")
CARS = "cars"


@dataclass(frozen=True)
class LabelledArchive:
    name: str
    classes: tuple[str, ...]
    names: TextWeights
    vectors: Array
    """[images, dim]: unit rows, in float32."""
    truth: Array
    """[images]: positions among the classes."""
    is_test: Array
    """[images]: in an older task, whether it is a test image and not of the pile. Otherwise true."""

    @property
    def group(self) -> str:
        return "specialist" if self.name in SPECIALIST else "older"


def parser(description: str | None) -> argparse.ArgumentParser:
    """That of tasks.py, with all twelve archives as the usual `--tasks`."""
    return tasks.parser(description, ARCHIVES)


def load_archives(arguments: argparse.Namespace, cars: bool = False) -> list[LabelledArchive]:
    """Those of `--tasks`."""
    return [load_archive(arguments, name) for name in [*arguments.tasks, *[CARS] * cars]]


def load_archive(arguments: argparse.Namespace, name: str) -> LabelledArchive:
    path = kept_folder(arguments) / f"{name}.npz"
    if not path.exists():
        _save(path, _read_cars(arguments) if name == CARS else _read(arguments, name))
    with np.load(path) as kept:
        names = TextWeights(kept["weights"], kept["anything"])
        classes = tuple(kept["classes"].tolist())
        return LabelledArchive(name, classes, names, kept["vectors"], kept["truth"], kept["is_test"])


def paths_of(arguments: argparse.Namespace, name: str) -> list[Path]:
    """In the order of the supplied vectors."""
    root = arguments.data / "specialist" / name if name in SPECIALIST else arguments.data
    file = root / "vectors.npz" if name in SPECIALIST else root / "embeddings" / f"{name}.npz"
    return [root / path for path in np.load(file)["path"]]


def columns_of(arguments: argparse.Namespace, name: str) -> Columns:
    """The middle layers, which are not supplied. The first call encodes the archive."""
    tasks.use_cache_with(arguments, [])
    encoder = load_encoder(arguments.model, Runtime(backend=arguments.backend))
    batches = batched(map(Picture, paths_of(arguments, name)), encoder.batch_size)
    layers = np.concatenate([encoder.embed_with_features(some).features for some in batches])
    return {LAYERS: layers.reshape(len(layers), -1)}


def names_for(arguments: argparse.Namespace, name: str, classes: Sequence[str]) -> TextWeights:
    """The text weights of any class names, with the template of the archive `name`."""
    tasks.use_cache_with(arguments, [])
    return NamedSetup(replace(_named(arguments, name), classes=list(classes))).texts().names()


def kept_folder(arguments: argparse.Namespace) -> Path:
    """For whatever depends on the model's vectors."""
    model = hashlib.sha256(f"{arguments.model} {arguments.backend}".encode()).hexdigest()
    return tasks.cache_folder(arguments) / f"archives-{model:.12}"


def _named(arguments: argparse.Namespace, name: str) -> NamedParts:
    if name not in SPECIALIST:
        return tasks.named_task(arguments, name)
    folder = arguments.data / "specialist" / name
    return NamedParts(
        classes=folder / "classes.txt",
        template=(folder / "template.txt").read_text().strip(),
        model=arguments.model,
        runtime=Runtime(backend=arguments.backend),
    )


def _read(arguments: argparse.Namespace, name: str) -> LabelledArchive:
    tasks.use_cache_with(arguments, [] if name in SPECIALIST else [f"{name}_text"])
    setup = NamedSetup(_named(arguments, name))
    if name in SPECIALIST:
        root = arguments.data / "specialist" / name
        supplied = root / "vectors.npz"
        labels = _folder_labels(root / "images")
        of_pile = {}
    else:
        root = arguments.data
        supplied = root / "embeddings" / f"{name}.npz"
        of_pile = _pile_labels(root / name)
        labels = of_pile | _folder_labels(root / name / "test")
    if arguments.supplied:
        with np.load(supplied) as file:
            paths = [root / path for path in file["path"]]
            vectors = _unit(file["embedding"])
    else:
        paths = list(labels)
        vectors = tasks.vectors_of(tasks.view_of(setup.encoder, paths)).numpy()
    positions = match_labels(list(labels.values()), setup.classes.names, name)
    truth = np.array([positions[labels[path]] for path in paths])
    is_test = np.array([path not in of_pile for path in paths])
    return LabelledArchive(name, setup.classes.names, setup.texts().names(), vectors, truth, is_test)


def _folder_labels(folder: Path) -> dict[Path, str]:
    return {path: path.parent.name for path in sorted(folder.glob("*/*"))}


def _pile_labels(folder: Path) -> dict[Path, str]:
    rows = csv.DictReader((folder / "pile_truth.csv").read_text().splitlines())
    return {folder / "pile" / row["file"]: row["class"] for row in rows}


def _read_cars(arguments: argparse.Namespace) -> LabelledArchive:
    """Its texts exist only as vectors, which are joined here as `ClassTexts` joins them."""
    other = load_archive(arguments, tasks.TASKS[0]).names
    scale = np.linalg.norm(other.anything[0])
    with np.load(arguments.data / "embeddings/cars_only.npz") as file:
        weights = scale * unit(unit(_unit(file["descriptions"]).mean(1)) + _unit(file["template"]))
        vectors = _unit(np.concatenate([file["test"], file["pile"]]))
        truth = np.concatenate([file["test_label"], file["pile_truth"]]).astype(np.int64)
        is_test = np.arange(len(truth)) < len(file["test_label"])
        classes = tuple(file["names"].tolist())
    return LabelledArchive(CARS, classes, TextWeights(weights, other.anything), vectors, truth, is_test)


def _unit(vectors: Array) -> Array:
    return unit(vectors.astype(np.float32))


def _save(path: Path, archive: LabelledArchive) -> None:
    with replacement(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            classes=archive.classes,
            vectors=archive.vectors,
            truth=archive.truth,
            is_test=archive.is_test,
            **archive.names._asdict(),
        )
