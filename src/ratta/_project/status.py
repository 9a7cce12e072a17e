"""How far a project has come, how right its labels are, and what to do next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from ratta._base.errors import UsageError
from ratta._base.work import counted
from ratta._core.audit import audits_needed
from ratta._core.goal.claims import Accuracy, Claim, Recall, is_reached
from ratta._core.goal.policy import next_step
from ratta._index.view import IndexView
from ratta._ledger.rounds import Goal
from ratta._ledger.state import State
from ratta._project.advice import advice_for, warnings_for
from ratta._project.assessment import Assessment
from ratta._project.estimates import (
    DIGITS,
    ClassFigures,
    Estimate,
    Majority,
    Site,
    accuracy_of,
    classes_of,
    counts_of,
    figures_for,
    majority_of,
    overall_of,
    sites_of,
)
from ratta._project.following import edited_since
from ratta._project.goals import PERCENT
from ratta._project.grading import checked_level
from ratta._project.snapshot import Snapshot
from ratta._project.statement import statement_of

USUAL_MARGIN = 5.0
"""Points of accuracy."""


@dataclass(frozen=True)
class Progress:
    """A goal, in percent, and how near it is."""

    accuracy: float | None
    recall: dict[str, float]
    level: int | None
    met: bool
    looks: int
    """The images that a person has looked at."""
    looks_left: int
    """A forecast."""
    statement: str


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
    events: int | None
    """Where the index groups bursts, their number. The figures then count those, and not images."""
    overall: Estimate | None
    """In percent, the share of all the exported labels that are right. A goal is judged by its low bound.

    With no audit it is the model's own forecast, between the bounds that are certain.
    """
    goal: Progress | None
    level: int | None
    """That of the tree which the figures are for. None means the leaves."""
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
    sites: dict[str, Site] | None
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


def status_of(
    snapshot: Snapshot, margin: float = USUAL_MARGIN, level: int | None = None, by: str | None = None
) -> Status:
    """With no `level`, the figures are for that of the goal, or else for the leaves."""
    if not 0 < margin < PERCENT:
        raise UsageError(f"the margin is in points, above 0 and below {PERCENT}, and not {margin:g}")
    if by not in (None, "site"):
        raise UsageError(f'the figures can be given by "site", and not by {by!r}')
    state, images = snapshot.state, snapshot.images
    assessment = snapshot.assessment if level is None else snapshot.at_level(checked_level(state, level))
    names = _shown_names(assessment)
    figures = figures_for(assessment)
    proven = _proven(assessment)
    overall = overall_of(figures, len(snapshot.events), proven) if snapshot.fit else None
    needed = _audits_needed(assessment, margin)
    suspects = _suspects(snapshot)
    goal = _progress(snapshot.assessment)
    labelled, audited = len(snapshot.labels[0]), len(images.rows_of(state.audited))
    advised = snapshot.assessment if goal else assessment
    return Status(
        images=len(images),
        events=None if snapshot.events.bursts is None else len(snapshot.events),
        overall=overall,
        goal=goal,
        level=assessment.grading.level,
        labelled=labelled,
        taught=labelled - audited,
        audited=audited,
        unchecked=len(images.rows_of(state.unchecked)),
        skipped=assessment.audit.passed_over,
        waiting=len(images.rows_of(state.waiting)),
        missing=count_missing(state, images),
        accuracy=accuracy_of(assessment, figures) if assessment.audit.answered else None,
        counts=counts_of(figures, names),
        classes=dict(zip(names, classes_of(assessment, figures, proven), strict=False)),
        majority=majority_of(assessment, figures),
        sites=sites_of(assessment, names) if by else None,
        suspects=suspects,
        confusions=_confusions(assessment),
        margin=margin,
        audits_needed=needed,
        warnings=[*index_notes(state, images), *_edited(snapshot), *warnings_for(assessment, figures.loose)],
        advice=advice_for(advised, goal.looks_left if goal else None, len(suspects), needed, margin),
        statement=statement_of(assessment, proven, (overall.low, overall.high) if overall else None),
    )


def progress_towards(snapshot: Snapshot, goal: Goal) -> Progress:
    """`goal` need not be the stored one."""
    progress = _progress(replace(snapshot, audits=replace(snapshot.audits, goal=goal)).assessment)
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


def _edited(snapshot: Snapshot) -> Iterator[str]:
    state, images = snapshot.state, snapshot.images
    labels = {**state.taught, **state.audited}
    if len(labels) == len(snapshot.labels[0]):
        return
    successors = edited_since(snapshot.index, [key for key in labels if key not in images.rows])
    if edited := [(old, new) for old, new in successors.items() if new not in labels and new in images.rows]:
        old, new = edited[0]
        (sample,) = images.samples([images.rows[new]])
        yield (
            f"{counted(len(edited), 'labelled image was', 'labelled images were')} edited since, such as "
            f'{sample.source} ("{state.name_of(labels[old])}"). An edited image counts as unlabelled: '
            "label it again, or restore the file, which brings its label back."
        )


def _shown_names(assessment: Assessment) -> tuple[str, ...]:
    names, state = assessment.grading.names, assessment.grading.state
    shows_none = len(state.classes) == 1 or state.several or len(names) - 1 in assessment.given
    return names if shows_none else names[:-1]


def _proven(assessment: Assessment) -> dict[Claim, float]:
    has_images = assessment.snapshot.fit is not None
    return {claim: assessment.standing.least_share(claim) if has_images else 0 for claim in assessment.claims}


def _progress(assessment: Assessment) -> Progress | None:
    if not (proven := _proven(assessment)):
        return None
    standing, names = assessment.standing, assessment.grading.names
    figures = {claim: round(PERCENT * claim.share, DIGITS) for claim in proven}
    has_images = assessment.snapshot.fit is not None
    return Progress(
        accuracy=next((figures[claim] for claim in proven if isinstance(claim, Accuracy)), None),
        recall={names[claim.output]: figures[claim] for claim in proven if isinstance(claim, Recall)},
        level=assessment.grading.level,
        met=all(is_reached(claim, share) for claim, share in proven.items()),
        looks=int((~standing.unseen).sum()),
        looks_left=next_step(standing, assessment.claims, assessment.beliefs).looks_left if has_images else 0,
        statement=statement_of(assessment, proven, None),
    )


def _confusions(assessment: Assessment) -> list[Confusion]:
    name_of = assessment.grading.name_of
    pairs: Counter[tuple[int, int]] = Counter()
    for each in assessment.audit.rounds:
        pairs.update(
            zip(each.labels[each.answered].tolist(), each.answers[each.answered].tolist(), strict=True)
        )
    return [
        Confusion(name_of(label), name_of(answer), count)
        for (label, answer), count in pairs.most_common()
        if label != answer
    ]


def _audits_needed(assessment: Assessment, margin: float) -> int:
    audit, standing = assessment.audit, assessment.standing
    population = sum(len(each.rows) for each in audit.rounds)
    answered, right = audit.answered, audit.answered - audit.wrong
    if not answered or (assessment.snapshot.audits.goal is None and not assessment.goes_on_auditing):
        population, answered, right = int(standing.unseen.sum()), 0, 0
    needed = audits_needed(population, answered, right, margin / PERCENT, audit.spread) if population else 0
    return min(needed, int(standing.askable.sum()))


def _suspects(snapshot: Snapshot) -> list[Suspect]:
    """No audit is among them: to check only those that disagree with the model would flatter it."""
    state = snapshot.state
    doubted = snapshot.fit.lesson.suspects() if snapshot.fit else []
    samples = snapshot.images.samples(int(snapshot.taught.rows[at]) for at, _ in doubted)
    return [
        Suspect(
            sample.source, sample.id, state.name_of(state.taught[sample.id]), state.output_names[suggested]
        )
        for sample, (_, suggested) in zip(samples, doubted, strict=True)
        if sample.id in state.taught and sample.id not in state.confirmed
    ]
