"""One learner from no labels to all: a Gaussian process whose mean is the label-free answer.

Its outputs are the classes and, last, *none of these*. A label is a set of classes. As a rule it has one,
or none for *none of these*. More mean one of them, such as a group of a tree, or with `several` all of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ratta._core.arrays import TINY, Array, blocks
from ratta._core.learning import calibration, recipe, suspects
from ratta._core.learning.columns import FeatureSpace
from ratta._core.learning.kernel import Kernel
from ratta._core.learning.recipe import TUNING, Tuning
from ratta._core.learning.ridge import Ridge, ridge
from ratta._core.learning.space import Space
from ratta._core.learning.survey import ImageFeatures

_IMAGES_AT_ONCE = 16_384
"""Images: bounds the memory of their scores."""
EVEN_ODDS = 0.5
"""The probability above which a class is in the answer's set."""


@dataclass(frozen=True)
class Learner:
    """Linear in an image's features and in its label-free answer."""

    on_own: Array
    """[dim, outputs]."""
    on_smoothed: Array
    """[dim, outputs]."""
    on_prior: Array
    """[outputs, outputs]."""
    offset: Array
    """[outputs]."""
    rejects: Array
    """[]: whether *none of these* is learnt, and can be an answer."""
    lift: Array
    """[]: log-odds added to the chance that an image is of some class, where the names understate it."""
    maturity: Array
    """[]: from 0 with no label towards 1 with many."""
    power: Array
    """[]: probabilities go as the scores to this power."""
    on_columns: Array | None = None
    """[features, outputs], if it has learnt on more columns than the embedding."""
    bias: Array | None = None
    """[classes]: log-odds added to each class, if an image may have several."""

    @property
    def several(self) -> bool:
        return self.bias is not None

    def to_arrays(self) -> dict[str, Array]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(**{field.name: arrays[field.name] for field in fields(cls) if field.name in arrays})

    def scores(self, space: Space, seen: ImageFeatures) -> Array:
        """[images, outputs]."""
        scores = np.empty((len(seen.vectors), len(self.offset)), seen.vectors.dtype)
        for block in blocks(len(scores), _IMAGES_AT_ONCE):
            some = seen.take(block)
            scores[block] = space.project(some.vectors, some.places, self.on_own, self.on_smoothed)
            scores[block] += prior_of(some, self.rejects, self.lift) @ self.on_prior + self.offset
            if self.on_columns is not None:
                scores[block] += some.of_columns @ self.on_columns
        return scores

    def probabilities(self, scores: Array, seen: ImageFeatures) -> Array:
        """[images, outputs], which sum to 1. With `several`, the last is the chance of no class at all."""
        if self.bias is not None:
            of_classes = calibration.presence_of(scores, self.maturity, self.power, self.bias)
            return np.hstack([of_classes, (1 - of_classes).prod(1, keepdims=True)])
        if self.rejects:
            return calibration.shares_of(scores, self.maturity, self.power)
        present = expit(seen.odds + self.lift)[:, None]
        return np.hstack([present * self.among_classes(scores), 1 - present])

    def among_classes(self, scores: Array) -> Array:
        """[images, classes]: the probabilities, given that the image is of some class."""
        return calibration.shares_of(scores[:, :-1], self.maturity, self.power)

    def answers(self, probabilities: Array) -> Array:
        """[images]: the best output. With `several`, that is the likeliest class of the answer's set."""
        if self.several:
            return np.where(
                self.sets(probabilities).any(1), probabilities[:, :-1].argmax(1), len(self.offset) - 1
            )
        return (probabilities if self.rejects else probabilities[:, :-1]).argmax(1)

    def fits_none(self, probabilities: Array) -> Array:
        """[images]: whether *none of these* is the answer, or is likely though it has not been taught."""
        return (self.answers(probabilities) == len(self.offset) - 1) | (probabilities[:, -1] > EVEN_ODDS)

    def sets(self, probabilities: Array) -> Array:
        """[images, classes]: whether each class is in the answer."""
        if self.several:
            return probabilities[:, :-1] > EVEN_ODDS
        return members_of(self.answers(probabilities), len(self.offset) - 1)

    def sureness(self, probabilities: Array) -> Array:
        """[images]: the chance that the whole answer is right."""
        if self.several:
            return np.maximum(probabilities[:, :-1], 1 - probabilities[:, :-1]).prod(1)
        return probabilities[np.arange(len(probabilities)), self.answers(probabilities)]


class Lesson(NamedTuple):
    """A learner, with what choosing more labels and checking the given ones need."""

    learner: Learner
    members: Array
    """[labels, classes]: whether each class is in the label."""
    labels: Array
    """[labels]: the output of each, or the likeliest of its set."""
    left_out_scores: Array
    """[labels, outputs]: each labelled image's scores, had its own label not been given."""
    left_out: Array
    """[labels, outputs]: the probabilities that go with those."""
    trust: float
    """The weight that the prior has kept, from 0 to 1."""
    taught: ImageFeatures
    kernel: Kernel
    """As it will be once every class has a label."""

    def covariance(self, seen: ImageFeatures) -> Array:
        """[images, images]: what is still unknown about their scores."""
        learner = self.learner
        taught = self.kernel.features(self.taught, prior_of(self.taught, learner.rejects, learner.lift))
        features = self.kernel.features(seen, prior_of(seen, learner.rejects, learner.lift))
        return ridge(taught, recipe.NOISE).covariance(features)

    def suspects(self) -> list[tuple[int, int]]:
        """Return places among the labels, each with the output that all else suggests, the worst first."""
        suggested = self.learner.answers(self.left_out)
        if self.learner.several:
            found = suspects.among_sets(self.members, self.left_out[:, :-1])
        else:
            outputs = slice(self.members.shape[1] + int(self.learner.rejects))
            scores, probabilities = self.left_out_scores[:, outputs], self.left_out[:, outputs]
            found = suspects.among_classes(self.labels, suggested, scores, probabilities)
        allowed = _with_none(self.members)
        return [(int(at), int(suggested[at])) for at in found if not allowed[at, suggested[at]]]


