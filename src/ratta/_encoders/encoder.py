"""What every model family shares: batching, views and the cache. Nothing here loads torch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ratta._base.work import batched, progress
from ratta._core.arrays import Array
from ratta._encoders.cache import EmbeddingCache, Entry
from ratta._encoders.devices.hardware import CPU, model_threads
from ratta._encoders.identity import ModelIdentity, Preprocessing
from ratta._encoders.runtime import TORCH
from ratta._encoders.views.kinds import Views, plain_view, real_view
from ratta._inputs.images.pictures import Picture

PLAIN = Views()
BRIGHTEST = 255
FEATURE_DEPTHS = (4 / 12, 7 / 12, 10 / 12)
"""The shares of the vision tower's layers after which features are taken."""
_SMALLEST_CPU_BATCH = 8
_GPU_BATCH = 128
# Texts are shorter than images, so a batch holds more of them.
_TEXTS_PER_IMAGE = 4
_FEATURES = f"features {FEATURE_DEPTHS}"


class Embedded(NamedTuple):
    embeddings: Array
    """[images, dim]."""
    features: Array
    """[images, layers, 2, width]: the mean and the standard deviation of the layer-normed patch tokens."""


class Encoder(ABC):
    """A pair of towers. Every embedding is a float32 unit vector."""

    identity: ModelIdentity
    device: str = CPU
    """The device, as torch names it."""
    backend: str = TORCH
    """The back end that was asked for, or torch where no other can run."""
    logit_scale: float
    logit_bias: float | None
    """The bias of a model that was trained with a sigmoid, as SigLIP was."""
    precision: str = "fp32"
    can_pool: bool = False
    """Whether the vision tower ends in attention pooling, which gives views for almost nothing."""
    feature_layers: tuple[int, ...] = ()
    """The layers of the vision tower that give features, counted from 1."""
    files_digest: str = ""
    """A hash of the model's settings and tokenizer, on which cached vectors depend as on its weights."""

    @abstractmethod
    def in_torch(self) -> Any:
        """Return the same towers as a `TorchEncoder`, for gradients."""

    @abstractmethod
    def text_batch(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        """Return the embeddings [texts, dim], and whether each text was cut."""

    @abstractmethod
    def view_batch(self, views: Sequence[Image.Image]) -> Array:
        """Embed images of the model's own size, as [images, dim]."""

    def feature_batch(self, views: Sequence[Image.Image]) -> Embedded:
        """Do `view_batch`, and take the features from the same pass."""
        return Embedded(self.view_batch(views), np.empty((len(views), 0, 2, 0), np.float32))

    def token_batch(self, views: Sequence[Image.Image]) -> Array:
        """Return the `patch_tokens` of images of the model's own size, if there are `feature_layers`."""
        raise NotImplementedError

    def pooled_batch(self, plain: Sequence[Image.Image], views: Views) -> Array:
        """Embed images of the model's own size, as [images, 1 + views.count, dim], if `can_pool`."""
        raise NotImplementedError

    @cached_property
    def cache(self) -> EmbeddingCache:
        return EmbeddingCache(self.identity, f"{self.precision} {self.files_digest}")

    @property
    def batch_size(self) -> int:
        if self.device != CPU:
            return _GPU_BATCH
        # Each core takes whole images, so any other number would leave some cores idle.
        threads = model_threads()
        return threads * max(2, math.ceil(_SMALLEST_CPU_BATCH / threads))

    def embed_texts(self, texts: Sequence[str], keep: bool = True) -> tuple[Array, int]:
        """Return the embeddings [texts, dim], and how many distinct texts were too long for the model."""
        distinct = list(dict.fromkeys(texts))
        known = self.cache.get("text", distinct)
        missing = [text for text in distinct if text not in known]
        text_batch = self._text_batcher(len(missing))
        with progress("Encoding texts", len(missing), "text") as bar:
            for batch in batched(missing, _TEXTS_PER_IMAGE * self.batch_size):
                vectors, cut = text_batch(batch)
                fresh = {text: Entry(vectors[at, None], cut[at]) for at, text in enumerate(batch)}
                if keep:
                    self.cache.put("text", fresh)
                known |= fresh
                bar.update(len(batch))
        vectors = np.concatenate([known[text].vectors for text in texts])
        return vectors, sum(entry.cut for entry in known.values())

    def embed_images(self, images: Sequence[Image.Image], views: Views = PLAIN) -> Array:
        """Return the embeddings [images, 1 + views.count, dim]."""
        if views.kind == "pooled" and views.count:
            return np.concatenate([self.pooled_batch(batch, views) for batch in self._plain_batches(images)])
        return self._embed_real_views(images, views)

    def patch_tokens(self, images: Sequence[Image.Image]) -> Array:
        """Return the layer-normed tokens [images, layers, patches, width] of a square grid, row by row."""
        return np.concatenate([self.token_batch(batch) for batch in self._plain_batches(images)])

    def cached(self, checksum: str | None, views: Views = PLAIN) -> Array | None:
        """Return an image's embeddings [1 + views.count, dim], if an earlier run kept them."""
        if not checksum:
            return None
        entry = self.cache.get(cache_kind(views), [checksum]).get(checksum)
        if entry is None or len(entry.vectors) <= views.count:
            return None
        return entry.vectors[: 1 + views.count].copy()

    def embed_cached(self, pictures: Sequence[Picture], views: Views = PLAIN, keep: bool = True) -> Array:
        """Do `embed_images`, from the cache where it can be. With `keep`, the rest are added to it."""
        known = {at: self.cached(picture.checksum, views) for at, picture in enumerate(pictures)}
        found = {at: vectors for at, vectors in known.items() if vectors is not None}
        if missing := [at for at in known if at not in found]:
            fresh = self.embed_images([pictures[at].image for at in missing], views)
            found |= zip(missing, fresh, strict=True)
        if missing and keep:
            entries = {key: Entry(found[at]) for at in missing if (key := pictures[at].checksum)}
            self.cache.put(cache_kind(views), entries)
        return np.stack([found[at] for at in known])

    def embed_with_features(self, pictures: Sequence[Picture], keep: bool = True) -> Embedded:
        """Do `embed_cached` for the plain view, and take the features from the same pass."""
        if not self.feature_layers:
            nothing = np.empty((len(pictures), 0, 2, 0), np.float32)
            return Embedded(self.embed_cached(pictures, PLAIN, keep)[:, 0], nothing)
        checksums = [picture.checksum or "" for picture in pictures]
        embeddings = self.cache.get(cache_kind(PLAIN), checksums)
        features = self.cache.get(_FEATURES, checksums, width=1)
        found = {
            at: (embeddings[key].vectors[0], features[key].vectors.reshape(len(self.feature_layers), 2, -1))
            for at, key in enumerate(checksums)
            if key in embeddings and key in features
        }
        missing = [at for at in range(len(pictures)) if at not in found]
        batches = map(self.feature_batch, self._plain_batches([pictures[at].image for at in missing]))
        found |= zip(missing, (pair for batch in batches for pair in zip(*batch, strict=True)), strict=True)
        if keep and (fresh := {checksums[at]: found[at] for at in missing if checksums[at]}):
            self.cache.put(cache_kind(PLAIN), {key: Entry(pair[0]) for key, pair in fresh.items()})
            self.cache.put(_FEATURES, {key: Entry(pair[1]) for key, pair in fresh.items()})
        return Embedded(*map(np.stack, zip(*(found[at] for at in range(len(pictures))), strict=True)))

    def _text_batcher(self, count: int) -> Callable[[Sequence[str]], tuple[Array, list[bool]]]:
        """Return the quickest way to do `text_batch` for `count` texts in all."""
        return self.text_batch

    def _plain_batches(self, images: Sequence[Image.Image]) -> Iterator[list[Image.Image]]:
        return batched((plain_view(image, self.identity.preprocessing) for image in images), self.batch_size)

    def _embed_real_views(self, images: Sequence[Image.Image], views: Views) -> Array:
        preprocessing = self.identity.preprocessing
        positions = range(1 + views.count)
        real = (real_view(image, preprocessing, views, at) for image in images for at in positions)
        vectors = np.concatenate([self.view_batch(batch) for batch in batched(real, self.batch_size)])
        return vectors.reshape(len(images), len(positions), -1)


def feature_layers(depth: int) -> tuple[int, ...]:
    """Return the layers that give features, in a tower of `depth` layers."""
    return tuple(sorted({max(1, round(share * depth)) for share in FEATURE_DEPTHS}))


def pixels_of(views: Sequence[Image.Image], preprocessing: Preprocessing) -> Array:
    """Return the pixels [images, 3, size, size], as a tower takes them."""
    shares = np.stack([np.asarray(view).transpose(2, 0, 1) for view in views]).astype(np.float32, "C")
    shares /= BRIGHTEST
    mean = np.array(preprocessing.mean, np.float32)[:, None, None]
    std = np.array(preprocessing.std, np.float32)[:, None, None]
    return (shares - mean) / std


def cache_kind(views: Views) -> str:
    return f"{views.kind} {views.seed}" if views.count else "image"
