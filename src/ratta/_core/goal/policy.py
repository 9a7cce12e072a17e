"""What to ask next, so that a goal is met in the fewest looks.

A plan is to look at so many of the likeliest errors, and then to audit until the bound is low enough. The
cheapest plan is worked out afresh for every batch, both within the attempt that stands and for a new one.
"""

from collections.abc import Sequence
from enum import Enum, auto
from math import ceil
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import Array
from ratta._core.goal.claims import Claim, Recall
from ratta._core.goal.doubt import Beliefs
from ratta._core.goal.proof import Findings, most_expected, risk_of
from ratta._core.goal.rounds import GONE
from ratta._core.goal.standing import Standing

_OPTIMISM = 0.3
"""The share of the expected loss that a plan leaves out. Auditing too soon costs less than too late."""
_SOBERING = 3
"""Errors among random images, after which half of that optimism is left."""
_FEWEST_LABELS = 12
"""Looks before the model's own doubts are believed at all. One a class is needed too."""
_WORTH_A_NEW_ATTEMPT = 0.8
"""The share of the looks left that a new attempt must cost at most, since each makes the next one dearer."""
_LONG_WAY = 300
"""Looks: before a plan to verify so many is followed, random labels test the doubts that it rests on."""
_RANDOM_SHARE = 0.1
"""Of those looks."""
_MOST_RANDOM = 200
"""Looks."""
_SMALLEST_BATCH = 5
_BATCH_SHARE = 0.25
"""Of the looks so far: the most to ask before the model learns from them, or the plan is looked at again."""
_SHARES_VERIFIED = np.concatenate([[0], np.geomspace(1e-3, 1, 40)])
_EXPOSURES = np.concatenate([[0], np.geomspace(1e-6, 12, 240)])
_KNOTS = 40


class Action(Enum):
    TEACH = auto()
    SAMPLE = auto()
    """Teach with random images."""
    VERIFY = auto()
    """Look at the likeliest losses. For a recall, that is to find the class."""
    DRAW = auto()
    EXTEND = auto()
    """Freeze the uncovered images as a further round of the attempt, and draw from it."""
    BEGIN = auto()
    """Freeze all the unseen images as a new attempt, and draw from it."""
    STOP = auto()
    """The goal is met, or nothing is left that may be asked."""


class Step(NamedTuple):
    action: Action
    looks_left: int = 0
    """A forecast."""
    batch: int = 0
    """The most images worth asking about in one batch."""
    rows: Array = np.empty(0, np.int64)
    """To verify: the images, the likeliest loss first."""
    claim: Claim | None = None
    """To verify: the claim that it is for."""
    home: int = GONE
    """To draw: the round."""


class _GoalPlan(NamedTuple):
    claim: Claim
    checks: float
    draws: float
    rows: Array
    """The askable images of the sample, the likeliest loss first."""
    clean_exposure: float


def next_step(standing: Standing, claims: Sequence[Claim], beliefs: Beliefs) -> Step:
    unmet = [claim for claim in claims if not standing.meets(claim)]
    askable = int(standing.askable.sum())
    if not unmet or not askable:
        return Step(Action.STOP)
    anew = Standing(standing.labels, standing.bulk, standing.skipped, None, standing.attempts)
    plans = [_plan(anew, claim, beliefs, risk_of(anew.attempts) / len(claims)) for claim in claims]
    own = [standing.attempt and standing.attempt.version_of(claim) for claim in unmet]
    if all(own):
        staying = [_plan(standing, claim, beliefs, standing.risk()) for claim in own if claim]
        if _looks(plans) >= _WORTH_A_NEW_ATTEMPT * _looks(staying):
            return _step(standing, staying, beliefs, askable)
    return _step(anew, plans, beliefs, askable)


def _looks(plans: Sequence[_GoalPlan]) -> float:
    """One audit serves every claim."""
    return sum(plan.checks for plan in plans) + max(plan.draws for plan in plans)


