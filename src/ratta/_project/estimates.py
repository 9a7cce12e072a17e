"""The figures of a status, each with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ratta._core.arrays import Array
from ratta._core.audit import stands_out
from ratta._core.goal.claims import Accuracy, Claim, Recall
from ratta._core.goal.figures import Figures, figures_of
from ratta._core.goal.rounds import GONE
from ratta._project.assessment import Assessment
from ratta._project.goals import PERCENT

DIGITS = 7
"""Of a percentage, so that a bound of just the goal is not printed as 94.99999999999999."""
_FILLS = 0.6
"""The share of the archive from which one class makes accuracy a poor guide."""


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class ClassFigures:
    """All are in percent. The last two are of the exported labels, and None with nothing to go by."""

    prevalence: Estimate
    precision: Estimate | None
    recall: Estimate | None


@dataclass(frozen=True)
class Majority:
    """A class that fills the archive."""

    label: str
    share: float
    """In percent: what always answering it would score."""
    others: float
    """About how many images are of another class."""
    missed: Estimate | None
    """How many of those an export gives this class. None with no audit."""


@dataclass(frozen=True)
class Site:
    images: int
    labelled: int
    audited: int
    overall: Estimate
    counts: dict[str, Estimate]
    is_worse: bool
    """Whether the audit found more errors here than chance explains, given those of the other sites."""


def figures_for(assessment: Assessment, among: Array | None = None) -> Figures:
    if assessment.snapshot.fit is None:
        nothing = np.zeros((3, len(assessment.grading.names)))
        return Figures(np.zeros(3), nothing, nothing, nothing, nothing[0], 0)
    audit, unseen = assessment.audit, assessment.standing.unseen
    among = np.ones_like(unseen) if among is None else among
    return figures_of(audit.rounds, assessment.known_answers, unseen, among, assessment.beliefs, audit.spread)


def overall_of(figures: Figures, images: int, proven: dict[Claim, float]) -> Estimate:
    low = next((share for claim, share in proven.items() if isinstance(claim, Accuracy)), None)
    return _in_percent(1 - figures.errors[[0, 2, 1]] / images, low)


def accuracy_of(assessment: Assessment, figures: Figures) -> Estimate:
    untaught = assessment.standing.unseen.sum() + assessment.audit.answered
    return _in_percent(1 - (figures.errors[[0, 2, 1]] + assessment.audit.wrong) / untaught)


def classes_of(
    assessment: Assessment, figures: Figures, proven: dict[Claim, float]
) -> Iterator[ClassFigures]:
    unseen = assessment.standing.unseen
    is_known = assessment.audit.answered or not unseen.any()
    lows = {claim.output: low for claim, low in proven.items() if isinstance(claim, Recall)}
    columns = (figures.counts.T / max(1, len(unseen)), figures.precision().T, figures.recall().T)
    for output, (prevalence, precision, recall) in enumerate(zip(*columns, strict=True)):
        yield ClassFigures(
            prevalence=_in_percent(prevalence),
            precision=_in_percent(precision) if is_known and not np.isnan(precision[0]) else None,
            recall=_in_percent(recall, lows.get(output)) if is_known and not np.isnan(recall[0]) else None,
        )


def _in_percent(shares: Array, proven: float | None = None) -> Estimate:
    """Where a goal is judged by a bound, that is the low one."""
    low = shares[1] if proven is None else proven
    estimate, high = np.maximum(shares[[0, 2]], low)
    return Estimate(*(round(PERCENT * float(share), DIGITS) for share in (estimate, low, high)))


def majority_of(assessment: Assessment, figures: Figures) -> Majority | None:
    output = int(figures.counts[0].argmax())
    count, images = float(figures.counts[0, output]), len(assessment.snapshot.events)
    if count <= _FILLS * images or assessment.grading.state.several:
        return None
    missed = figures.given[output] - figures.found[[0, 2, 1], output]
    return Majority(
        label=assessment.grading.names[output],
        share=PERCENT * count / images,
        others=images - count,
        missed=Estimate(*missed.tolist()) if assessment.audit.answered else None,
    )


def sites_of(assessment: Assessment, names: tuple[str, ...]) -> dict[str, Site]:
    """The audit's draws at one site are a random sample of that site."""
    snapshot, audit = assessment.snapshot, assessment.audit
    if snapshot.fit is None:
        return {}
    sites = snapshot.images.provenance().sites
    of_events = sites.numbers[snapshot.events.first_rows(np.arange(len(snapshot.events)))]
    drawn = np.zeros((2, len(sites.names)), np.int64)
    for each in audit.rounds:
        places = each.answered[each.rows[each.answered] != GONE]
        np.add.at(drawn, ((each.labels != each.answers)[places].astype(int), of_events[each.rows[places]]), 1)
    is_worse = stands_out(drawn.sum(0), drawn[1])
    images, labelled = (
        np.bincount(each, minlength=len(sites.names))
        for each in (sites.numbers, sites.numbers[snapshot.labels[0]])
    )
    found = {}
    for number, name in enumerate(sites.names):
        figures = figures_for(assessment, among := of_events == number)
        found[name] = Site(
            images=int(images[number]),
            labelled=int(labelled[number]),
            audited=int(drawn[:, number].sum()),
            overall=overall_of(figures, int(among.sum()), {}),
            counts=counts_of(figures, names),
            is_worse=bool(is_worse[number]),
        )
    return found


def counts_of(figures: Figures, names: tuple[str, ...]) -> dict[str, Estimate]:
    return {name: Estimate(*figures.counts[:, at].tolist()) for at, name in enumerate(names)}
