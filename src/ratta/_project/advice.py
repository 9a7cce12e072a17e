"""The sentences of a status: what to beware of, and what to do next."""

import numpy as np

from ratta._base.samples import group_key
from ratta._base.work import counted
from ratta._core.goal.rounds import GONE
from ratta._index.view import MOST_IN_MEMORY
from ratta._project.assessment import Assessment
from ratta._project.goals import output_of

_FEW_LABELS = 2
"""Labels a class, under which the answers still lean on the names."""
_ENOUGH_TO_AUDIT = 3
"""Labels a class, after which more of them gain little."""
_FIRST_AUDIT = 30
"""Images: fewer say little."""
_CLASSES_NAMED = 5


def warnings_for(assessment: Assessment, loose: int) -> list[str]:
    """`loose` counts the unseen images whose exported answer no audit speaks of."""
    state, audit, audits = assessment.snapshot.state, assessment.audit, assessment.snapshot.audits
    warnings = []
    leans_on_names = not audit.answered and _labels_short_of(_FEW_LABELS, assessment)
    if leans_on_names and assessment.snapshot.fit and assessment.snapshot.fit.features.names_disagree:
        warnings.append(
            "The class names and the pictures disagree, so zero-shot answers should not be trusted: "
            "whole groups may have the wrong name."
        )
    if not audit.answered and not all(map(assessment.understands, audits.rounds)):
        warnings.append(
            "The audit's figures are withheld, since classes were added, merged, moved or removed. "
            "Audit again, or undo that change."
        )
    if audit.answered and loose:
        warnings.append(
            f"The audit does not speak of {counted(loose, 'unseen image')}, added or answered differently "
            "since its draw. The intervals assume the worst of them, and the estimates believe the model."
        )
    if audit.passed_over:
        warnings.append(
            f"The audit has no answer for {counted(audit.passed_over, 'image')}, skipped or no longer in the "
            "index, which widens its intervals."
        )
    images, has_bursts = assessment.snapshot.images, assessment.snapshot.events.bursts is not None
    if audit.answered and not has_bursts and images.has_parts:
        warnings.append(_scope(assessment))
    if not has_bursts and 0 < len(images) <= MOST_IN_MEMORY and images.provenance().seems_to_hold_bursts:
        warnings.append(
            "Many photos were taken seconds apart. `ratta index add --bursts` makes each such burst one look."
        )
    for class_id in audits.goal.recall if audits.goal else ():
        if output_of(class_id, assessment.snapshot.assessment.grading) is None:
            warnings.append("A class that had a goal of recall is gone, and that goal with it.")
    fit = assessment.snapshot.fit
    taught = set(fit.lesson.members.nonzero()[1].tolist()) if fit else set()
    untaught = [f'"{each.name}"' for at, each in enumerate(state.classes) if at not in taught]
    if taught and untaught:
        more = f" and {len(untaught) - _CLASSES_NAMED:,} more" if untaught[_CLASSES_NAMED:] else ""
        warnings.append(f"No image has been taught as {', '.join(untaught[:_CLASSES_NAMED])}{more}.")
    return warnings


def advice_for(
    assessment: Assessment, looks_left: int | None, suspects: int, needed: int, margin: float
) -> str:
    """`looks_left` is None with no goal."""
    audit = assessment.audit
    left = int(assessment.standing.unseen.sum())
    if not len(assessment.snapshot.images):
        return "Add images to the index."
    if looks_left is not None:
        return _towards_goal(assessment, looks_left)
    if not left:
        return "Every image is labelled, so export them."
    if not audit.answered and (short := _labels_short_of(_ENOUGH_TO_AUDIT, assessment)):
        return f"Teach it: label the next {counted(min(short, left), 'image')} that it asks about."
    if not audit.answered or not assessment.goes_on_auditing:
        check = f"Look again at {counted(suspects, 'suspect label')}, then audit" if suspects else "Audit"
        first = counted(min(_FIRST_AUDIT, left), "random image")
        return f"{check} {first} to learn how right it is, or set a goal to finish the archive."
    if passed := sum(len(np.intersect1d(each.unanswered, each.draws)) for each in audit.rounds):
        return f"Label the {counted(passed, 'image')} that the audit passed over."
    if needed:
        return f"Audit about {counted(needed, 'more image')} to know the accuracy within {margin:g} points."
    return f"The accuracy is known within {margin:g} points: export the answers, or set a goal to raise it."


def _towards_goal(assessment: Assessment, looks_left: int) -> str:
    standing = assessment.standing
    claims = assessment.claims
    if all(map(standing.meets, claims)):
        return "The goal is met, so export the labels."
    if not all(map(standing.can_meet, claims)):
        stuck = standing.unseen & standing.skipped
        kind = (
            "skipped or too coarsely labelled"
            if stuck[list(assessment.snapshot.event_labels)].any()
            else "skipped"
        )
        skipped = counted(int(stuck.sum()), f"{kind} image")
        return f"The goal cannot be met while {skipped} could be wrong. Label some of them, or lower it."
    if looks_left == standing.askable.sum():
        return f"The goal cannot be met without looking at all of the {counted(looks_left, 'unseen image')}."
    return f"Label what it asks about next: about {counted(looks_left, 'more look')} should meet the goal."


def _labels_short_of(each: int, assessment: Assessment) -> int:
    """A lone class is learnt against the rest, which needs labels too."""
    return max(
        0, each * max(2, len(assessment.snapshot.state.classes)) - len(assessment.snapshot.taught.rows)
    )


def _scope(assessment: Assessment) -> str:
    """Parts of one file are much alike, so many of them say little of any other file."""
    images = assessment.snapshot.images
    rows = np.concatenate([each.rows[each.answered] for each in assessment.audit.rounds])
    audited = [group_key(each.id) for each in images.samples(rows[rows != GONE].tolist())]
    taught = set(map(group_key, assessment.snapshot.state.taught))
    files = "this one file" if images.files == 1 else f"these {images.files:,} files"
    scope = (
        f"The figures count frames, tiles or boxes, and speak of {files} only: "
        f"the audit has seen {counted(len(audited), 'image')} from {counted(len(set(audited)), 'file')}."
    )
    if beside_taught := sum(each in taught for each in audited):
        scope += f" A taught image shares a file with {beside_taught:,} of them, so new files may fare worse."
    return scope
