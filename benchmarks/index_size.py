"""How much more an index takes on disk than its live rows do, through small commits and a move.

python benchmarks/index_size.py [ROWS [ROWS_PER_COMMIT]]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ratta._base.work import batched
from ratta._index.adding import commit_rows
from ratta._index.local_place import LocalPlace
from ratta._index.rows import Row
from ratta._index.store import Store, image_schema

DIMENSION = 768
THUMBNAIL_BYTES = 4200
ID_BYTES = 32
DEFAULTS = (20_500, 50)


def measure(folder: Path, count: int, per_commit: int) -> None:
    store = Store(LocalPlace(folder), "images", image_schema(DIMENSION))
    ids = [os.urandom(ID_BYTES).hex() for _ in range(count)]
    row_bytes = 2 * DIMENSION + THUMBNAIL_BYTES + 2 * ID_BYTES
    with store.place.sole_writer():
        for stage in ("adding", "adding again after a move"):
            started = time.monotonic()
            ratios = []
            for some in batched(ids, per_commit):
                commit_rows(store, [random_row(f"/gone/{stage}/{each[:8]}.jpg", each) for each in some])
                stored = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                ratios.append(stored / (store.count() * row_bytes))
            print(
                f"{stage}: {count * row_bytes / 1e6:.0f} MB live, {ratios[-1]:.2f} times that at the end, "
                f"at most {max(ratios):.2f} after a commit, {time.monotonic() - started:.0f} s"
            )


def random_row(source: str, image_id: str) -> Row:
    vector = np.random.default_rng().normal(size=DIMENSION).astype(np.float16)
    return Row(source.encode(), image_id, None, vector.tobytes(), os.urandom(THUMBNAIL_BYTES))


if __name__ == "__main__":
    given = [int(argument) for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), *given, *DEFAULTS[len(given) :])
