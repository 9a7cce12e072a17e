"""Reading a whole index to see that it is sound."""

import io
import os
from collections import Counter
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ratta._base.errors import RattaError
from ratta._base.samples import ID
from ratta._base.work import counted, progress
from ratta._index.origins import is_gone
from ratta._index.tables import Tables

_LENGTH_TOLERANCE = 0.01  # Vectors are stored in float16.


@dataclass(frozen=True)
class VerifyResult:
    """What `Index.verify` found."""

    images: int
    problems: tuple[str, ...]
    """Empty if the index is sound."""
    missing_files: int
    """Images whose file is gone. That is no fault: the index has their vectors and thumbnails."""


def verify(tables: Tables) -> VerifyResult:
    store = tables.images
    faults: Counter[str] = Counter()
    seen: set[str] = set()
    images = 0
    missing: set[str] = set()
    unreadable: tuple[str, ...] = ()
    try:
        with progress("Verifying", store.count()) as bar:
            for block in store.scan(["id", "vector", "source", "thumbnail"]):
                vectors = block["vector"].flatten().to_numpy().reshape(len(block), -1).astype(np.float32)
                is_unit = np.isclose(np.linalg.norm(vectors, axis=1), 1, atol=_LENGTH_TOLERANCE)
                faults["a vector that is not of unit length"] += int((~is_unit).sum())
                for row in block.drop_columns("vector").to_pylist():
                    faults["a malformed id"] += not ID.fullmatch(row["id"] or "")
                    faults["a repeated id"] += row["id"] in seen
                    faults["a damaged thumbnail"] += not _opens(row["thumbnail"])
                    if row["thumbnail"] and is_gone(os.fsdecode(row["source"])):
                        missing.add(row["id"])
                    seen.add(row["id"])
                images += len(block)
                bar.update(len(block))
        for record in tables.files.starting_with(""):
            if record.image in missing and not is_gone(record.source):
                missing.remove(record.image)
        tables.aliases.every()
    except RattaError as error:
        unreadable = (str(error),)
    problems = tuple(f"{counted(count, 'row')} with {fault}" for fault, count in faults.items() if count)
    return VerifyResult(images, problems + unreadable, len(missing))


def _opens(thumbnail: bytes | None) -> bool:
    try:
        return thumbnail is None or Image.open(io.BytesIO(thumbnail), formats=["JPEG"]).load() is not None
    except OSError:
        return False
