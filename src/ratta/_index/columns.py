"""From the columns of a store to samples and vectors."""

import hashlib
import os
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ratta._base.samples import Sample
from ratta._core.arrays import DETAIL, LAYERS, Columns

SAMPLE_COLUMNS = ("id", "source", "caption")
FEATURE_BITS = {LAYERS: 1, DETAIL: 2}
"""The columns of features. Each holds an image's values as the bytes of float16, or nothing."""
FILLED = "filled"
"""The small column that sums the bits of the features that a row has."""


def filled_of(row: object) -> int:
    return sum(bit for name, bit in FEATURE_BITS.items() if getattr(row, name))


def features_in_all(blocks: Iterable[pa.RecordBatch]) -> tuple[str, ...]:
    """Return the names of the features that every row has."""
    bits = [np.bitwise_and.reduce(each[FILLED].fill_null(0).to_numpy()) for each in blocks if len(each)]
    return tuple(name for name, bit in FEATURE_BITS.items() if bits and all(each & bit for each in bits))


def features_of(rows: pa.Table | pa.RecordBatch, names: Iterable[str]) -> Columns:
    """Return each of some columns as [rows, width]. There is at least one row."""
    return {
        name: np.frombuffer(b"".join(rows[name].to_pylist()), np.float16).reshape(len(rows), -1)
        for name in names
    }


def vectors_of(rows: pa.Table | pa.RecordBatch) -> np.ndarray:
    """Return the embeddings [rows, dim], in float16 as stored."""
    column = rows["vector"]
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    return column.flatten().to_numpy().reshape(-1, column.type.list_size)


def samples_of(rows: pa.Table | pa.RecordBatch) -> list[Sample]:
    """Return the samples. An imported one has its vector's hash as its id, and shows only among vectors."""
    ids, sources, captions = (rows[name].to_pylist() for name in SAMPLE_COLUMNS)
    imported = [False] * len(ids)
    if "vector" in rows.schema.names:
        hashes = (hashlib.sha256(vector).hexdigest() for vector in vectors_of(rows))
        imported = list(map(str.__eq__, hashes, ids))
    return list(map(Sample, ids, map(os.fsdecode, sources), captions, imported))
