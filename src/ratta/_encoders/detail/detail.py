"""The column `detail`: how far an image's patches lie from those that are usual in its archive."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.work import batched, progress, read_ahead
from ratta._core import oddness
from ratta._core.arrays import Array, unit
from ratta._encoders.encoder import pixels_of
from ratta._encoders.graphs.backends import Runner, Tower
from ratta._encoders.graphs.opening import open_tower
from ratta._encoders.graphs.samples import sample_pixels
from ratta._encoders.models.first_stage import FOLDER_VARIABLE, dinov2_preprocessing, locate_dinov2
from ratta._encoders.runtime import AUTO
from ratta._encoders.views.kinds import plain_view
from ratta._inputs.files.sampling import even_sample
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.reducing import needed_side
from ratta._inputs.images.rendering import Rendering

if TYPE_CHECKING:
    from ratta._encoders.graphs.modules import TowerModule

# A stored bank means nothing with another side or other depths.
_SIDE = 224
_DEPTHS = (3 / 12, 6 / 12, 9 / 12)
_PREPROCESSING = dinov2_preprocessing(_SIDE)
BANK_IMAGES = 128
_BATCH = 8


class Detail:
    def __init__(self, bank: Array, backend: str | None = None) -> None:
        self.bank = bank
        """The usual patches [layers, centres, width], in float16. No picture can be made from them."""
        self._backend = backend

    @classmethod
    def learn(
        cls, sources: Iterable[str | bytes], rendering: Rendering, backend: str | None = None
    ) -> "Detail":
        """Learn the bank from a sample of an archive. No label goes into it."""
        sample = even_sample(sources, BANK_IMAGES)
        found = []
        with progress("Learning what is usual", len(sample)) as bar:
            for views in batched(filter(None, read_ahead(partial(_view, rendering), sample)), _BATCH):
                found.append(patches_of(views, backend))
                bar.update(len(views))
        if not found:
            raise UsageError("--detail needs images that can be read, to learn what is usual in them")
        return cls(oddness.learn_bank(np.concatenate(found)), backend)

    def column(self, images: Sequence[Image.Image]) -> Array:
        """Return the column's rows [images, width], in float16."""
        return oddness.summary(self.distances(images))

    def distances(self, images: Sequence[Image.Image]) -> Array:
        """Return each patch's distance from the bank, as [images, layers, patches]."""
        return np.concatenate(list(self._distances(images)))

    def _distances(self, images: Sequence[Image.Image]) -> Iterator[Array]:
        for some in batched(images, _BATCH):
            patches = patches_of(some, self._backend)
            if patches.shape[-1] != self.bank.shape[-1]:
                raise RattaError(f"--detail was learnt with another model; check {FOLDER_VARIABLE}")
            yield oddness.distances(patches, self.bank)


def patches_of(images: Sequence[Image.Image], backend: str | None) -> Array:
    """Return the unit patches [images, layers, patches, width] of a square grid, in float16."""
    pixels = pixels_of([plain_view(image, _PREPROCESSING) for image in images], _PREPROCESSING)
    return unit(_runner(os.environ.get(FOLDER_VARIABLE), backend or AUTO).run(pixels)[0]).astype(np.float16)


@cache
def _runner(named_folder: str | None, backend: str) -> Runner:
    """Open the model once for each folder that the user may name."""
    folder, key = locate_dinov2("--detail")

    def module() -> "TowerModule":
        from ratta._encoders.detail.patch_tower import patch_module

        return patch_module(folder, _SIDE, _DEPTHS)

    samples = partial(sample_pixels, _PREPROCESSING)
    return open_tower(Tower("the model of --detail", f"{key}-patches", module, samples), backend)


def _view(rendering: Rendering, source: str | bytes) -> Image.Image | None:
    try:
        return plain_view(Picture(source, rendering, needed_side(_SIDE, crops=False)).image, _PREPROCESSING)
    except ImageError:  # Indexing will name it.
        return None
