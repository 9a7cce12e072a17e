"""The file of a compiled classifier, and the steps that bring an older one up to date.

An older file is upgraded in memory as it is read. It is never written to, so it may be read-only or shared.
"""

import json
from collections.abc import Callable
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ratta._base.array_files import Arrays, read_arrays, read_metadata, write_arrays
from ratta._base.errors import UsageError
from ratta._base.migration import newest_version, steps_due
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.metric import Metric

_FORMAT = "ratta-classifier"
_SHOWN_ROWS = ("ratta-plus/rows", "learner/rows", "ratta/shown")
"""The arrays that name the rows whose embeddings the file holds."""
_CITED_ROWS = (*_SHOWN_ROWS, "ratta/rows")


class Content(NamedTuple):
    header: dict[str, Any]
    arrays: Arrays


def write_compiled(path: Path, content: Content) -> None:
    header = json.dumps(content.header, default=methodcaller("item"))  # A setting may be a NumPy number.
    arrays = content.arrays | {"header": np.frombuffer(header.encode(), np.uint8)}
    write_arrays(path, arrays, {"format": _FORMAT, "format_version": str(newest_version(_UPGRADES))})


def read_compiled(path: Path) -> Content:
    metadata = read_metadata(path)
    version = metadata.get("format_version", "")
    if metadata.get("format") != _FORMAT or not version.isdecimal():
        raise UsageError(f"{path} is not a compiled classifier; make one with `ratta compile`")
    steps = steps_due(path, int(version), _UPGRADES)
    arrays = read_arrays(path)
    content = Content(json.loads(arrays.pop("header").tobytes()), arrays)
    for step in steps:
        content = step(content)
    return content


def cited_rows(arrays: Arrays) -> tuple[Array, int]:
    """Return the rows of the index that `arrays` name, and how many of the first need their embeddings."""

    def union(names: tuple[str, ...]) -> Array:
        return np.unique(np.concatenate([arrays.get(name, np.empty(0, np.int64)) for name in names]))

    shown = union(_SHOWN_ROWS)
    return np.concatenate([shown, np.setdiff1d(union(_CITED_ROWS), shown)]), len(shown)


def renumbered(arrays: Arrays, rows: Array) -> Arrays:
    """Replace each row of the index by its place among `rows`."""
    order = rows.argsort()
    named = (name for name in _CITED_ROWS if name in arrays)
    return arrays | {name: order[np.searchsorted(rows, arrays[name], sorter=order)] for name in named}


def _to_format_2(content: Content) -> Content:
    """Format 1 listed the examples as rows past the end of the index, and kept no choices."""
    header = dict(content.header)
    arrays = dict(content.arrays)
    images = header.pop("images")
    captions = header.pop("captions", {})
    rows = arrays["rows"].tolist()
    # Only an imported vector is shown without a thumbnail.
    shown = set(arrays["shown"].tolist())
    pictured = set(header["thumbnails"])
    header["cited"] = [
        [image_id, source, captions.get(str(row)), row in shown and image_id not in pictured]
        for row, (image_id, source) in zip(rows, images, strict=False)
    ]
    header["examples"] = images[len(rows) :]
    header |= {"choices": {}, "prompts": [], "audited": {}, "alone": False}
    if "ratta-plus" in header["methods"]:
        labels = arrays.pop("ratta-plus/example_labels", np.empty(0, np.int64))
        members = arrays.pop("ratta-plus/shown", np.empty(0, np.int64))
        unlabelled = len(members) - len(labels)
        arrays["ratta-plus/rows"] = members[:unlabelled]
        arrays["ratta-plus/given"] = np.concatenate([np.full(unlabelled, UNLABELLED), labels])
    return Content(header, arrays)


def _to_format_3(content: Content) -> Content:
    """Format 2 kept the index's own row numbers, and could hold a pool of format 1."""
    arrays = dict(content.arrays)
    cited = dict(zip(arrays.pop("rows").tolist(), content.header["cited"], strict=True))
    shown = arrays.pop("shown")
    rows = np.concatenate([shown, np.setdiff1d(np.array(list(cited), np.int64), shown)])
    arrays = renumbered(arrays, rows)
    if (arrays.pop("ratta-plus/given", np.empty(0)) != UNLABELLED).any():
        # The examples were members of that pool. With none stored, the model is fitted again from them.
        arrays = {name: array for name, array in arrays.items() if not name.startswith("ratta-plus/")}
    elif "ratta-plus/images" in arrays and not arrays.get("ratta-plus/radius"):
        members = arrays["shown_vectors"][arrays["ratta-plus/rows"]].astype(np.float32)
        offsets = Metric(arrays["ratta-plus/centre"], arrays["ratta-plus/whitening"]).offsets(members)
        arrays["ratta-plus/radius"] = np.array(np.median(np.linalg.norm(offsets, axis=1)), np.float32)
    header = content.header | {"cited": [cited[row] for row in rows.tolist()]}
    header |= {"model_folder": None, "lineages": [], "several": False, "threshold": None}
    return Content(header, arrays)


_UPGRADES: list[Callable[[Content], Content]] = [_to_format_2, _to_format_3]
