"""How `ratta-plus` scores a batch of images against a pool."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, softmax

from ratta._core import clusters, recipe
from ratta._core.arrays import TINY, Array, best, unit
from ratta._core.pool import Pool
from ratta._core.recipe import Recipe


class Scores(NamedTuple):
    """Each is [images, classes]."""

    logits: Array
    probabilities: Array
    """Given that the image is of a listed class."""
    trust: Array
    """From 0 to 1: how far each class's images were believed."""


class LeftOut(NamedTuple):
    """Pairs of an image of the batch and a member of the pool that is no evidence for it."""

    images: Array
    members: Array
    groups: tuple[tuple[Array, Array], ...] = ()
    """Images, with members that are no evidence for any of them. As pairs, these would be too many."""

    def within(self, block: slice) -> "LeftOut":
        """For one block of the batch."""

        def inside(images: Array) -> Array:
            return (images >= block.start) & (images < block.stop)

        paired = inside(self.images)
        groups = ((images[inside(images)] - block.start, members) for images, members in self.groups)
        present = tuple((images, members) for images, members in groups if len(images))
        return LeftOut(self.images[paired] - block.start, self.members[paired], present)


NOBODY = LeftOut(np.empty(0, np.int64), np.empty(0, np.int64))


def left_out_by_group(of_images: Array, of_members: Array) -> LeftOut:
    """No member is evidence for an image of its own group. The groups' numbers are [images] and [members]."""
    size = 1 + max(of_images.max(initial=0), of_members.max(initial=0))
    members_in = np.bincount(of_members, minlength=size)
    a_member = np.zeros(size, np.int64)
    a_member[of_members] = np.arange(len(of_members))
    paired = np.flatnonzero(members_in[of_images] == 1)
    groups = tuple(
        (np.flatnonzero(of_images == group), np.flatnonzero(of_members == group))
        for group in np.flatnonzero(members_in > 1)
    )
    return LeftOut(paired, a_member[of_images[paired]], groups)


def score(
    pool: Pool | None, vectors: Array, weights: Array, settings: Recipe, own: LeftOut = NOBODY
) -> Scores:
    """`vectors` [images, dim] are unit vectors, and `weights` [classes, dim] give the logits of `text`."""
    text = vectors @ weights.T
    if pool is None:
        return Scores(text, softmax(text, axis=1), np.zeros_like(text))
    offsets = pool.metric.offsets(vectors)
    images = unit(offsets)
    boldness = float(pool.boldness)
    products, mass = _without_own(pool, images, own)
    evidence = clusters.evidence_for(products, mass, pool.clusters.tightness, boldness, settings.rivalry)
    odds = trust_odds(text, pool.cluster_logits, settings.doubt)
    within = reach(pool, offsets, clusters.mean_likeness(products, mass))[:, None]
    nats = trusted(recipe.STRENGTH.at(boldness) * evidence, odds)
    nats -= pool.leniency * nats.clip(max=0)
    logits = text + within * nats
    # Being unlike the pool says nothing of which class an image is, but still hints that it is of none.
    logits += (text + nats).max(1, keepdims=True) - logits.max(1, keepdims=True)
    return Scores(logits, tempered(logits, text), within * expit(odds) * clusters.fullness(mass))


def reach(pool: Pool, offsets: Array, likeness: Array) -> Array:
    """[images]: 1 for an image within the pool, down to 0 for one that the pool knows nothing about.

    Such an image is far from the centre, by `offsets` [images, dim], or like no class, by [images, classes].
    """
    near = recipe.NEAR.at(np.linalg.norm(offsets, axis=1) / max(float(pool.radius), TINY))
    return near * recipe.FAMILIAR.at(likeness.max(1))


def trust_odds(logits: Array, cluster_logits: Array, doubt: float) -> Array:
    """Images that fit a class's text much worse than the test image does are probably not of that class."""
    return (cluster_logits - logits + doubt) / recipe.TRUST_WIDTH


def trusted(nats: Array, odds: Array) -> Array:
    """`nats` where the log-odds of trust are high, and 0 where they are low."""
    believed = log_expit(odds) + nats / recipe.TRUST_SOFTNESS
    return recipe.TRUST_SOFTNESS * np.logaddexp(believed, log_expit(-odds))


def tempered(logits: Array, text: Array) -> Array:
    """Probabilities in the order of `logits`, each halfway to the text's probability of the same rank."""
    order = best(logits, logits.shape[-1])
    text_by_rank = -np.sort(-softmax(text, axis=-1))
    alongside = np.empty_like(text_by_rank)
    np.put_along_axis(alongside, order, text_by_rank, -1)
    return (1 - recipe.TEXT_WEIGHT) * softmax(logits, axis=-1) + recipe.TEXT_WEIGHT * alongside


def presence(logits: Array, vectors: Array, anything: Array) -> Array:
    """[images]: how likely each of [images, dim] is of a listed class, from its logit for that class.

    `anything` [texts, dim] gives the logits of texts that fit any image at all.
    """
    return expit(presence_odds(logits, vectors, anything))


def presence_odds(logits: Array, vectors: Array, anything: Array) -> Array:
    """The same as log-odds."""
    background = (vectors @ anything.T).max(-1)
    return (logits - background + recipe.PRESENCE_MARGIN) / recipe.PRESENCE_WIDTH


def _without_own(pool: Pool, images: Array, own: LeftOut) -> tuple[Array, Array]:
    """Each image's products with the clusters' sums, and their masses: both [images, classes]."""
    products = images @ pool.clusters.sums.T
    mass = np.tile(pool.clusters.mass, (len(images), 1))
    cells = (own.images[:, None], pool.candidates[own.members])
    shares = pool.shares[own.members]
    likeness = (images[own.images] * pool.images[own.members]).sum(1, keepdims=True)
    np.subtract.at(products, cells, shares * likeness)
    np.subtract.at(mass, cells, shares)
    for rows, members in own.groups:
        membership = np.zeros((len(members), pool.classes), pool.shares.dtype)
        np.put_along_axis(membership, pool.candidates[members], pool.shares[members], 1)
        products[rows] -= np.linalg.multi_dot([images[rows], pool.images[members].T, membership])
        mass[rows] -= membership.sum(0)
    return products, mass.clip(min=0)
