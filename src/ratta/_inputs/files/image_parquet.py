"""Parquet files that hold images, as Hugging Face and img2dataset write them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_BYTES_COLUMNS = ("image", "img", "jpg", "png", "webp")
_ROWS_AT_ONCE = 64
WITHHELD = -1
"""The label that Hugging Face sets give an image whose class is not published."""


def image_column(schema: pa.Schema) -> str | None:
    def holds_images(field: pa.Field) -> bool:
        if pa.types.is_struct(field.type):
            return field.type.get_field_index("bytes") >= 0
        is_bytes = pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type)
        return is_bytes and field.name in _BYTES_COLUMNS

    found = [field.name for field in schema if holds_images(field)]
    return "image" if "image" in found else next(iter(found), None)


def image_bytes(cell: dict | bytes | None) -> bytes | None:
    return cell["bytes"] if isinstance(cell, dict) else cell


def label_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the class names that the `datasets` package records, by column."""
    recorded = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = recorded.get("info", {}).get("features", {})
    return {column: kind["names"] for column, kind in features.items() if "names" in kind}


def label_column(schema: pa.Schema, titles: Iterable[str]) -> str | None:
    return next((name for name in ("label", *label_names(schema), *titles) if name in schema.names), None)


def rows(file: pq.ParquetFile, columns: list[str]) -> Iterator[dict[str, Any]]:
    for block in file.iter_batches(_ROWS_AT_ONCE, columns=columns):
        yield from block.to_pylist()
