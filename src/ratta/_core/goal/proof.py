"""A bound on the loss among the unseen images that holds at every moment of an audit.

If the draws so far should have met a loss of `expected` and met `found`, then for any bet b between 0 and 1,
b ** found * exp((1 - b) * expected) is a supermartingale that starts at 1, and so is a mean of several.
By Ville's inequality it ever reaches 1 / risk with a chance of at most `risk`. That limits `expected`, which
is the sum of each image's loss times its exposure, and so limits the loss of the images that are unseen.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.claims import Claim
from ratta._core.goal.rounds import Round

RISK = 0.05
"""Probability: that any goal of a project is ever declared met when it is not."""
_FIRST_RISK = 0.045
"""The part of it that the first attempt gets. Most projects need no other."""
# Stored audits are judged by these bets, so they may not change.
_BETS = np.array([0.03, 0.12, 0.28, 0.5, 0.7, 0.9, 0.97])
"""Each is the best bet for an audit that meets this share of the loss that would break the goal."""
_STAKES = np.array([0.25, 0.4, 0.24, 0.075, 0.025, 0.007, 0.003])
_NEWTON_STEPS = 4


class Findings(NamedTuple):
    """What the rounds of one attempt show about one claim."""

    found: float
    """The loss of the draws. One with no answer is taken to have the worst."""
    known: float
    """The loss of every labelled image, times its exposure."""


def risk_of(attempt: int) -> float:
    """Return the risk of a project's attempt, counted from 0. All of them add up to `RISK`."""
    return (RISK - _FIRST_RISK) / (attempt * (attempt + 1)) if attempt else _FIRST_RISK


def most_expected(found: Array | float, risk: float) -> Array:
    """Return the expected loss at which finding only `found` makes the bets worth 1 / `risk`."""
    slopes = 1 - _BETS
    offsets = np.log(_STAKES * risk) + np.multiply.outer(found, np.log(_BETS))
    expected = (-offsets / slopes).min(-1)
    # The logarithm of the worth is convex, so every step stays above the root, on the safe side.
    for _ in range(_NEWTON_STEPS):
        worths = np.exp(offsets + np.multiply.outer(expected, slopes))
        total = worths.sum(-1)
        expected = expected - np.log(total) * total / (worths @ slopes)
    return expected


def findings_of(claim: Claim, rounds: Sequence[Round]) -> Findings:
    found = known = 0.0
    for each in rounds:
        answers, labels = each.answers[each.draws], each.labels[each.draws]
        losses = np.where(labels == UNLABELLED, claim.worst_losses(answers), claim.losses(answers, labels))
        found += float(losses.sum())
        seen = np.flatnonzero(each.labels != UNLABELLED)
        known += float(claim.losses(each.answers[seen], each.labels[seen]) @ each.exposure_at(seen))
    return Findings(found, known)


def most_loss(findings: Findings, risk: float, exposure: Array, worst: Array) -> float:
    """Return the bound, from the exposure and the worst loss of each unseen image, both [unseen].

    The most loss can hide where the audit was least likely to meet it, so those images are filled first.
    """
    levels = np.unique(exposure)
    sizes = np.bincount(np.searchsorted(levels, exposure), worst, len(levels))
    room = max(0, float(most_expected(findings.found, risk)) - findings.known)
    loss = 0.0
    for level, size in zip(levels.tolist(), sizes.tolist(), strict=True):
        if level * size > room:
            return loss + room / level
        loss += size
        room -= level * size
    return loss
