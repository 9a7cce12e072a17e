"""How far a project has come, how right its labels are, and what to do next."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ratta._base.errors import UsageError
from ratta._base.work import counted
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.audit import audits_needed
from ratta._core.goal.claims import Accuracy, Claim, Recall, is_reached
from ratta._core.goal.figures import Figures, figures_of
from ratta._core.goal.policy import next_step
from ratta._index.view import IndexView
from ratta._ledger.rounds import Goal
from ratta._ledger.state import State
from ratta._project.advice import advice_for, warnings_for
from ratta._project.goals import PERCENT, claims_of
from ratta._project.snapshot import Snapshot
from ratta._project.statement import statement_of

USUAL_MARGIN = 5.0
"""Points of accuracy."""
_DIGITS = 7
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
class Progress:
    """A goal, in percent, and how near it is."""

    accuracy: float | None
    recall: dict[str, float]
    met: bool
    looks: int
    """The images that a person has looked at."""
    looks_left: int
    """A forecast."""
    statement: str


@dataclass(frozen=True)
class ClassFigures:
    """Both are in percent, of the labels that an export gives. Each is None with nothing to go by."""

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
class Suspect:
    image: str
    id: str
    label: str
    suggested: str


@dataclass(frozen=True)
class Confusion:
    label: str
    answer: str
    """The answer that was audited."""
    images: int


@dataclass(frozen=True, kw_only=True)
class Status:
    images: int
    overall: Estimate | None
    """In percent, the share of all the exported labels that are right. A goal is judged by its low bound.

    With no audit it is the model's own forecast, between the bounds that are certain.
    """
    goal: Progress | None
    labelled: int
    """Images of the index that a person labelled: the taught and the audited."""
    taught: int
    audited: int
    unchecked: int
    """Those of the taught that were labelled in bulk, and were never on the screen."""
    skipped: int
    """Images inside the audit that have no answer. They widen its intervals."""
    waiting: int
    """Draws that are held for the audit, and have no answer."""
    missing: int
    """Labels whose image is not in the index."""
    accuracy: Estimate | None
    """In percent, of the model's answers on the images that no person taught. None with no audit."""
    counts: dict[str, Estimate]
    """Images of each class. With no audit: the model's count, between the bounds that are certain."""
    classes: dict[str, ClassFigures]
    majority: Majority | None
    suspects: list[Suspect]
    confusions: list[Confusion]
    margin: float
    audits_needed: int
    """About how many more would bring the accuracy's interval to `margin` points either side."""
    warnings: list[str]
    advice: str
    statement: str
    """A paragraph for a methods section."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `ratta project status --json` prints."""
        return asdict(self)


def status_of(snapshot: Snapshot, margin: float = USUAL_MARGIN) -> Status:
    if not 0 < margin < PERCENT:
        raise UsageError(f"the margin is in points, above 0 and below {PERCENT}, and not {margin:g}")
    state = snapshot.state
    names = _shown_names(snapshot)
    figures = _figures(snapshot)
    claims = claims_of(snapshot.audits.goal, state)
    proven = {claim: snapshot.standing.least_share(claim) if snapshot.fit else 0 for claim in claims}
    is_audited = snapshot.audit.answered > 0
    confusions = _confusions(snapshot)
    wrong = sum(each.images for each in confusions)
    overall = _overall(snapshot, figures, proven) if snapshot.fit else None
    needed = _audits_needed(snapshot, wrong, margin)
    suspects = _suspects(snapshot)
    statement = statement_of(snapshot, proven, overall and (overall.low, overall.high))
    goal = _progress(snapshot, proven, statement) if claims else None
    labelled = int((snapshot.given != UNLABELLED).sum())
    return Status(
        images=len(snapshot.images),
        overall=overall,
        goal=goal,
        labelled=labelled,
        taught=labelled - len(snapshot.audited.rows),
        audited=len(snapshot.audited.rows),
        unchecked=int((snapshot.standing.bulk != UNLABELLED).sum()),
        skipped=snapshot.audit.passed_over,
        waiting=len(snapshot.images.rows_of(state.waiting)),
        missing=count_missing(state, snapshot.images),
        accuracy=_accuracy(snapshot, figures, wrong) if is_audited else None,
        counts={name: Estimate(*figures.counts[:, at].tolist()) for at, name in enumerate(names)},
        classes=dict(zip(names, _classes(snapshot, figures, proven), strict=False)),
        majority=_majority(snapshot, figures),
        suspects=suspects,
        confusions=confusions,
        margin=margin,
        audits_needed=needed,
        warnings=[*index_notes(state, snapshot.images), *warnings_for(snapshot, figures.loose)],
        advice=advice_for(snapshot, goal and goal.looks_left, len(suspects), needed, margin),
        statement=statement,
    )


def progress_towards(snapshot: Snapshot, goal: Goal) -> Progress:
    """`goal` need not be the stored one."""
    progress = status_of(replace(snapshot, audits=replace(snapshot.audits, goal=goal))).goal
    if progress is None:
        raise UsageError("the goal names only classes that the project no longer has")
    return progress


def count_missing(state: State, images: IndexView) -> int:
    labelled = [*state.taught, *state.audited]
    return len(labelled) - len(images.rows_of(labelled))


def index_notes(state: State, images: IndexView) -> list[str]:
    notes = [] if len(images) else ["The project's index has no images yet."]
    if missing := count_missing(state, images):
        notes.append(
            f"The index lacks {counted(missing, 'labelled image')}. "
            "Such a label is kept, and counts again when its image is added."
        )
    return notes


