"""`--speed`: a small model sees every image, and the full one only those whose answer is in doubt."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from ratta._base.errors import ImageError
from ratta._base.work import batched, log, progress, read_ahead
from ratta._classifier.speeds import MOST_SHARE_BY_SPEED
from ratta._core import cascade
from ratta._core.arrays import Array
from ratta._encoders.cache import Entry
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.models import first_stage
from ratta._encoders.models.first_stage import FirstStage
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.part_reading import release_parents
from ratta._inputs.images.pictures import Broken, Picture
from ratta._inputs.images.reducing import needed_side
from ratta._model.model import Model
from ratta._setup.queries import Encoded, Needs
from ratta._setup.setup import Setup

# Images that learn from each other. Memory grows as the square of this, and is 100 MB for each such matrix.
_BLOCK = 5_000
_CACHE_KIND = "first stage"


class _Candidate(NamedTuple):
    """A readable image that is neither in the index nor labelled."""

    place: int
    id: str
    checksum: str
    notes: tuple[str, ...]
    seen: Array | Image.Image
    """The first stage's outputs, or else the view to make them from."""


class Staging:
    def __init__(self, setup: Setup, model: Model, needs: Needs, speed: str) -> None:
        self._setup = setup
        self._model = model
        self._needs = needs
        self._most_share = MOST_SHARE_BY_SPEED[speed]
        self._preprocessing = setup.encoder.identity.preprocessing
        self._labelled = setup.examples.by_id

    def encode(self, images: Iterable[ImageInput | Broken]) -> Iterator[Encoded | Broken]:
        """Encode in order. Only files are estimated, since a block of images would not fit in memory."""
        if self._setup.encoder.device != CPU:
            log.info("On a GPU the full model sees every image, whatever --speed says.")
            yield from self._exactly(images)
            return
        for are_files, some in groupby(images, lambda each: isinstance(each, str | os.PathLike | Broken)):
            if not are_files:
                yield from self._exactly(some)
                continue
            for block in batched(some, _BLOCK):
                yield from self._block(block)

    def _block(self, files: Sequence[ImageInput | Broken]) -> Iterator[Encoded | Broken]:
        found = {}
        if len(files) >= cascade.FEWEST_IMAGES:
            candidates = self._candidates(files)
            if len(candidates) >= cascade.FEWEST_IMAGES:
                found = self._settled(files, candidates)
        others = self._exactly(file for place, file in enumerate(files) if place not in found)
        for place in range(len(files)):
            yield found.get(place) or next(others)

    def _exactly(self, images: Iterable[ImageInput | Broken]) -> Iterator[Encoded | Broken]:
        return self._setup.encode(images, self._needs, keep=True)

    def _candidates(self, files: Sequence[ImageInput | Broken]) -> list[_Candidate]:
        stage = self._stage
        done = []
        with progress("First stage", len(files)) as bar:
            reads = read_ahead(self._read, enumerate(files), first_stage.BATCH)
            for batch in batched(reads, first_stage.BATCH):
                some = [each for each in batch if each]
                views = {each.checksum: each.seen for each in some if isinstance(each.seen, Image.Image)}
                fresh = dict(zip(views, stage.embed(list(views.values())), strict=True)) if views else {}
                stage.cache.put(_CACHE_KIND, {key: Entry(outputs) for key, outputs in fresh.items()})
                done += [each._replace(seen=fresh.get(each.checksum, each.seen)) for each in some]
                bar.update(len(batch))
        release_parents()
        return done

    def _read(self, numbered: tuple[int, ImageInput | Broken]) -> _Candidate | None:
        place, file = numbered
        picture = Picture(file, self._preprocessing.rendering, needed_side(first_stage.SIDE, crops=False))
        try:
            image_id = str(picture.id)
            if any(
                each in self._labelled or each in self._setup.view.rows
                for each in (image_id, str(picture.checksum))
            ):
                return None
            checksum = str(picture.checksum)
            if entry := self._stage.cache.get(_CACHE_KIND, [checksum]).get(checksum):
                outputs = entry.vectors.reshape(len(first_stage.WEIGHTS), -1)
                return _Candidate(place, image_id, checksum, (), outputs)
            return _Candidate(
                place, image_id, checksum, picture.decoded.notes, self._stage.view(picture.image)
            )
        except ImageError:
            return None  # The usual path reports it.

    def _settled(
        self, files: Sequence[ImageInput | Broken], candidates: list[_Candidate]
    ) -> dict[int, Encoded | Broken]:
        found: dict[int, Encoded | Broken] = {}

        def encode(rows: Array) -> Array:
            places = [candidates[row].place for row in rows]
            found.update(zip(places, _counted(self._exactly(files[at] for at in places), bar), strict=True))
            return np.stack([self._vector_of(found[at]) for at in places])

        outputs = np.stack([np.asarray(each.seen) for each in candidates])
        features = cascade.joined_features(outputs, first_stage.WEIGHTS)
        with progress("Full model", None) as bar:
            vectors, estimated = cascade.settle(features, encode, self._model.probabilities, self._most_share)
        for row in np.flatnonzero(estimated):
            each = candidates[row]
            path = Picture(files[each.place]).path
            found[each.place] = Encoded(path, vectors[row, None], each.id, each.notes, estimated=True)
        return found

    def _vector_of(self, encoded: Encoded | Broken) -> Array:
        if isinstance(encoded, Broken):
            return np.full(self._setup.encoder.identity.dimension, np.nan, np.float32)
        return encoded.views[0]

    @cached_property
    def _stage(self) -> FirstStage:
        return FirstStage(self._preprocessing.rendering, self._setup.encoder.backend)


def _counted(items: Iterable[Encoded | Broken], bar: tqdm) -> Iterator[Encoded | Broken]:
    for item in items:
        bar.update()
        yield item