def learn(
    space: FeatureSpace, taught: ImageFeatures, labels: Array, tuning: Tuning = TUNING, several: bool = False
) -> Lesson:
    """Learn from images and their outputs [labels], or their sets [labels, classes].

    One class means that against everything else.
    """
    classes = taught.prior.shape[1]
    members = labels if labels.ndim == 2 else members_of(labels, classes)
    allowed = _with_none(members)
    rejects = np.array(several or classes == 1 or allowed[:, -1].any())
    outputs = classes + int(rejects)
    lift = calibration.lift_for(taught.odds[~allowed[:, -1] & (classes > 1)])
    prior = prior_of(taught, rejects, lift)
    maturity = calibration.maturity_of(len(members), classes)
    # With several classes the last output stands for a yes and a no together, and so is always 1.
    expected = np.eye(classes + 1, dtype=np.float32)
    expected[:, -1] += several * (1 - expected[:, -1])
    targets = np.hstack([members, np.ones_like(prior[:, :1])]) if several else _shared_out(allowed, prior)

    good_names = float(np.interp(space.agreement, recipe.AGREEMENT, (0, 1)))
    usual_trust = tuning.usual_trust + good_names * recipe.TRUST_FOR_GOOD_NAMES
    kernel = _kernel(
        space if taught.of_columns.shape[1] else space.without_columns, tuning, good_names, several
    )
    kernel = kernel.weighed(taught, prior, targets - usual_trust * prior @ expected)
    guarded = _guarding_unlabelled(kernel, members)
    features = guarded.features(taught, prior)
    fit = ridge(features, recipe.NOISE)
    judged = slice(classes if several else outputs)
    trust = _trust(fit, features, prior[:, judged], targets[:, judged], usual_trust)
    is_coarse = (members.sum(1) > 1) & (not several)
    for rounds_left in reversed(range(1 + recipe.COARSE_ROUNDS * int(is_coarse.any()))):
        wanted = targets - trust * prior @ expected
        weights = fit.solve(wanted)
        left_out = targets - (wanted - features @ weights) / fit.slack[:, None]
        if rounds_left:
            targets = _shared_out(allowed, calibration.shares_of(left_out, maturity, np.array(recipe.POWER)))

    likeliest = np.where(allowed, left_out, -np.inf).argmax(1)
    bias = None
    if several:
        power, bias = calibration.fit_presence(left_out, members, maturity)
    else:
        power = calibration.fit_power(left_out[~is_coarse, :outputs], likeliest[~is_coarse], maturity)
    linear = guarded.unfolded(weights)
    learner = Learner(
        on_own=linear.on_own,
        on_smoothed=linear.on_smoothed,
        on_prior=linear.on_prior + trust * expected,
        offset=linear.offset,
        rejects=rejects,
        lift=lift,
        maturity=maturity,
        power=power,
        on_columns=linear.on_columns if len(linear.on_columns) else None,
        bias=bias,
    )
    probabilities = learner.probabilities(left_out, taught)
    return Lesson(learner, members, likeliest, left_out, probabilities, trust, taught, kernel)


def members_of(outputs: Array, classes: int) -> Array:
    """[labels] to [labels, classes]. *None of these* has no member."""
    return outputs[:, None] == np.arange(classes)


def prior_of(seen: ImageFeatures, rejects: Array, lift: Array) -> Array:
    """[images, outputs]: the label-free answer."""
    present = expit(seen.odds + lift) if rejects else np.ones_like(seen.odds)
    return np.hstack([seen.prior * present[:, None], 1 - present[:, None]])


def _with_none(members: Array) -> Array:
    """[labels, classes] to [labels, outputs]."""
    return np.hstack([members, ~members.any(1, keepdims=True)])


def _shared_out(allowed: Array, chances: Array) -> Array:
    """[labels, outputs]: each label's weight of 1, shared among the outputs that it allows."""
    weights = allowed * chances.clip(min=TINY)
    return weights / weights.sum(1, keepdims=True)


def _kernel(space: FeatureSpace, tuning: Tuning, good_names: float, several: bool) -> Kernel:
    separation = tuning.separation + good_names * recipe.SEPARATION_FOR_GOOD_NAMES
    offset = recipe.OFFSET_FOR_SETS if several else recipe.OFFSET
    return Kernel(space, tuning, separation, space.columns.first_shares, offset)


def _guarding_unlabelled(kernel: Kernel, members: Array) -> Kernel:
    """A class with no label cannot hold its images against a relative's label, so names are kept apart."""
    unlabelled = float((~members.any(0)).mean())
    return kernel._replace(separation=kernel.separation + unlabelled * (1 - kernel.separation))


def _trust(fit: Ridge, features: Array, prior: Array, targets: Array, usual: float) -> float:
    """The labels' generalised least-squares estimate of the prior's weight, drawn towards the usual one."""
    chance = 1 / prior.shape[1]
    centred = prior - chance
    weighed = (centred - features @ fit.solve(centred)) / recipe.NOISE
    agreement = float((weighed * (targets - chance)).sum()) + usual / recipe.TRUST_VARIANCE
    precision = float((weighed * centred).sum()) + 1 / recipe.TRUST_VARIANCE
    return min(1, max(recipe.LEAST_TRUST, agreement / precision))
