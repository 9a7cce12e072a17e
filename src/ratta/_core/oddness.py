"""How odd an image's patches are, by their distance from a bank of the archive's usual ones.

This follows PatchCore (Roth et al., 2022) and AnomalyDINO (Damm et al., 2025). Their banks hold good images
alone. This one needs no labels: it holds the means of clusters, in which a rare defect leaves no trace, and
it is learnt a second time without the oddest images.
"""

import math

import numpy as np

from ratta._core.arrays import TINY, Array, unit

CENTRES = 128
"""A larger bank begins to give the commoner defects centres of their own."""
TOP_COUNTS = (1, 3, 10)
"""The summary has the mean distance of so many of the oddest patches, in each layer."""
_ROUNDS = 4
_PATCHES_A_CENTRE = 20
_LEAST_DISTANCE = 1e-4
_USUAL_SHARE = 2 / 3
"""The share of the images that the second bank is learnt from."""


def learn_bank(patches: Array) -> Array:
    """Cluster unit patches [images, layers, patches, width] into a bank [layers, centres, width]."""
    first = _bank(patches)
    column = np.vstack([summary(distances(image[None], first)) for image in patches])
    usual = oddness(column).argsort(kind="stable")[: math.ceil(_USUAL_SHARE * len(patches))]
    return _bank(patches[usual])


def _bank(patches: Array) -> Array:
    layers = (patches[:, at].reshape(-1, patches.shape[-1]) for at in range(patches.shape[1]))
    return np.stack([_centres(each.astype(np.float32)) for each in layers]).astype(np.float16)


def _centres(patches: Array) -> Array:
    """Do spherical k-means from random patches, so that centres go where patches are common."""
    count = int(np.clip(len(patches) // _PATCHES_A_CENTRE, 1, CENTRES))
    centres = patches[np.random.default_rng(0).choice(len(patches), count, replace=False)]
    for _ in range(_ROUNDS):
        members = np.eye(count, dtype=np.float32)[(patches @ centres.T).argmax(1)]
        centres = unit(members.T @ patches + TINY**0.5 * centres)
    return centres


def distances(patches: Array, bank: Array) -> Array:
    """Return each patch's cosine distance from the nearest centre, as [images, layers, patches]."""
    likeness = patches.astype(np.float32) @ bank.astype(np.float32).swapaxes(1, 2)
    return (1 - likeness.max(-1)).clip(min=_LEAST_DISTANCE)


def summary(distances: Array) -> Array:
    """Return the column `detail` [images, layers × counts], in logarithms."""
    falling = np.sort(distances, -1)[..., ::-1]
    means = np.stack([falling[..., :count].mean(-1) for count in TOP_COUNTS], -1)
    return np.log(means).reshape(len(distances), -1).astype(np.float16)


def calmed(distances: Array) -> Array:
    """Return one image's distances [layers, patches] as they would be if no patch stood out."""
    return np.minimum(distances, np.quantile(distances, 0.75, axis=-1, keepdims=True))


def odd_places(distances: Array) -> Array:
    """Return a square map from one image's distances [layers, patches]."""
    side = round(distances.shape[-1] ** 0.5)
    return distances.mean(0).reshape(side, side)


def oddness(column: Array) -> Array:
    """Score the rows of the column `detail`, the oddest highest."""
    values = column.astype(np.float32)
    return ((values - values.mean(0)) / (values.std(0) + TINY**0.5)).mean(1) if len(values) else values[:, 0]
