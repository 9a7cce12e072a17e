"""The constants of `ratta-plus`, each with its unit and its reason. docs/ratta-plus.md has the equations.

Logits are in nats, at the model's own scale. Likeness is a cosine in the pool's metric. A `ByBoldness` has
one value for an archive with gaps and another for an archive that covers every class.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ratta._core.arrays import Array


class ByBoldness(NamedTuple):
    cautious: float
    bold: float

    def at(self, boldness: float) -> float:
        return self.cautious + boldness * (self.bold - self.cautious)


class Ramp(NamedTuple):
    """A weight that runs straight from 0 at `none` to 1 at `full`."""

    none: float
    full: float

    def at(self, values: Array) -> Array:
        return ((values - self.none) / (self.full - self.none)).clip(0, 1)


@dataclass(frozen=True)
class Recipe:
    """One configuration for every task. Another is only for measuring what a part is worth."""

    retrieved: int = 100
    """Images for each class: enough to describe it, and the pool stays small in any index."""
    clutter: float = 10
    """Nats: an image that fits every class this much worse than the pool's best do is of none."""
    shrinkage: float = 3
    """Mean variances, added in every direction, since a small pool estimates a covariance badly."""
    fairness: float = 0.7
    """The share of an unclear name's lead on all images that is taken off. At 1, a common class is split."""
    layer_share: float = 0.5
    """The share of likeness that the middle layers give, in labelling a pool whose names are unclear."""
    leniency: float = 0.75
    """The share of the evidence against a clear name that is dropped, if the archive has gaps."""
    rounds: int = 10
    """Rounds of relabelling: each goes halfway, so ten have settled."""
    rivalry: float = 0.4
    """The share of an image's best likeness that it would have even to a class that the archive lacks."""
    doubt: float = 5.5
    """Nats: a class's images that fit its text this much worse than the test image are something else."""
    boldness: float | None = None
    """From 0 to 1. None takes it from how many classes the archive covers."""


# Choosing the pool.
FEWEST_IMAGES = 8
"""Images: fewer have no groups to find."""
RETRIEVED_IF_UNCLEAR = 1750
"""Images for all the classes together. Unclear names fetch the same few, and miss most of a common class."""
BEST_OF_A_CLASS = 5
"""Images whose mean logit says how well the archive can fit a class."""
WELL_FITTED = 0.75
"""The quantile over classes of that figure: high, so that missing classes do not lower the bar."""
ALWAYS_KEPT = 50
"""Images that are never dropped as clutter, since fewer teach no metric."""

# Labelling the pool.
CLEAR = Ramp(none=0.6, full=0.75)
"""The mean probability of the text's answers in the pool, from which the names' *clarity* comes."""
MOST_WITH_LAYERS = 20_000
"""Images, whose middle layers take 180 MB. A larger pool is labelled from its embeddings alone."""
CANDIDATES = 16
"""Classes that an image may belong to, so that memory is linear in the pool."""
SOFTNESS = ByBoldness(0.7, 1)
"""Nats: the temperature of the text's labels. A bold pool leans on them less."""
PULL = ByBoldness(20, 40)
"""Nats for a unit of likeness, with which a class's images draw another."""
LEAST_PULL = ByBoldness(-2, -6)
"""Nats: a floor, which lets an image keep a class that has no cluster yet."""
JOINING_MARGIN = 0.25
"""Likeness, added to a cluster's tightness, so that a loose cluster does not take in everything."""
JOINING_SHARE = 1 / 2
"""The share of that sum which an image must pass: midway between a stranger and a member."""
DAMPING = 1 / 2
"""The share of its old label that an image keeps in a round, or pairs would swap for ever."""
PRIOR_MASS = 0.5
"""Images of no likeness, added to each cluster, so that an empty one gives no evidence."""
PRIOR_PAIRS = 0.05
"""Pairs of no likeness, added to each cluster, so that one of a single image has a tightness."""
MEMBER_SHARE = 0.05
"""The least share of an image for a class to show it as evidence."""

# Judging the coverage.
COVERED_SHARE = 1 / 2
"""The share of the mean count at which a class is covered, since archives are seldom balanced."""
COVERAGE = ByBoldness(0.86, 0.98)
"""The share of classes covered. Likeness misleads as soon as a few are missing."""
GAPS = Ramp(none=0.86, full=0.78)
"""The share of classes covered. An archive whose classes are only uneven stays above this range."""

# Scoring.
STRENGTH = ByBoldness(18, 24)
"""Nats for a unit of likeness to the pool's images of a class."""
STRANGER_MARGIN = ByBoldness(0.35, 0.15)
"""Likeness, added to a cluster's tightness. With gaps in the archive, more strangers come near."""
STRANGER_SHARE = 1 / 3
"""The share of that sum which a non-member is expected to reach."""
TRUST_WIDTH = 0.7
"""Nats over which trust falls away."""
TRUST_SOFTNESS = 0.4
"""Nats: how gradually evidence fades with trust. Less lets strong evidence outweigh more doubt."""
NEAR = Ramp(none=4, full=2)
"""Radii of the pool, from its centre. Nearly all images from the archive's own source lie within two."""
FAMILIAR = Ramp(none=0.04, full=0.08)
"""Likeness to the nearest class: about once and twice that of random directions in 768 dimensions."""
TEXT_WEIGHT = 1 / 2
"""The share of a score that is the text's: the pool took its labels from it, so is no second witness."""
PRESENCE_MARGIN = 5
"""Nats by which a class may fit worse than "a photo." does, with even odds that it is there."""
PRESENCE_WIDTH = 1.2
"""Nats over which those odds change by a factor of e."""
