"""What every model family shares: batching, views and the cache. Nothing here loads torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ratta._base.work import batched, progress
from ratta._core.arrays import Array
from ratta._encoders.cache import EmbeddingCache, Entry
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.identity import ModelIdentity, Preprocessing
from ratta._encoders.views.kinds import Views, plain_view, real_view
from ratta._inputs.images.pictures import Picture

if TYPE_CHECKING:
    from ratta._encoders.models.torch_encoder import TorchEncoder

PLAIN = Views()
BRIGHTEST = 255
_CPU_BATCH = 8
_GPU_BATCH = 128
# Texts are shorter than images, so a batch holds more of them.
_TEXTS_PER_IMAGE = 4


class Encoder(ABC):
    """A pair of towers. Every result is an array of float32 unit vectors."""

    identity: ModelIdentity
    device: str = CPU
    """As torch names it."""
    logit_scale: float
    logit_bias: float | None
    """The bias of a model that was trained with a sigmoid, as SigLIP was."""
    precision: str = "fp32"
    can_pool: bool = False
    """Whether the vision tower ends in attention pooling, which gives views for almost nothing."""

    @abstractmethod
    def in_torch(self) -> "TorchEncoder":
        """The same towers as torch modules, for gradients and for conversion."""

    @abstractmethod
    def text_batch(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        """[texts, dim], and whether each text was cut."""

    @abstractmethod
    def view_batch(self, views: Sequence[Image.Image]) -> Array:
        """Images of the model's own size, to [images, dim]."""

    def pooled_batch(self, plain: Sequence[Image.Image], views: Views) -> Array:
        """Images of the model's own size, to [images, 1 + views.count, dim], if `can_pool`."""
        raise NotImplementedError

    @cached_property
    def cache(self) -> EmbeddingCache:
        return EmbeddingCache(self.identity, self.precision)

    @property
    def batch_size(self) -> int:
        return _CPU_BATCH if self.device == CPU else _GPU_BATCH

    def embed_texts(self, texts: Sequence[str], keep: bool = True) -> tuple[Array, int]:
        """[texts, dim], and how many distinct texts were too long for the model."""
        distinct = list(dict.fromkeys(texts))
        known = self.cache.get("text", distinct)
        missing = [text for text in distinct if text not in known]
        with progress("Encoding texts", len(missing), "text") as bar:
            for batch in batched(missing, _TEXTS_PER_IMAGE * self.batch_size):
                vectors, cut = self.text_batch(batch)
                fresh = {text: Entry(vectors[at, None], cut[at]) for at, text in enumerate(batch)}
                if keep:
                    self.cache.put("text", fresh)
                known |= fresh
                bar.update(len(batch))
        vectors = np.concatenate([known[text].vectors for text in texts])
        return vectors, sum(entry.cut for entry in known.values())

    def embed_images(self, images: Sequence[Image.Image], views: Views = PLAIN) -> Array:
        """[images, 1 + views.count, dim]."""
        if views.kind == "pooled" and views.count:
            plain = (plain_view(image, self.identity.preprocessing) for image in images)
            batches = batched(plain, self.batch_size)
            return np.concatenate([self.pooled_batch(batch, views) for batch in batches])
        return self._embed_real_views(images, views)

    def cached(self, image_id: str | None, views: Views = PLAIN) -> Array | None:
        """[1 + views.count, dim], if an earlier run kept them."""
        if not image_id:
            return None
        entry = self.cache.get(cache_kind(views), [image_id]).get(image_id)
        if entry is None or len(entry.vectors) <= views.count:
            return None
        return entry.vectors[: 1 + views.count].copy()

    def embed_cached(self, pictures: Sequence[Picture], views: Views = PLAIN, keep: bool = True) -> Array:
        """`embed_images`, from the cache where it can be. With `keep`, the rest are added to it."""
        known = {at: self.cached(picture.id, views) for at, picture in enumerate(pictures)}
        found = {at: vectors for at, vectors in known.items() if vectors is not None}
        if missing := [at for at in known if at not in found]:
            fresh = self.embed_images([pictures[at].image for at in missing], views)
            found |= zip(missing, fresh, strict=True)
        if missing and keep:
            entries = {key: Entry(found[at]) for at in missing if (key := pictures[at].id)}
            self.cache.put(cache_kind(views), entries)
        return np.stack([found[at] for at in known])

    def _embed_real_views(self, images: Sequence[Image.Image], views: Views) -> Array:
        preprocessing = self.identity.preprocessing
        positions = range(1 + views.count)
        real = (real_view(image, preprocessing, views, at) for image in images for at in positions)
        vectors = np.concatenate([self.view_batch(batch) for batch in batched(real, self.batch_size)])
        return vectors.reshape(len(images), len(positions), -1)


def pixels_of(views: Sequence[Image.Image], preprocessing: Preprocessing) -> Array:
    """[images, 3, size, size], as a tower takes them."""
    shares = np.stack([np.asarray(view).transpose(2, 0, 1) for view in views]).astype(np.float32, "C")
    shares /= BRIGHTEST
    mean = np.array(preprocessing.mean, np.float32)[:, None, None]
    std = np.array(preprocessing.std, np.float32)[:, None, None]
    return (shares - mean) / std


def cache_kind(views: Views) -> str:
    return f"{views.kind} {views.seed}" if views.count else "image"
