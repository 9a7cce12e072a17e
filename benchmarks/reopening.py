"""The processor time of adding an unchanged folder again, beside that of reading and hashing its files.

python benchmarks/reopening.py FOLDER [PHOTOS]

FOLDER gets the photos and their index, and keeps them for the next run. Only the public API is used, so
another release can be measured on the same photos, through PYTHONPATH.
"""

import hashlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from ratta import Index

TINY_MODEL = Path(__file__).parents[1] / "tests/data/released/model"
SIZE = (160, 120)
"""Small files are the hard case: the less there is to read, the less not reading it saves."""
PHOTOS_PER_FOLDER = 1000
RUNS = 3


def write_photos(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for number in range(count):
        path = folder / str(number // PHOTOS_PER_FOLDER) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize(SIZE).save(path)


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main(folder: Path, count: int = 100_000) -> None:
    photos = folder / "photos"
    if not photos.exists():
        write_photos(photos, count)
    index = Index.open(folder / "index", create=True, model=TINY_MODEL, backend="torch")
    print(f"first add: {seconds(lambda: index.add(photos)):.2f} s for {len(index):,} photos")
    for _ in range(RUNS):
        again = seconds(lambda: Index.open(index.path).add(photos))
        hashing = seconds(lambda: [hashlib.sha256(each.read_bytes()) for each in photos.rglob("*.jpg")])
        print(f"again: {again:.2f} s, which is {again / hashing:.1f} times the hashing")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
