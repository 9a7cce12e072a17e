"""How often spoilt and foreign images are unfamiliar, and how often `check` finds drift.

Half of each field archive makes the classifier, and the other half stands for new images. The spoilt images
are made from the new half, and encoded once into `--work`.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from field import FIELD, SEVERAL, FieldArchive, load_field
from PIL import Image, ImageFilter
from tables import print_table

from ratta._core.arrays import LAYERS
from ratta._core.familiarity import UNFAMILIAR, Familiarity, has_drifted
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.pictures import Picture

SPOILT = 12
"""Images of each archive, for each way of spoiling."""
BLUR = 1 / 28
"""The Gaussian's radius, as a share of the short side: 8 pixels of 224."""
SPLITS = 20
BATCH = 200
FEWEST_OF_A_SITE = 30

Images = tuple[np.ndarray, dict[str, np.ndarray]]
"""Embeddings and columns."""


def spoilt_images(root: Path) -> dict[str, list[Image.Image]]:
    rows = list(csv.DictReader((root / "truth.csv").read_text().splitlines()))
    images = [Picture(root / row["image"]).image for row in rows[: 2 * SPOILT : 2]]
    return {
        "blurred": [each.filter(ImageFilter.GaussianBlur(BLUR * min(each.size))) for each in images],
        "dimmed": [each.point(lambda value: value / 10) for each in images],
    }


def encoded(path: Path, images: list[Image.Image], backend: str) -> Images:
    if not path.exists():
        encoder = load_encoder(DEFAULT_MODEL, Runtime(backend=backend))
        found = encoder.embed_with_features(list(map(Picture, images)), keep=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, embeddings=found.embeddings, layers=found.features.reshape(len(images), -1))
    with np.load(path) as stored:
        return stored["embeddings"], {LAYERS: stored["layers"]}


def some_of(archive: FieldArchive, rows: np.ndarray) -> Images:
    return archive.vectors[rows], {LAYERS: archive.layers[rows].reshape(len(rows), -1)}


def halves(archive: FieldArchive, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Split at random. The images that the spoilt ones are made from are always new."""
    size = len(archive.vectors)
    order = np.random.default_rng(seed).permutation(size)
    old = order[~np.isin(order, np.arange(0, 2 * SPOILT, 2))][: size // 2]
    return old, order[~np.isin(order, old)]


def shares(arguments: argparse.Namespace, archives: list[FieldArchive]) -> None:
    folder = arguments.work / "spoilt"
    blank = [Image.new("RGB", (224, 224), colour) for colour in ("black", "white")]
    rows = []
    for archive in archives:
        kinds = {"blank": [encoded(folder / "blank.npz", blank, arguments.backend)]}
        for kind, images in spoilt_images(arguments.data / archive.name).items():
            kinds[kind] = [encoded(folder / f"{archive.name}-{kind}.npz", images, arguments.backend)]
        kinds["foreign"] = [some_of(each, np.arange(50)) for each in archives if each is not archive]
        figures = []
        for seed in range(SPLITS):
            old, new = halves(archive, seed)
            familiarity = Familiarity.fit(*reduced(arguments, some_of(archive, old)))
            own = familiarity.distances(*some_of(archive, new))
            others = [
                np.concatenate([familiarity.distances(*each) for each in some]) for some in kinds.values()
            ]
            alarm = has_drifted(own[:BATCH], familiarity.usual(with_layers=True))
            figures.append([*((each > UNFAMILIAR).mean() for each in (*others, own)), alarm])
        means = (f"{100 * share:.1f}" for share in np.mean(figures, 0))
        rows.append([archive.name, f"{len(archive.vectors):,}", *means])
    print_table([["Archive", "Images", *kinds, "own source", "false drift"], *rows])


def sites(arguments: argparse.Namespace, archives: list[FieldArchive]) -> None:
    """Leave each site out in turn, and check a batch of it."""
    rows = [["Archive", "Sites left out", "Found to have drifted"]]
    for archive in archives:
        names, counts = np.unique(archive.sites, return_counts=True)
        found = []
        for site in names[counts >= FEWEST_OF_A_SITE] if len(names) > 1 else ():
            old, new = (np.flatnonzero(mask) for mask in (archive.sites != site, archive.sites == site))
            familiarity = Familiarity.fit(*reduced(arguments, some_of(archive, old)))
            distances = familiarity.distances(*some_of(archive, new[:BATCH]))
            found.append(has_drifted(distances, familiarity.usual(with_layers=True)))
        if found:
            rows.append([archive.name, str(len(found)), str(sum(found))])
    print_table(rows)


def reduced(arguments: argparse.Namespace, images: Images) -> Images:
    return (images[0], {}) if arguments.embedding_alone else images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the archives that field.py describes")
    parser.add_argument("--archives", nargs="+", default=(*FIELD, *SEVERAL))
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--work", type=Path, default=Path("benchmarks/work"))
    parser.add_argument("--embedding-alone", action="store_true", help="as in an index with no layers")
    arguments = parser.parse_args()
    archives = [load_field(arguments.data, name) for name in arguments.archives]
    shares(arguments, archives)
    sites(arguments, archives)


if __name__ == "__main__":
    main()
