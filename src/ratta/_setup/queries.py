"""From images to the embeddings that a method asks for, in batches and in order."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ratta._base.errors import ImageError
from ratta._base.work import batched, read_ahead
from ratta._core.arrays import Array
from ratta._encoders.encoder import Encoder
from ratta._encoders.views.kinds import Views
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.pictures import Broken, Picture, release_parents
from ratta._inputs.images.reducing import needed_side


class Encoded(NamedTuple):
    path: str | None
    views: Array
    """[views, dim] unit vectors, the plain image first."""
    id: str | None = None
    notes: tuple[str, ...] = ()
    """What the decoder says of the image."""
    estimated: bool = False
    """Whether the first stage of `--speed` gave the embedding."""


def encode(
    images: Iterable[ImageInput | Broken],
    encoder: Encoder,
    views: Views,
    keep: bool,
    stored: Callable[[str], Array | None] | None = None,
) -> Iterator[Encoded | Broken]:
    """With `keep`, the embeddings of files go into the cache, so that an interrupted run resumes.

    `stored` gives the vector of an image that the index holds, which is then not encoded again.
    """

    steps = encoder.identity.preprocessing
    side = needed_side(steps.short_side or steps.size, crops=views.count > 0 and views.kind != "pooled")

    def read(source: ImageInput | Broken) -> tuple[Picture, Array | ImageError | None]:
        picture = Picture(source, steps.rendering, side)
        try:
            if stored and not views.count and picture.id and (vector := stored(picture.id)) is not None:
                return picture, vector[None]
            if (known := encoder.cached(picture.checksum, views)) is None:
                _ = picture.image
        except ImageError as error:
            return picture, error
        return picture, known

    passes = 1 if views.kind == "pooled" else 1 + views.count
    for batch in batched(read_ahead(read, images, encoder.batch_size), max(1, encoder.batch_size // passes)):
        new = [picture for picture, known in batch if known is None]
        are_files = all(picture.path for picture in new)
        fresh = iter(encoder.embed_cached(new, views, keep and are_files) if new else ())
        for picture, known in batch:
            if isinstance(known, ImageError):
                yield Broken(picture.path, str(known))
            elif known is None:
                yield Encoded(picture.path, next(fresh), picture.id, picture.decoded.notes)
            else:
                yield Encoded(picture.path, known, picture.id)
    release_parents()
