"""What `ratta-plus` works out once for a class list: a pool of images, a metric and soft labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import softmax

from ratta._core import clusters, recipe, reduction
from ratta._core.arrays import LAYERS, NO_COLUMNS, TINY, Array, Columns, Searchable, best, blocks, unit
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
    clarity: Array = field(default_factory=partial(np.zeros, (), np.float32))
    """[]: from 0 to 1, how sure the text is of the members. A stored pool may lack this and the next."""
    leniency: Array = field(default_factory=partial(np.zeros, (), np.float32))
    """[]: the share of the evidence against a class that is dropped."""

    def to_arrays(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(**{each.name: arrays[each.name] for each in fields(cls) if each.name in arrays})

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


def retrieve(index: Searchable, weights: Array, settings: Recipe, columns: Iterable[str] = ()) -> Array:
    """The rows of a pool, sorted. `weights` [classes, dim] turn an image into the logits of `text`.

    Unclear names fetch more, if the index's `columns` have the layers that keep clutter apart in a wide pool.
    """
    widest = recipe.RETRIEVED_IF_UNCLEAR // len(weights) if LAYERS in set(columns) else 0
    most = max(settings.retrieved, widest)
    found = index.nearest(weights, most)
    rows = np.unique(found.rows)
    if not len(rows):
        return rows
    texts = (index.embeddings(rows[block]) @ weights.T for block in blocks(len(rows)))
    fits, sureness = np.hstack([[text.max(1), _sureness(text)] for text in texts])
    relevant = is_relevant(fits, found.scores, settings.clutter)
    count = round(np.interp(_clarity(sureness[relevant]), (0, 1), (most, settings.retrieved)))
    return np.intersect1d(rows[relevant], found.rows[:, :count])


def _sureness(text: Array) -> Array:
    """[images]: the probability of the answer, from the logits [images, classes] of `text`."""
    return np.concatenate([softmax(text[block], axis=1).max(1) for block in blocks(len(text))])


def _clarity(sureness: Array) -> float:
    return float(recipe.CLEAR.at(sureness.mean()))


def is_relevant(fits: Array, class_logits: Array, clutter: float) -> Array:
    """[images]: which to keep, from each one's best logit and each class's best [classes, retrieved]."""
    well_fitted = np.quantile(class_logits[:, : recipe.BEST_OF_A_CLASS].mean(1), recipe.WELL_FITTED)
    always_kept = np.sort(fits)[-recipe.ALWAYS_KEPT :]
    return fits >= min(well_fitted - clutter, always_kept[0])


def fit_pool(
    vectors: Array,
    weights: Array,
    settings: Recipe,
    files: Array | None = None,
    columns: Columns = NO_COLUMNS,
) -> Pool | None:
    """Fit unit vectors [members, dim], unless they are too few. `files` [members] numbers their files."""
    if len(vectors) < recipe.FEWEST_IMAGES:
        return None
    classes = len(weights)
    distinct = _one_of_each(files, len(vectors))
    metric = learn_metric(vectors[distinct], settings.shrinkage)
    offsets = metric.offsets(vectors)
    radius = np.median(np.linalg.norm(offsets, axis=1))
    images = unit(offsets)

    text = vectors @ weights.T
    clarity = _clarity(_sureness(text))
    seen, fair = images, text
    if clarity < 1 and _suits_layers(len(distinct), len(images)) and LAYERS in columns:
        share = settings.layer_share * (1 - clarity)
        of_layers = _in_own_metrics(columns[LAYERS], distinct, settings.shrinkage)
        seen = np.hstack([images * (1 - share) ** 0.5, of_layers * share**0.5])
        # Of names that the model barely knows, some fit every image better than the others do.
        fair = text - settings.fairness * (1 - clarity) * text.mean(0)
    candidates = np.vstack([best(fair[block], recipe.CANDIDATES).copy() for block in blocks(len(fair))])
    logits, fair_logits = (np.take_along_axis(each, candidates, 1) for each in (text, fair))

    def settle(labels: SoftLabels, boldness: float) -> SoftLabels:
        for _ in range(settings.rounds):
            described = clusters.describe_clusters(seen, labels, classes)
            labels = clusters.relabel(seen, fair_logits, labels, described, boldness)
        return labels

    labels = settle(clusters.first_labels(fair_logits, candidates), boldness=0)
    covered = clusters.coverage(logits, labels, classes)
    boldness = clusters.boldness_for(covered) if settings.boldness is None else settings.boldness
    # An image that is unlike its class's pictures would go to a class that has none to speak against it.
    leniency = settings.leniency * clarity * recipe.GAPS.at(np.array(covered))
    labels = settle(labels, boldness)
    mass = labels.total(labels.shares, classes).clip(min=TINY)
    cluster_logits = labels.total(labels.shares * logits, classes) / mass
    scalars = (np.array(each, np.float32) for each in (boldness, radius, clarity, leniency))
    return Pool(images, *metric, *labels, cluster_logits, *scalars)


def _suits_layers(files: int, members: int) -> bool:
    return files >= reduction.FEWEST_IMAGES and members <= recipe.MOST_WITH_LAYERS


def _in_own_metrics(layers: Array, distinct: Array, shrinkage: float) -> Array:
    """Turn the column `layers` into unit vectors, in which each layer has a metric and an equal part."""
    parts = []
    for values in reduction.layers_in(layers):
        reduced = unit(reduction.leading_axes(values[distinct])(values))
        parts.append(learn_metric(reduced[distinct], shrinkage)(reduced))
    return unit(np.hstack(parts))


def _one_of_each(files: Array | None, members: int) -> Array:
    """Return the members that the metric is learnt from: one of each file, whose parts are near copies.

    An archive of a few large scenes has nothing but their parts to learn from.
    """
    firsts = np.arange(members) if files is None else np.sort(np.unique(files, return_index=True)[1])
    return firsts if len(firsts) >= recipe.FEWEST_IMAGES else np.arange(members)
