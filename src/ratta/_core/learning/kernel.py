"""How alike two images are to the learner: the product of their features."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import inv

from ratta._core.arrays import TINY, Array
from ratta._core.learning import recipe
from ratta._core.learning.columns import FeatureSpace
from ratta._core.learning.recipe import Tuning
from ratta._core.learning.survey import ImageFeatures

_MOST_WEIGHING = 400
"""Labels: more would hardly move the blocks' shares."""
_WEIGHING_STEPS = 4


class Linear(NamedTuple):
    """Weights on an image's features as the space gives them, and on its prior."""

    on_own: Array
    """[dim, outputs]."""
    on_smoothed: Array
    """[dim, outputs]."""
    on_columns: Array
    """[features, outputs]."""
    on_prior: Array
    """[outputs, outputs]."""
    offset: Array
    """[outputs]."""


class Kernel(NamedTuple):
    space: FeatureSpace
    tuning: Tuning
    separation: float
    """From 0 to 1: how much of the mean features of each name's images is taken off."""
    shares: Array
    """[1 + blocks]: of the embedding, and of each block of the columns. They sum to 1."""
    offset: float = recipe.OFFSET

    def features(self, seen: ImageFeatures, prior: Array) -> Array:
        """[images, features]. `prior` is [images, outputs]."""
        of_image = np.hstack([*self.space.features(seen.vectors, seen.places), seen.of_columns])
        parts = (
            of_image - prior @ self._group_means(),
            prior - 1 / prior.shape[1],
            np.ones_like(prior[:, :1]),
        )
        return np.hstack(parts) * self._scales()

    def unfolded(self, weights: Array) -> Linear:
        """Return the function of `weights` [features, outputs], in a form that needs no features made."""
        means = self._group_means()
        dim = len(self.space.centre)
        on_image, on_prior, (offset,) = np.split(weights * self._scales()[:, None], [means.shape[1], -1])
        on_own, on_smoothed, on_columns = np.split(on_image, [dim, 2 * dim])
        return Linear(on_own, on_smoothed, on_columns, on_prior - means @ on_image, offset - on_prior.mean(0))

    def weighed(self, seen: ImageFeatures, prior: Array, wanted: Array) -> "Kernel":
        """Give each block the share that makes `wanted` [labels, outputs] likeliest, near its present one.

        These are MacKay's fixed-point steps: a block grows if it explains more of the labels than it takes.
        """
        if len(self.shares) == 1 or len(wanted) < 2:
            return self
        some = slice(None, None, 1 + (len(wanted) - 1) // _MOST_WEIGHING)
        wanted = wanted[some]
        ends = np.cumsum([2 * len(self.space.centre), *self.space.columns.widths])
        parts = np.split(self.features(seen.take(some), prior[some]), ends, axis=1)
        *usual, rest = ((part @ part.T).astype(np.float64) for part in parts)
        shares = self.shares
        for _ in range(_WEIGHING_STEPS):
            grams = [gram * times for gram, times in zip(usual, shares / self.shares, strict=True)]
            precision = inv(sum(grams) + rest + recipe.NOISE * np.eye(len(rest)), check_finite=False)
            duals = precision @ wanted
            variance = max(float((wanted * duals).sum()) / len(wanted), TINY)
            explained = np.array([(duals * (gram @ duals)).sum() / variance for gram in grams])
            taken = np.array([(precision * gram).sum() for gram in grams])
            inertia = recipe.SHARE_INERTIA
            shares = shares * ((explained + inertia * self.shares) / (taken + inertia * shares)) ** 2
            shares = (shares / shares.sum()).clip(min=recipe.LEAST_SHARE)
        return self._replace(shares=shares)

    def _scales(self) -> Array:
        """[features]."""
        dim = len(self.space.centre)
        smooth = self.tuning.smooth_share
        of_embedding, *of_blocks = self.shares
        variances = [of_embedding * (1 - smooth), of_embedding * smooth, *of_blocks]
        widths = [dim, dim, *self.space.columns.widths, len(self.space.groups) + 1, 1]
        return np.sqrt([*variances, self.tuning.answer_share, self.offset], dtype=np.float32).repeat(widths)

    def _group_means(self) -> Array:
        """[outputs, features of the image]. *None of these* has no mean."""
        groups = self.space.groups
        means = np.hstack([groups, self.space.columns.group_means(len(groups))])
        return np.float32(self.separation) * np.pad(means, [(0, 1), (0, 0)])
