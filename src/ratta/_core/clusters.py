"""Soft labels on a pool of images, and the clusters that they make."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.special import softmax

from ratta._core import recipe
from ratta._core.arrays import TINY, Array, blocks


class SoftLabels(NamedTuple):
    """Each image's shares in a few candidate classes."""

    classes: Array
    """[images, candidates]."""
    shares: Array
    """[images, candidates]."""

    def total(self, values: Array, classes: int) -> Array:
        """[images, candidates] to [classes]."""
        return np.bincount(self.classes.ravel(), values.ravel(), classes).astype(np.float32)


class Clusters(NamedTuple):
    mass: Array
    """[classes]: how many images each has."""
    sums: Array
    """[classes, dim]."""
    tightness: Array
    """[classes]: the mean likeness of two distinct members."""


def describe_clusters(images: Array, labels: SoftLabels, classes: int) -> Clusters:
    """`images` [images, dim] are in the metric."""
    mass = labels.total(labels.shares, classes)
    squares = labels.total(labels.shares**2, classes)
    starts = np.arange(len(images) + 1) * labels.shares.shape[1]
    membership = csc_array((labels.shares.ravel(), labels.classes.ravel(), starts), (classes, len(images)))
    sums = membership @ images
    tightness = ((sums**2).sum(1) - squares) / (mass**2 - squares + recipe.PRIOR_PAIRS)
    return Clusters(mass, sums, tightness.clip(min=0))


def first_labels(logits: Array, candidates: Array) -> SoftLabels:
    """Both [images, candidates]."""
    return SoftLabels(candidates, softmax(logits / recipe.SOFTNESS.cautious, axis=1))


def relabel(
    images: Array, logits: Array, labels: SoftLabels, clusters: Clusters, boldness: float
) -> SoftLabels:
    """Move each label halfway to what the text [images, candidates] and the other images say."""
    products = np.empty_like(labels.shares)
    for block in blocks(len(images)):
        products[block] = np.take_along_axis(images[block] @ clusters.sums.T, labels.classes[block], 1)
    with_others = products - labels.shares
    others = clusters.mass[labels.classes] - labels.shares
    expected = recipe.JOINING_SHARE * (clusters.tightness[labels.classes] + recipe.JOINING_MARGIN)
    evidence = (with_others - expected * others) / (others + recipe.PRIOR_MASS)
    pull = (recipe.PULL.at(boldness) * evidence).clip(min=recipe.LEAST_PULL.at(boldness))
    fresh = softmax(logits / recipe.SOFTNESS.at(boldness) + pull, axis=1)
    return SoftLabels(labels.classes, recipe.DAMPING * labels.shares + (1 - recipe.DAMPING) * fresh)


def coverage(logits: Array, labels: SoftLabels, classes: int) -> float:
    """The share of classes that have images, with part marks. One counts only as far as its text agrees."""
    counts = labels.total(labels.shares * softmax(logits, axis=1), classes)
    enough = recipe.COVERED_SHARE * max(counts.mean(), TINY)
    return float((counts / enough).clip(max=1).mean())


def boldness_for(covered: float) -> float:
    """Likeness misleads when a class is missing, as its images resemble some class that is there."""
    cautious, bold = recipe.COVERAGE
    return min(1, max(0, (covered - cautious) / (bold - cautious)))


def evidence_for(products: Array, mass: Array, tightness: Array, boldness: float, rivalry: float) -> Array:
    """Likeness, less what a non-member would have, and 0 for an empty class. All are [..., classes].

    `products` are those of images with the clusters' sums.
    """
    likeness = mean_likeness(products, mass)
    stranger = recipe.STRANGER_SHARE * (tightness + recipe.STRANGER_MARGIN.at(boldness))
    expected = stranger + rivalry * likeness.max(-1, keepdims=True)
    return likeness - expected * fullness(mass)


def mean_likeness(products: Array, mass: Array) -> Array:
    """To each cluster's members, and 0 for an empty one."""
    return products / (mass + recipe.PRIOR_MASS)


def fullness(mass: Array) -> Array:
    """From 0 for an empty cluster to 1 for a large one."""
    return mass / (mass + recipe.PRIOR_MASS)