def _step(standing: Standing, plans: Sequence[_GoalPlan], beliefs: Beliefs, askable: int) -> Step:
    looks = len(standing.labels) - int(standing.unseen.sum())
    classes = beliefs.chances.shape[1] - 1
    plan = max(plans, key=lambda each: each.checks)
    left = min(askable, max(1, ceil(_looks(plans))))
    batch = max(2 * _SMALLEST_BATCH, ceil(_BATCH_SHARE * looks))
    if standing.attempt is None and len(plan.rows):
        if (short := max(_FEWEST_LABELS, classes) - looks) > 0:
            return Step(Action.TEACH, min(askable, max(left, short)), max(short, batch))
        if plan.checks > _LONG_WAY and looks >= 2 * classes:
            wanted = min(_MOST_RANDOM, _RANDOM_SHARE * plan.checks, looks / 2) - beliefs.random_labels
            if wanted >= _SMALLEST_BATCH:
                return Step(Action.SAMPLE, left, ceil(wanted))
        if plan.checks > looks and not isinstance(plan.claim, Recall):
            return Step(Action.TEACH, left, batch)
    if plan.checks:
        count = min(batch, max(_SMALLEST_BATCH, ceil(plan.checks)))
        return Step(Action.VERIFY, left, count, plan.rows, plan.claim)
    return audit_step(standing, max(each.clean_exposure for each in plans))._replace(looks_left=left)


def audit_step(standing: Standing, wanted: float = np.inf) -> Step:
    """Draw where the audit has been least, and no further than to the exposure `wanted`."""
    sizes = np.bincount(standing.homes[standing.askable] - GONE, minlength=1 + len(standing.rounds))
    exposures = np.where(sizes, [0, *(each.exposures[-1] for each in standing.rounds)], np.inf)
    least = int(exposures.argmin())
    home = least + GONE
    count = max(1, int(sizes[least] * -np.expm1(exposures[least] - wanted)))
    action = Action.DRAW if home != GONE else Action.EXTEND if standing.attempt else Action.BEGIN
    return Step(action, batch=count, home=home)


def _plan(standing: Standing, claim: Claim, beliefs: Beliefs, risk: float) -> _GoalPlan:
    """Return the cheapest plan, supposing that the audit meets just the loss that is expected."""
    losses = claim.expected_losses(beliefs.filling(standing.fixed), beliefs.chances, beliefs.book)
    places = np.flatnonzero(standing.askable[beliefs.rows])
    places = places[np.argsort(-losses[places], kind="stable")]
    rows, losses = beliefs.rows[places], losses[places].astype(np.float64)
    scale = standing.askable.sum() / max(1, len(rows))
    counts = scale * beliefs.chances[places].sum(0)
    counts += beliefs.book.tally(standing.labels[~standing.unseen])
    stuck = claim.worst_losses(standing.fixed[standing.unseen & standing.skipped]).sum()
    allowed = max(1, claim.allowed(len(standing.labels), counts) - stuck)

    # Axes: the numbers verified, the exposures that the audit might reach, and the exposures there are now.
    checks = np.unique(np.ceil(_SHARES_VERIFIED * len(rows)).astype(np.int64))
    levels, level_of = np.unique(standing.exposure[rows], return_inverse=True)
    at_level = level_of[:, None] == np.arange(len(levels))
    sizes = scale * _tails(at_level)[checks]
    hidden = scale * _tails(at_level * losses[:, None])[checks]
    findings = standing.findings(claim)
    hidden *= 1 - _OPTIMISM * _SOBERING / (_SOBERING + beliefs.random_errors)
    rises = (_EXPOSURES[:, None] - levels).clip(min=0)
    drawn = -np.expm1(-rises)
    found = findings.found + hidden @ drawn.T
    exposure_when_drawn = drawn * (levels + 1) - rises * (1 - drawn)
    known = findings.known + ((hidden[0] - hidden) @ levels)[:, None] + hidden @ exposure_when_drawn.T
    knots = findings.found + np.concatenate([[0], np.geomspace(0.1, 1 + hidden[0].sum(), _KNOTS)])
    is_enough = known + allowed * _EXPOSURES >= np.interp(found, knots, most_expected(knots, risk))
    is_enough |= sizes @ (1 - drawn).T < allowed
    draws = np.where(is_enough, sizes @ drawn.T, np.inf).min(1)
    best = int((scale * checks + draws).argmin())
    clean = clean_exposure(findings, risk, allowed)
    return _GoalPlan(claim, float(scale * checks[best]), float(draws[best]), rows, clean)


def clean_exposure(findings: Findings, risk: float, allowed: float) -> float:
    """Return the exposure that an audit needs if it meets no further loss. No batch goes past it."""
    return (float(most_expected(findings.found, risk)) - findings.known) / allowed


def _tails(values: Array) -> Array:
    """Return the sums [rows + 1, columns] of `values` from each row on."""
    return np.vstack([values[::-1].cumsum(0)[::-1], np.zeros(values.shape[1])])
