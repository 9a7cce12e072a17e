"""Where collections keep a caption: in a text or JSON file of the same name, or in a table of the shard."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ratta._inputs.files import urls

COLUMNS = ("caption", "captions", "text", "txt", "sentence", "description")
MOST_BYTES = 1_000_000
_LONGEST = 2_000


def tidy(caption: Any) -> str | None:
    if isinstance(caption, list):
        caption = next(iter(caption), None)
    # A detector's boxes also lie in text files beside the images, and hold only numbers.
    if not isinstance(caption, str) or not any(map(str.isalpha, caption)):
        return None
    valid = caption.encode(errors="replace").decode()
    return " ".join(valid.split())[:_LONGEST]


def from_record(record: Mapping[str, Any]) -> str | None:
    fields = {name.lower(): value for name, value in record.items()}
    return next(filter(None, (tidy(fields.get(name)) for name in COLUMNS)), None)


def from_side_cars(read: Callable[[str], bytes | None]) -> str | None:
    """`read` gives the content for a suffix."""
    content = read(".txt") or b""
    if caption := tidy(content.decode("utf-8-sig", errors="replace")):
        return caption
    with suppress(ValueError, AttributeError, RecursionError):
        return from_record(json.loads(read(".json") or b"{}"))
    return None


def beside(name: str) -> str | None:
    if name.lower().startswith(("http:", "https:")):
        return None
    stem = os.path.splitext(name)[0]

    def read(suffix: str) -> bytes | None:
        with suppress(OSError), urls.opened(stem + suffix) as file:
            return file.read(MOST_BYTES)
        return None

    return from_side_cars(read) or of_shard(os.path.dirname(name)).get(os.path.basename(stem))


def of_shard(stem: str) -> Mapping[str, str | None]:
    """By key, since img2dataset's table also lists the downloads that failed."""
    table = f"{stem}.parquet"
    return _by_key(table, os.path.getmtime(table)) if os.path.isfile(table) else {}


@lru_cache(1)
def _by_key(path: str, changed: float) -> dict[str, str | None]:
    with suppress(OSError, KeyError, pa.ArrowException):
        table = pq.read_table(path, columns=["key", "caption"])
        return dict(zip(table["key"].to_pylist(), map(tidy, table["caption"].to_pylist()), strict=True))
    return {}
