"""A paragraph for a methods section: who labelled what, how it was checked, and what follows from that."""

from collections.abc import Mapping
from math import ceil, floor
from pathlib import PurePath

from ratta._base.version import VERSION
from ratta._base.work import counted
from ratta._core.arrays import UNLABELLED
from ratta._core.goal.claims import Claim, Recall, is_reached
from ratta._project.goals import PERCENT
from ratta._project.snapshot import Snapshot

_ROUNDING = 1e-6


def statement_of(
    snapshot: Snapshot, proven: Mapping[Claim, float], bounds: tuple[float, float] | None
) -> str:
    """`proven` holds each claim of the goal with its bound, and `bounds` are those of the whole archive."""
    if bounds is None:
        return "The archive has no images."
    sentences = [_labelling(snapshot), _checking(snapshot)]
    if not snapshot.standing.unseen.any():
        sentences = sentences[:1]
    elif proven:
        sentences += [_proof(snapshot, proven), _verdict(proven)]
    elif snapshot.audit.answered:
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


def _labelling(snapshot: Snapshot) -> str:
    standing = snapshot.standing
    images, unseen = len(snapshot.images), int(standing.unseen.sum())
    bulk = int((standing.bulk != UNLABELLED).sum())
    model = snapshot.index.identity.name
    model = PurePath(model).name if PurePath(model).is_absolute() else model
    people = f" ({', '.join(snapshot.audits.people)})" if snapshot.audits.people else ""
    parts = [f"{images - unseen:,} were labelled by a person who looked at each{people}"]
    if bulk:
        parts.append(f"{bulk:,} by a person in bulk without looking")
    if unseen > bulk:
        parts.append(f"{unseen - bulk:,} by a classifier on the embeddings of {model}")
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    classes = counted(len(snapshot.state.classes), "class", "classes")
    return f"Of {counted(images, 'image')} sorted into {classes} with ratta {VERSION}, {listed}."


def _checking(snapshot: Snapshot) -> str:
    audit = snapshot.audit
    if not audit.answered:
        return "No audit stands, so the labels that nobody looked at are unchecked."
    population = sum(len(each.rows) for each in audit.rounds)
    wrong = sum(int((each.labels != each.answers)[each.answered].sum()) for each in audit.rounds)
    passed = sum(len(each.draws) for each in audit.rounds) - audit.answered
    return (
        f"The answers for {counted(population, 'unseen image')} were fixed, and a person then labelled "
        f"{audit.answered:,} of those images, drawn at random and asked without their answers. "
        f"That found {counted(wrong, 'error')}{', now corrected' if wrong else ''}."
    ) + (f" The bounds assume the worst of {counted(passed, 'draw')} with no label." if passed else "")


def _proof(snapshot: Snapshot, proven: Mapping[Claim, float]) -> str:
    bounds = " and ".join(
        f"at least {rounded_down(PERCENT * share)}% of {_subject(snapshot, claim)}"
        for claim, share in proven.items()
    )
    return (
        f"With 95% confidence, {bounds}, by a sequential test for sampling without replacement that holds "
        "wherever the audit stops."
    )


def _subject(snapshot: Snapshot, claim: Claim) -> str:
    if isinstance(claim, Recall):
        return f'the images of "{snapshot.state.output_names[claim.output]}" are labelled so'
    return "all the labels are right"


def _verdict(proven: Mapping[Claim, float]) -> str:
    goal = " and ".join(f"{PERCENT * claim.share:g}%" for claim in proven)
    is_met = all(is_reached(claim, share) for claim, share in proven.items())
    return f"The goal of {goal} is {'met' if is_met else 'not yet met'}."
