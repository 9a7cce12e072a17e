"""A paragraph for a methods section: who labelled what, how it was checked, and what follows from that."""

from collections.abc import Mapping
from math import ceil, floor
from pathlib import PurePath

from ratta._base.version import VERSION
from ratta._base.work import counted
from ratta._core.arrays import UNLABELLED
from ratta._core.goal.claims import Claim, Recall, is_reached
from ratta._project.assessment import Assessment
from ratta._project.goals import PERCENT

_ROUNDING = 1e-6


def statement_of(
    assessment: Assessment, proven: Mapping[Claim, float], bounds: tuple[float, float] | None
) -> str:
    """`proven` holds each claim of the goal with its bound, and `bounds` are those of the whole archive."""
    if not len(assessment.snapshot.images):
        return "The archive has no images."
    sentences = [_labelling(assessment), _checking(assessment)]
    if not assessment.standing.unseen.any():
        sentences = sentences[:1]
    elif proven:
        sentences += [_proof(assessment, proven), _verdict(proven)]
    elif bounds and assessment.audit.answered:
        low, high = bounds
        sentences.append(
            f"Between {rounded_down(low)}% and {rounded_up(high)}% of all the labels are right, by a 95% "
            "hypergeometric interval, if the size of the audit was not chosen by its results."
        )
    sentences.append(
        "This takes the labels that a person checked to be right, and speaks of these images only."
    )
    return " ".join(filter(None, sentences))


def rounded_down(percent: float) -> str:
    """A bound is never printed as better than it is."""
    return f"{floor(10 * percent + _ROUNDING) / 10:.1f}"


def rounded_up(percent: float) -> str:
    return f"{ceil(10 * percent - _ROUNDING) / 10:.1f}"


def _unit(assessment: Assessment) -> str:
    return "image" if assessment.snapshot.events.bursts is None else "burst"


def _labelling(assessment: Assessment) -> str:
    standing = assessment.standing
    images, unseen = len(standing.unseen), int(standing.unseen.sum())
    bulk = int((standing.bulk != UNLABELLED).sum())
    model = assessment.snapshot.index.identity.name
    model = PurePath(model).name if PurePath(model).is_absolute() else model
    people = f" ({', '.join(assessment.snapshot.audits.people)})" if assessment.snapshot.audits.people else ""
    parts = [f"{images - unseen:,} were labelled by a person who looked at each{people}"]
    if bulk:
        parts.append(f"{bulk:,} by a person in bulk without looking")
    if unseen > bulk:
        parts.append(f"{unseen - bulk:,} by a classifier on the embeddings of {model}")
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    of_images = f" ({counted(len(assessment.snapshot.images), 'image')})" * (_unit(assessment) != "image")
    grading = assessment.grading
    classes = counted(len(grading.nodes), "class", "classes")
    classes += f" at level {grading.level} of a tree" if grading.level else ""
    classes += (
        ", of which an image may have several and is right only if it has them all," * grading.state.several
    )
    archive = counted(images, _unit(assessment)) + of_images
    return f"Of {archive} sorted into {classes} with ratta {VERSION}, {listed}."


def _checking(assessment: Assessment) -> str:
    audit = assessment.audit
    if not audit.answered:
        return "No audit stands, so the labels that nobody looked at are unchecked."
    population = sum(len(each.rows) for each in audit.rounds)
    frozen, wrong = counted(population, f"unseen {_unit(assessment)}"), audit.wrong
    passed = sum(len(each.draws) for each in audit.rounds) - audit.answered
    return (
        f"The answers for {frozen} were fixed, and a person then labelled "
        f"{audit.answered:,} of those, drawn at random and asked without their answers. "
        f"That found {counted(wrong, 'error')}{', now corrected' if wrong else ''}."
    ) + (f" The bounds assume the worst of {counted(passed, 'draw')} with no label." if passed else "")


def _proof(assessment: Assessment, proven: Mapping[Claim, float]) -> str:
    bounds = " and ".join(
        f"at least {rounded_down(PERCENT * share)}% of {_subject(assessment, claim)}"
        for claim, share in proven.items()
    )
    return (
        f"With 95% confidence, {bounds}, by a sequential test for sampling without replacement that holds "
        "wherever the audit stops."
    )


def _subject(assessment: Assessment, claim: Claim) -> str:
    if isinstance(claim, Recall):
        return f'the {_unit(assessment)}s of "{assessment.grading.names[claim.output]}" are labelled so'
    return "all the labels are right"


def _verdict(proven: Mapping[Claim, float]) -> str:
    goal = " and ".join(f"{PERCENT * claim.share:g}%" for claim in proven)
    is_met = all(is_reached(claim, share) for claim, share in proven.items())
    return f"The goal of {goal} is {'met' if is_met else 'not yet met'}."
