"""The features that the learner sees, learnt from an archive without labels.

An image has its own features, in a metric that plays down the variation within a class, and smoothed ones,
which it shares with its neighbours among some *anchors* from the archive.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from ratta._core.arrays import TINY, Array, blocks, nearest, unit
from ratta._core.learning import recipe
from ratta._core.metric import Metric, whitening_against

_LEAST_DEGREE = 1e-6
"""Summed weights: an image with no likeness to any other keeps its own features."""


class Places(NamedTuple):
    """Where images lie in a space. With their vectors, these few numbers give all their features."""

    lengths: Array
    """[images]: of each one's whitened vector."""
    own_shares: Array
    """[images]: the share of its own features in its smoothed ones."""
    neighbours: Array
    """[images, neighbours]: anchors."""
    shares: Array
    """[images, neighbours]: their shares."""

    def take(self, rows: Array | slice) -> "Places":
        return Places(*(each[rows] for each in self))


@dataclass(frozen=True)
class Space:
    centre: Array
    """[dim]."""
    whitening: Array
    """[dim, dim]."""
    anchors: Array
    """[anchors, dim]: their own features."""
    smoothed: Array
    """[anchors, dim]."""
    inertia: Array
    """[]: an image's weight in its own smoothed features, beside those of its neighbours."""
    groups: Array
    """[classes, 2 × dim]: the mean own and smoothed features of the anchors with each label-free answer."""
    agreement: Array
    """[]: the share of the anchors whose answer from the text alone the pool has left as it was."""

    @property
    def metric(self) -> Metric:
        return Metric(self.centre, self.whitening)

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.{field.name}": getattr(self, field.name) for field in fields(Space)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        return cls(*(arrays[f"{prefix}.{field.name}"] for field in fields(Space)))

    def locate(self, vectors: Array) -> Places:
        """`vectors` are [images, dim]."""
        parts = [self._locate(vectors[block]) for block in blocks(max(1, len(vectors)))]
        return Places(*map(np.concatenate, zip(*parts, strict=True)))

    def features(self, vectors: Array, places: Places) -> tuple[Array, Array]:
        """The own and the smoothed ones: unit vectors [images, dim]."""
        own = self.metric(vectors)
        return own, _blend(own, places, self.smoothed)

    def project(self, vectors: Array, places: Places, on_own: Array, on_smoothed: Array) -> Array:
        """The products of both features with weights [dim, outputs], summed.

        With more images than outputs, it is quicker to whiten and smooth the weights than the images.
        """
        if len(vectors) <= on_own.shape[1]:
            own, smoothed = self.features(vectors, places)
            return own @ on_own + smoothed @ on_smoothed
        # In the vectors' precision, so that both ways give one result.
        both = np.hstack([on_own, on_smoothed], dtype=np.result_type(vectors, on_own))
        _, on_smoothed = np.hsplit(both, 2)
        weights = self.whitening @ both
        products = (vectors @ weights - self.centre @ weights) / places.lengths[:, None]
        own, to_smooth = np.hsplit(products, 2)
        return own + _blend(to_smooth, places, self.smoothed @ on_smoothed)

    def _locate(self, vectors: Array) -> Places:
        whitened = (vectors - self.centre) @ self.whitening
        lengths = np.linalg.norm(whitened, axis=1).clip(min=TINY)
        own = whitened / lengths[:, None]
        likeness, neighbours = nearest(own, self.anchors, recipe.GRAPH_NEIGHBOURS)
        inertia = np.full(len(own), self.inertia)
        weighed = Places(lengths, inertia, neighbours, _weights(likeness))
        norms = np.linalg.norm(_blend(own, weighed, self.smoothed), axis=1).clip(min=TINY)
        return Places(lengths, inertia / norms, neighbours, weighed.shares / norms[:, None])


def learn_space(anchors: Array, prior: Array, agreement: Array, smoothing: float) -> Space:
    """From unit vectors [anchors, dim], and their label-free answers [anchors, classes]."""
    a_class = len(anchors) / prior.shape[1]
    density = float(np.interp(a_class, (recipe.SPARSE_CLASS, recipe.DENSE_CLASS), (0, 1)))
    metric = _learn_metric(anchors, density)
    own = metric(anchors)
    smoothed, inertia = _smooth(own, density * smoothing) if density else (np.zeros_like(own), 1.0)
    sums = prior.T @ np.hstack([own, unit(smoothed)])
    groups = sums / (prior.sum(0) + recipe.GROUP_PRIOR)[:, None]
    return Space(*metric, own, smoothed, np.array(inertia, np.float32), density * groups, agreement)


def _learn_metric(anchors: Array, density: float) -> Metric:
    centre = anchors.sum(0) / (len(anchors) + (1 - density) * recipe.CENTRE_PRIOR)
    metric = Metric(centre, np.eye(anchors.shape[1], dtype=np.float32))
    for _ in range(recipe.METRIC_ROUNDS if density else 0):
        own = metric(anchors)
        neighbours = nearest(own, own, 1 + recipe.METRIC_NEIGHBOURS).rows[:, 1:]
        differences = anchors[:, None] - anchors[neighbours]
        metric = Metric(centre, whitening_against(differences, recipe.SHRINKAGE / density))
    return metric


def _smooth(own: Array, smoothing: float) -> tuple[Array, float]:
    """Each anchor becomes a weighted mean of its own features and its neighbours' smoothed ones."""
    likeness, neighbours = nearest(own, own, 1 + recipe.GRAPH_NEIGHBOURS)
    one_way = _as_matrix(neighbours[:, 1:], _weights(likeness[:, 1:]), len(own))
    graph = (one_way + one_way.T) / 2
    degrees = graph.sum(1)[:, None]
    inertia = max(float(np.median(degrees)), _LEAST_DEGREE) * (1 - smoothing) / smoothing
    smoothed = own
    for _ in range(recipe.SMOOTHING_STEPS):
        smoothed = (inertia * own + graph @ smoothed) / (inertia + degrees)
    return smoothed.astype(np.float32), inertia


def _weights(likeness: Array) -> Array:
    return likeness.clip(min=0) ** recipe.SHARPNESS


def _blend(own: Array, places: Places, of_anchors: Array) -> Array:
    """`own` [images, width] with the neighbours' rows of [anchors, width]."""
    links = _as_matrix(places.neighbours, places.shares, len(of_anchors))
    return places.own_shares[:, None] * own + links @ of_anchors


def _as_matrix(neighbours: Array, values: Array, anchors: int) -> csr_array:
    starts = np.arange(len(neighbours) + 1) * neighbours.shape[1]
    return csr_array((values.ravel(), neighbours.ravel(), starts), (len(neighbours), anchors))
