"""Adding image files to a store: skip what it holds, embed the rest, commit as the work goes."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ratta._folders import ImageFiles
from ratta._images import Picture, file_id, thumbnail
from ratta._index.store import Store
from ratta._work import batched, log, progress, read_ahead
from ratta.errors import ImageError

if TYPE_CHECKING:
    from ratta._encoders.encoder import Encoder

_FILES_PER_LOOKUP = 1024
# The most work that a hard stop can cost.
_COMMIT_SECONDS = 10


@dataclass
class AddResult:
    """What `Index.add` did."""

    added: int = 0
    known: int = 0
    """Images that the index already held, copies included."""
    moved: int = 0
    """Known images whose old file is gone, and which now have their new path."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by path."""


def add_files(store: Store, files: ImageFiles, encoder: Callable[[], "Encoder"]) -> AddResult:
    """`encoder` is called only if something is new, so a rerun with nothing to do is quick."""
    result = AddResult(failed=dict(files.unreadable_folders))
    with store.writing(), progress("Indexing", len(files)) as bar:
        for paths in batched(files, _FILES_PER_LOOKUP):
            fresh = _sort_out(store, _readable(map(Picture, paths), "id", result), result)
            bar.update(len(paths) - len(fresh))
            if not fresh:
                continue
            pending: list[pa.Table] = []
            last_commit = time.monotonic()
            # Pictures leave the list as they are read, so that their pixels do not pile up in it.
            queue = (fresh.pop(0) for _ in range(len(fresh)))
            for batch in batched(_readable(queue, "image", result), encoder().batch_size):
                pending.append(_rows(batch, encoder(), store.schema))
                bar.update(len(batch))
                if time.monotonic() - last_commit > _COMMIT_SECONDS:
                    _commit(store, pending, result)
                    last_commit = time.monotonic()
            _commit(store, pending, result)
            store.tidy()
    return result


def holds(source: bytes, image_id: str) -> bool:
    """Whether the file at `source` is still that image."""
    path = os.fsdecode(source)
    try:
        return file_id(path) == image_id
    except ImageError:
        return os.path.isfile(path) and not os.access(path, os.R_OK)  # Locked away is not gone.


def _readable(pictures: Iterable[Picture], part: str, result: AddResult) -> Iterator[Picture]:
    def read(picture: Picture) -> tuple[Picture, ImageError | None]:
        try:
            getattr(picture, part)
        except ImageError as error:
            return picture, error
        return picture, None

    for picture, error in read_ahead(read, pictures):
        if error is None:
            yield picture
        else:
            result.failed[str(picture.path)] = str(error)
            log.warning("%s: %s", picture.path, error)


def _sort_out(store: Store, pictures: Iterable[Picture], result: AddResult) -> list[Picture]:
    """The pictures that are new. Those that have moved get their new path."""
    first: dict[str, Picture] = {}
    for picture in pictures:
        result.known += first.setdefault(str(picture.id), picture) is not picture
    stored = store.find(list(first), "source")
    moved = {
        image_id: _source(first[image_id])
        for image_id, source in stored.items()
        if source != _source(first[image_id]) and not holds(source, image_id)
    }
    if moved:
        store.set_sources(moved)
    result.moved += len(moved)
    result.known += len(stored) - len(moved)
    return [picture for image_id, picture in first.items() if image_id not in stored]


def _source(picture: Picture) -> bytes:
    return os.fsencode(os.path.abspath(str(picture.path)))


def _rows(pictures: list[Picture], encoder: "Encoder", schema: pa.Schema) -> pa.Table:
    vectors = encoder.embed_cached(pictures, keep=False)[:, 0].numpy().astype(np.float16)
    columns = {
        "id": [picture.id for picture in pictures],
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        "source": [_source(picture) for picture in pictures],
        "caption": [None] * len(pictures),
        "thumbnail": [thumbnail(picture.image) for picture in pictures],
    }
    return pa.table(columns, schema=schema)


def _commit(store: Store, pending: list[pa.Table], result: AddResult) -> None:
    if pending:
        rows = pa.concat_tables(pending).combine_chunks()
        store.append(rows)
        result.added += len(rows)
        pending.clear()
