"""Indexes that hold parts of files."""

import os

import pyarrow as pa
import tiny
from PIL import Image

from ratta import Index
from ratta._encoders.runtime import Runtime
from ratta._index.index import opened
from ratta._inputs.images.pictures import Picture

SIDE = 32


def tiles_of(path, colour, count, start=500):
    """Writes a strip of tiles, and gives their names."""
    strip = Image.new("RGB", (SIDE * count, SIDE))
    for at in range(count):
        strip.paste(tiny.picture(colour, start + at).resize((SIDE, SIDE)), (SIDE * at, 0))
    strip.save(path)
    return [f"{path}#xywh={SIDE * at},0,{SIDE},{SIDE}" for at in range(count)]


def index_of(folder, model, names):
    index = Index.open(folder, create=True, model=model)
    inner = opened(index, Runtime())
    pictures = [Picture(name) for name in names]
    vectors = inner.encoder().embed_images([each.image for each in pictures])[:, 0].astype("float16")
    rows = [
        {"id": each.id, "vector": vector, "source": os.fsencode(each.path)}
        for each, vector in zip(pictures, vectors, strict=True)
    ]
    with inner.store.place.sole_writer():
        inner.store.append(pa.Table.from_pylist(rows, inner.store.schema))
    return index
