"""From images to the embeddings that a method asks for, in batches and in order."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ratta._encoders.encoder import Encoder
from ratta._encoders.views import Views
from ratta._images import ImageInput, Picture
from ratta._methods.interface import Query
from ratta._work import batched, read_ahead
from ratta.errors import ImageError


class Encoded(NamedTuple):
    path: str | None
    outcome: Query | ImageError


def encode(images: Iterable[ImageInput], encoder: Encoder, views: Views, keep: bool) -> Iterator[Encoded]:
    """With `keep`, the embeddings of files go into the cache, so that an interrupted run resumes."""
    passes = 1 if views.kind == "pooled" else 1 + views.count
    size = max(1, encoder.batch_size // passes)
    for batch in batched(read_ahead(_read, images, encoder.batch_size), size):
        readable = [picture for picture, error in batch if error is None]
        keep_these = keep and all(picture.path for picture in readable)
        vectors = iter(encoder.embed_cached(readable, views, keep_these) if readable else ())
        for picture, error in batch:
            yield Encoded(picture.path, error or Query(next(vectors), picture.id))


def _read(source: ImageInput) -> tuple[Picture, ImageError | None]:
    picture = Picture(source)
    try:
        _ = picture.id, picture.image
    except ImageError as error:
        return picture, error
    return picture, None
