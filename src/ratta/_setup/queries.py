"""From images to the embeddings and features that a method asks for, in batches and in order."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ratta._base.errors import ImageError
from ratta._base.work import batched, read_ahead
from ratta._core.arrays import DETAIL, LAYERS, NO_COLUMNS, Array, Columns
from ratta._encoders.detail.detail import Detail
from ratta._encoders.encoder import PLAIN, Encoder
from ratta._encoders.views.kinds import Views
from ratta._index.view import IndexView
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.part_reading import release_parents
from ratta._inputs.images.pictures import Broken, Picture
from ratta._inputs.images.reducing import needed_side


class Needs(NamedTuple):
    views: Views = PLAIN
    columns: tuple[str, ...] = ()
    """The features that the answer depends on."""
    columns_if_new: tuple[str, ...] = ()
    """Those that are wanted only of an image that the index lacks."""
    detail: Detail | None = None
    """It makes the column of that name, if the answer depends on it."""


EMBEDDING_ALONE = Needs()


class Encoded(NamedTuple):
    path: str | None
    views: Array
    """[views, dim] unit vectors, the plain image first."""
    id: str | None = None
    notes: tuple[str, ...] = ()
    """What the decoder says of the image."""
    estimated: bool = False
    """Whether the first stage of `--speed` gave the embedding."""
    columns: Columns = NO_COLUMNS
    """Each is [1, width]."""
    indexed: bool = False


@dataclass(frozen=True)
class QueryEncoder:
    encoder: Encoder
    view: IndexView
    """An image that this holds is not encoded again."""
    labelled: Container[str] = ()
    needs: Needs = EMBEDDING_ALONE

    def encode(self, images: Iterable[ImageInput | Broken], keep: bool) -> Iterator[Encoded | Broken]:
        """With `keep`, what is found for files goes into the cache, so that an interrupted run resumes."""
        views = self.needs.views
        passes = 1 if views.kind == "pooled" else 1 + views.count
        size = self.encoder.batch_size
        for batch in batched(read_ahead(self._read, images, size), max(1, size // passes)):
            pictures = [each for each in batch if isinstance(each, Picture)]
            fresh = self._encode(pictures, keep and all(picture.path for picture in pictures))
            yield from (next(fresh) if isinstance(each, Picture) else each for each in batch)
        release_parents()

    def _read(self, source: ImageInput | Broken) -> Picture | Encoded | Broken:
        """Look an image up, or else get it ready for the encoder."""
        steps = self.encoder.identity.preprocessing
        views = self.needs.views
        side = needed_side(steps.short_side or steps.size, crops=views.count > 0 and views.kind != "pooled")
        picture = Picture(source, steps.rendering, side)
        try:
            if stored := self._stored(picture):
                return stored
            if self.needs.detail or self.encoder.cached(picture.checksum, views) is None:
                _ = picture.decoded
        except ImageError as error:
            return Broken(picture.path, str(error))
        return picture

    def _stored(self, picture: Picture) -> Encoded | None:
        view = self.view
        image_id = self._id_of(picture)
        if self.needs.views.count or not set(self.needs.columns) <= set(view.columns):
            return None
        if image_id is None or image_id not in view.rows:
            return None
        rows = np.array([view.rows[image_id]])
        columns = view.features(rows) if self.needs.columns else NO_COLUMNS
        return Encoded(picture.path, view.embeddings(rows), image_id, columns=columns, indexed=True)

    def _encode(self, pictures: list[Picture], keep: bool) -> Iterator[Encoded]:
        if not pictures:
            return
        needs = self.needs
        columns: dict[str, Array] = {}
        if LAYERS in (*needs.columns, *needs.columns_if_new) and not needs.views.count:
            embeddings, layers = self.encoder.embed_with_features(pictures, keep)
            views = embeddings[:, None]
            columns[LAYERS] = layers.reshape(len(pictures), -1).astype(np.float16)
        else:
            views = self.encoder.embed_cached(pictures, needs.views, keep)
        if needs.detail:
            columns[DETAIL] = needs.detail.column([picture.image for picture in pictures])
        for at, picture in enumerate(pictures):
            image_id = self._id_of(picture)
            yield Encoded(
                picture.path,
                views[at],
                image_id,
                picture.decoded.notes if "decoded" in vars(picture) else (),
                columns={name: column[at, None] for name, column in columns.items()},
                indexed=image_id is not None and image_id in self.view.rows,
            )

    def _id_of(self, picture: Picture) -> str | None:
        """An index or a compiled file of an earlier release knows an image by its file's checksum."""
        for known in filter(None, dict.fromkeys([picture.id, picture.checksum])):
            if known in self.labelled or known in self.view.rows:
                return known
        return picture.id
