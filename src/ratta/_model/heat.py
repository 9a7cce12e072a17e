"""Where in an image the model found its answer."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ratta._base.work import batched
from ratta._core import oddness
from ratta._core.arrays import DETAIL, LAYERS, TINY, Array
from ratta._core.attribution import as_heat, cell_effects, log_odds
from ratta._encoders.detail.detail import Detail
from ratta._encoders.encoder import Encoder
from ratta._encoders.views.kinds import Views, plain_view, random_crop, real_view, window_overlaps
from ratta._model.model import Model

_POOLED = Views("pooled", 255)
# A tower with no pooling head needs a whole pass for each window.
_CROPS = Views("crops", 31)
_GRID = 14
LEAST_DETAIL_EFFECT = 0.25
"""In log-odds. An answer that gains this much from the odd patches is shown by where they are."""


def heat_map(
    model: Model,
    encoder: Encoder,
    image: Image.Image,
    label: int | Sequence[int],
    detail: Detail | None = None,
) -> Array:
    """Return a square grid over the whole image, from 0 to 1, of what speaks for a class or several.

    The number of classes stands for *none of these*.
    """

    def odds(embeddings: Array, columns: dict[str, Array]) -> Array:
        chances = model.probabilities(embeddings, columns)
        if wanted.max() >= chances.shape[1]:  # It was never taught to reject, so doubt stands in.
            return -np.log(chances.max(1))
        return log_odds(chances, wanted, model.examples.several)

    wanted = np.ravel(label)
    of_detail = {}
    if detail and DETAIL in model.columns:
        (distances,) = detail.distances([image])
        pair = oddness.summary(np.stack([distances, oddness.calmed(distances)]))
        whole = encoder.feature_batch([plain_view(image, encoder.identity.preprocessing)])
        embeddings, layers = (each.repeat(2, 0) for each in whole)
        as_it_is, calmed = odds(embeddings, {LAYERS: layers.reshape(2, -1), DETAIL: pair})
        if as_it_is - calmed >= LEAST_DETAIL_EFFECT:
            return as_heat(oddness.odd_places(distances))
        of_detail = {DETAIL: pair[:1]}
    overlaps, embeddings, layers = (_pooled if encoder.can_pool else _cropped)(encoder, image, model.columns)
    columns = {name: each.repeat(len(overlaps), 0) for name, each in of_detail.items()}
    if layers.size:
        columns[LAYERS] = layers.reshape(len(overlaps), -1)
    return as_heat(cell_effects(overlaps, odds(embeddings, columns)))


def _pooled(encoder: Encoder, image: Image.Image, columns: Sequence[str]) -> tuple[Array, Array, Array]:
    """Return each window's overlaps, embedding and features, from the tokens of the whole image."""
    (embeddings,) = encoder.embed_images([image], _POOLED)
    if LAYERS not in columns:
        return window_overlaps(_POOLED, _GRID), embeddings, np.empty(0)
    (tokens,) = encoder.patch_tokens([image])
    overlaps = window_overlaps(_POOLED, round(tokens.shape[1] ** 0.5))
    weights = overlaps / overlaps.sum(1, keepdims=True)
    means = weights @ tokens
    deviations = np.sqrt((weights @ tokens**2 - means**2).clip(min=TINY))
    return overlaps, embeddings, np.stack([means, deviations], 2).swapaxes(0, 1)


def _cropped(encoder: Encoder, image: Image.Image, columns: Sequence[str]) -> tuple[Array, Array, Array]:
    """Return the same as `_pooled`, from real crops."""
    positions = range(1, _CROPS.count + 1)
    crops = (real_view(image, encoder.identity.preprocessing, _CROPS, at) for at in positions)
    batches = map(encoder.feature_batch, batched(crops, encoder.batch_size))
    embeddings, layers = map(np.concatenate, zip(*batches, strict=True))
    boxes = np.array([random_crop(*image.size, _CROPS.seed, at)[0] for at in positions])
    left, top, right, bottom = (boxes / np.tile(image.size, 2) * _GRID).T[:, :, None]
    edges = np.arange(_GRID)
    across = (np.minimum(right, edges + 1) - np.maximum(left, edges)).clip(0)
    down = (np.minimum(bottom, edges + 1) - np.maximum(top, edges)).clip(0)
    overlaps = (down[:, :, None] * across[:, None, :]).reshape(len(boxes), -1)
    return overlaps, embeddings, layers if LAYERS in columns else np.empty(0)
