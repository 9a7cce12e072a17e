"""What `ratta-plus` works out once for a class list: a pool of images, a metric and soft labels."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from ratta._core import clusters, recipe
from ratta._core.arrays import TINY, Array, Searchable, best, blocks, unit
from ratta._core.clusters import Clusters, SoftLabels
from ratta._core.metric import Metric, learn_metric
from ratta._core.recipe import Recipe


@dataclass(frozen=True)
class Pool:
    images: Array
    """[members, dim], in the metric."""
    centre: Array
    """[dim]."""
    whitening: Array
    """[dim, dim]."""
    candidates: Array
    """[members, candidates]."""
    shares: Array
    """[members, candidates]."""
    cluster_logits: Array
    """[classes]: how well each class's images fit its text."""
    boldness: Array
    """[]: from 0 to 1."""
    radius: Array
    """[]: the members' median distance from the centre, in the metric."""

    def to_arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    @property
    def classes(self) -> int:
        return len(self.cluster_logits)

    @property
    def metric(self) -> Metric:
        return Metric(self.centre, self.whitening)

    @cached_property
    def clusters(self) -> Clusters:
        return clusters.describe_clusters(self.images, SoftLabels(self.candidates, self.shares), self.classes)

    @cached_property
    def members(self) -> list[tuple[Array, Array]]:
        """For each class, the places and the shares of the images that mostly or partly belong to it."""
        places, ranks = (self.shares > recipe.MEMBER_SHARE).nonzero()
        owners = self.candidates[places, ranks]
        ends = np.bincount(owners, minlength=self.classes).cumsum()
        groups = np.split(owners.argsort(kind="stable"), ends[:-1])
        return [(places[group], self.shares[places[group], ranks[group]]) for group in groups]


def retrieve(index: Searchable, weights: Array, settings: Recipe) -> Array:
    """The rows of a pool, sorted. `weights` [classes, dim] turn an image into the logits of `text`."""
    found = index.nearest(weights, settings.retrieved)
    rows = np.unique(found.rows)
    if not len(rows):
        return rows
    fits = np.concatenate([(index.embeddings(rows[block]) @ weights.T).max(1) for block in blocks(len(rows))])
    return rows[is_relevant(fits, found.scores, settings.clutter)]


def is_relevant(fits: Array, class_logits: Array, clutter: float) -> Array:
    """[images]: which to keep, from each one's best logit and each class's best [classes, retrieved]."""
    well_fitted = np.quantile(class_logits[:, : recipe.BEST_OF_A_CLASS].mean(1), recipe.WELL_FITTED)
    always_kept = np.sort(fits)[-recipe.ALWAYS_KEPT :]
    return fits >= min(well_fitted - clutter, always_kept[0])


def fit_pool(vectors: Array, weights: Array, settings: Recipe, files: Array | None = None) -> Pool | None:
    """Fit unit vectors [members, dim], unless they are too few. `files` [members] numbers their files."""
    if len(vectors) < recipe.FEWEST_IMAGES:
        return None
    classes = len(weights)
    metric = learn_metric(vectors[_one_of_each(files, len(vectors))], settings.shrinkage)
    offsets = metric.offsets(vectors)
    radius = np.array(np.median(np.linalg.norm(offsets, axis=1)), np.float32)
    images = unit(offsets)
    text = vectors @ weights.T
    candidates = best(text, recipe.CANDIDATES).copy()
    logits = np.take_along_axis(text, candidates, 1)

    def settle(labels: SoftLabels, boldness: float) -> SoftLabels:
        for _ in range(settings.rounds):
            described = clusters.describe_clusters(images, labels, classes)
            labels = clusters.relabel(images, logits, labels, described, boldness)
        return labels

    labels = settle(clusters.first_labels(logits, candidates), boldness=0)
    boldness = settings.boldness
    if boldness is None:
        boldness = clusters.boldness_for(clusters.coverage(logits, labels, classes))
    labels = settle(labels, boldness)
    mass = labels.total(labels.shares, classes).clip(min=TINY)
    cluster_logits = labels.total(labels.shares * logits, classes) / mass
    return Pool(images, *metric, *labels, cluster_logits, np.array(boldness, np.float32), radius)


def _one_of_each(files: Array | None, members: int) -> Array:
    """Return the members that the metric is learnt from: one of each file, whose parts are near copies.

    An archive of a few large scenes has nothing but their parts to learn from.
    """
    firsts = np.arange(members) if files is None else np.sort(np.unique(files, return_index=True)[1])
    return firsts if len(firsts) >= recipe.FEWEST_IMAGES else np.arange(members)