def _shown_names(snapshot: Snapshot) -> tuple[str, ...]:
    names = snapshot.state.output_names
    classes = len(snapshot.state.classes)
    return names if classes == 1 or classes in snapshot.given else names[:classes]


def _figures(snapshot: Snapshot) -> Figures:
    if snapshot.fit is None:
        nothing = np.zeros((3, len(snapshot.state.output_names)))
        return Figures(np.zeros(3), nothing, nothing, nothing, nothing[0], 0)
    audit = snapshot.audit
    rounds = [each for each in audit.rounds if len(each.answered)]
    spread = any(each.population.spread for each in audit.stored)
    return figures_of(rounds, snapshot.known_answers, snapshot.standing.unseen, snapshot.beliefs, spread)


def _overall(snapshot: Snapshot, figures: Figures, proven: dict[Claim, float]) -> Estimate:
    shares = 1 - figures.errors[[0, 2, 1]] / len(snapshot.images)
    return _in_percent(
        shares, next((low for claim, low in proven.items() if isinstance(claim, Accuracy)), None)
    )


def _accuracy(snapshot: Snapshot, figures: Figures, wrong: int) -> Estimate:
    untaught = snapshot.standing.unseen.sum() + snapshot.audit.answered
    return _in_percent(1 - (figures.errors[[0, 2, 1]] + wrong) / untaught)


def _classes(snapshot: Snapshot, figures: Figures, proven: dict[Claim, float]) -> list[ClassFigures]:
    if not snapshot.audit.answered and snapshot.standing.unseen.any():
        return [ClassFigures(None, None)] * len(figures.given)
    lows = {claim.output: low for claim, low in proven.items() if isinstance(claim, Recall)}
    return [
        ClassFigures(
            precision=None if np.isnan(precision[0]) else _in_percent(precision),
            recall=None if np.isnan(recall[0]) else _in_percent(recall, lows.get(output)),
        )
        for output, (precision, recall) in enumerate(
            zip(figures.precision().T, figures.recall().T, strict=True)
        )
    ]


def _in_percent(shares: Array, proven: float | None = None) -> Estimate:
    """Where a goal is judged by a bound, that is the low one."""
    low = shares[1] if proven is None else proven
    estimate, high = np.maximum(shares[[0, 2]], low)
    return Estimate(*(round(PERCENT * float(share), _DIGITS) for share in (estimate, low, high)))


def _majority(snapshot: Snapshot, figures: Figures) -> Majority | None:
    output = int(figures.counts[0].argmax())
    count, images = float(figures.counts[0, output]), len(snapshot.images)
    if count <= _FILLS * images:
        return None
    missed = figures.given[output] - figures.found[[0, 2, 1], output]
    return Majority(
        label=snapshot.state.output_names[output],
        share=PERCENT * count / images,
        others=images - count,
        missed=Estimate(*missed.tolist()) if snapshot.audit.answered else None,
    )


def _progress(snapshot: Snapshot, proven: dict[Claim, float], statement: str) -> Progress:
    names = snapshot.state.output_names
    figures = {claim: round(PERCENT * claim.share, _DIGITS) for claim in proven}
    return Progress(
        accuracy=next((figures[claim] for claim in proven if isinstance(claim, Accuracy)), None),
        recall={names[claim.output]: figures[claim] for claim in proven if isinstance(claim, Recall)},
        met=all(is_reached(claim, share) for claim, share in proven.items()),
        looks=int((~snapshot.standing.unseen).sum()),
        looks_left=next_step(snapshot.standing, [*proven], snapshot.beliefs).looks_left
        if snapshot.fit
        else 0,
        statement=statement,
    )


def _confusions(snapshot: Snapshot) -> list[Confusion]:
    names = snapshot.state.output_names
    pairs: Counter[tuple[int, int]] = Counter()
    for each in snapshot.audit.rounds:
        pairs.update(zip(each.labels[each.answered], each.answers[each.answered], strict=True))
    return [
        Confusion(names[label], names[answer], count)
        for (label, answer), count in pairs.most_common()
        if label != answer
    ]


def _audits_needed(snapshot: Snapshot, wrong: int, margin: float) -> int:
    audit = snapshot.audit
    population = sum(len(each.rows) for each in audit.rounds)
    answered, right = audit.answered, audit.answered - wrong
    if not answered or (snapshot.audits.goal is None and not snapshot.goes_on_auditing):
        population, answered, right = int(snapshot.standing.unseen.sum()), 0, 0
    spread = any(each.population.spread for each in audit.stored)
    needed = audits_needed(population, answered, right, margin / PERCENT, spread) if population else 0
    return min(needed, int(snapshot.standing.askable.sum()))


def _suspects(snapshot: Snapshot) -> list[Suspect]:
    """No audit is among them: to check only those that disagree with the model would flatter it."""
    state = snapshot.state
    names = state.output_names
    rows, outputs = snapshot.taught
    doubted = snapshot.fit.lesson.suspects() if snapshot.fit else []
    samples = snapshot.images.samples(int(rows[at]) for at, _ in doubted)
    return [
        Suspect(sample.source, sample.id, names[outputs[at]], names[suggested])
        for sample, (at, suggested) in zip(samples, doubted, strict=True)
        if sample.id not in state.confirmed and sample.id not in state.audited
    ]
