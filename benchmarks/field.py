"""The field archives as arrays.

Each is a folder with `classes.txt`, `template.txt` and `truth.csv`, whose columns are `image`, `label` (a
set of classes is joined by `;`), `site` and `group`. Its `vectors.npz` and `names.npz` are made on first
use. A `vectors.npz` that holds only the first rows gives an archive of that size.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ratta._base.work import batched
from ratta._core.arrays import LAYERS, Array, Columns, unit
from ratta._core.learning.survey import TextWeights
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.images.pictures import Picture
from ratta._model.texts import ClassTexts

FIELD = ("plankton", "blood", "weeds", "tiles", "bees")
SEVERAL = ("coffee", "roads")
BATCH = 16
MIDDLE_LAYERS = [3, 6, 9]
"""Of a file that holds all twelve."""


@dataclass(frozen=True)
class FieldArchive:
    name: str
    classes: tuple[str, ...]
    names: TextWeights
    vectors: Array
    """[images, dim]: unit embeddings."""
    layers: Array
    """[images, layers, 2, width]: the means and deviations of the middle layers' tokens."""
    members: Array
    """[images, classes]: whether each image is of each class."""
    sites: Array
    groups: Array
    group = "field"

    @property
    def columns(self) -> Columns:
        return {LAYERS: self.layers.reshape(len(self.layers), -1)}

    @property
    def truth(self) -> Array:
        """[images]: positions among the classes, where each image has one."""
        return self.members.argmax(1)


def load_field(folder: Path | str, name: str) -> FieldArchive:
    root = Path(folder, name)
    classes = tuple((root / "classes.txt").read_text().splitlines())
    rows = list(csv.DictReader((root / "truth.csv").read_text().splitlines()))
    if not (root / "vectors.npz").exists():
        _encode(root, [row["image"] for row in rows])
    if not (root / "names.npz").exists():
        template = (root / "template.txt").read_text().strip()
        texts = ClassTexts(read_classes(classes), [template], load_encoder(DEFAULT_MODEL, Runtime()))
        np.savez(root / "names.npz", **texts.names()._asdict())
    with np.load(root / "vectors.npz") as stored, np.load(root / "names.npz") as weights:
        vectors = unit(stored["embedding"].astype(np.float32))
        layers = np.stack([stored["means"], stored["deviations"]], axis=2)
        names = TextWeights(weights["weights"], weights["anything"])
    layers = layers[:, MIDDLE_LAYERS] if layers.shape[1] > len(MIDDLE_LAYERS) else layers
    rows = rows[: len(vectors)]
    members = np.array([[each in row["label"].split(";") for each in classes] for row in rows])
    sites, groups = (np.array([row[column] for row in rows]) for column in ("site", "group"))
    return FieldArchive(name, classes, names, vectors, layers, members, sites, groups)


def _encode(root: Path, paths: list[str]) -> None:
    encoder = load_encoder(DEFAULT_MODEL, Runtime())
    batches = [
        encoder.embed_with_features([Picture(root / path) for path in some]) for some in batched(paths, BATCH)
    ]
    embeddings, layers = (np.concatenate(each).astype(np.float16) for each in zip(*batches, strict=True))
    np.savez(
        root / "vectors.npz",
        path=paths,
        embedding=embeddings,
        means=layers[:, :, 0],
        deviations=layers[:, :, 1],
    )
