"""The constants of the learner, each with its unit and its reason.

A *score* is the learner's raw output for a class: about 1 for a sure member and 0 for a stranger.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """One configuration for every archive. Another is only for choosing it, with archives left out."""

    smoothing: float = 0.7
    """The share of a typical image's smoothed features that comes from its neighbours."""
    smooth_share: float = 0.5
    """The share of the kernel that is smoothed. That part carries one label to a group; the rest, detail."""
    answer_share: float = 0.2
    """The kernel's weight on the label-free answer, by which one label renames what shared a name."""
    separation: float = 0.4
    """The share of each name's mean features that is taken off, so a label spreads less to its relatives."""
    usual_trust: float = 0.25
    """The weight of the label-free answer before any label: low, so that one label can overrule it."""
    doubt_width: float = 0.67
    """Score: the margin over which an image's doubt falls by a factor of e."""


TUNING = Tuning()

# The feature space.
MOST_ANCHORS = 4096
"""Images that the space is learnt from, so that the cost stays linear in the archive."""
SHRINKAGE = 3
"""Mean variances, added in every direction, since a sample estimates a covariance badly."""
METRIC_ROUNDS = 3
"""Rounds: each metric finds better neighbours, from which the next is learnt."""
METRIC_NEIGHBOURS = 4
"""Images whose differences from an image stand in for the variation within its class."""
GRAPH_NEIGHBOURS = 7
"""Images that smooth an image's features."""
SHARPNESS = 3
"""The power of likeness that weighs a neighbour, so that a distant one counts for little."""
SMOOTHING_STEPS = 30
"""Steps over the graph: after so many, under 1% of the change is left."""
SPARSE_CLASS = 2
"""Images a class. With no more than this, an image's neighbours are of other classes, and are not used."""
DENSE_CLASS = 8
"""Images a class, from which the neighbours are used in full."""
GROUP_PRIOR = 2
"""Images at the origin, added to those that share a name, so a name with few has no mean."""
CENTRE_PRIOR = 4
"""Images at the origin, added to the mean, or a lone example would be centred away."""

# The other columns.
DETAIL_SHARE = 0.5
"""The first share of the column `detail`: whoever asks for it expects small defects to decide."""
SHARE_INERTIA = 4
"""Labels' worth of belief in the blocks' first shares, so that a few labels cannot drop one."""
LEAST_SHARE = 0.01

# The learner.
NOISE = 0.1
"""Squared score: how far a label may be from the fit."""
OFFSET = 0.01
"""The kernel's constant. Centred features cannot say that one class is commoner than another."""
OFFSET_FOR_SETS = 0.1
"""The same with several classes an image, whose prior says nothing of how common a class is."""
COARSE_ROUNDS = 2
"""Rounds in which a label of a group is shared among its classes, as the other labels suggest."""
AGREEMENT = (0.65, 0.85)
"""Shares of the text's answers that the pool leaves alone: up to the first, names are poor; then good."""
TRUST_FOR_GOOD_NAMES = 0.4
"""Added to the usual weight of the label-free answer, so that a first label does not undo a good one."""
SEPARATION_FOR_GOOD_NAMES = 0.35
"""Added to the separation, as good names already tell relatives apart."""
TRUST_VARIANCE = 0.2
"""How far the labels may move the weight of the label-free answer."""
LEAST_TRUST = 0.1
"""That weight's floor: a class with no label has nothing else."""

# From scores to probabilities.
SCORE_FLOOR = 0.015
"""Score: about the noise in a stranger's, so no class is ever ruled out."""
POWER = 3
"""Probabilities go as scores to this power, since regression is less sure than it should be."""
POWER_SPREAD = 0.15
"""The standard deviation of that power's logarithm. Small, as chosen labels are harder than the rest."""
HALFWAY_LABELS = 1.5
"""Labels a class at which the probabilities are halfway from the label-free ones to the learner's."""
BIAS_SPREAD = 0.5
"""Log-odds: how far the labels may shift one class of a set."""
PRESENT_QUANTILE = 0.1
"""All but this share of the labelled images are surely of a class, however badly the names fit them."""
PRESENT_ODDS = 4
"""Log-odds that count as sure."""
ONE_CLASS_BAR = 0.5
"""Standard deviations above the archive's mean logit at which a lone class is as likely as not."""

# Choosing what to ask.
CANDIDATES = 1500
"""Images weighed against each other for a batch, so that the cost does not grow with the archive."""
CANDIDATES_A_QUESTION = 25
"""The same for a large batch."""
MOST_CANDIDATES = 4000
"""Images: bounds the memory of their covariance, at 64 MB."""
OWN_DOUBT_POWER = 1.5
"""How far a question's worth goes with its own doubt, beside what it settles for others."""
SEARCH_EVERY = 5
"""Questions: one in so many looks for a class that has no label yet."""
SEARCH_UNTIL = 10
"""Labels a class, after which a class that has not been found is taken to be absent."""
CLOSE_CALL = 0.8
"""The probability under which a question is said to be between two classes."""
