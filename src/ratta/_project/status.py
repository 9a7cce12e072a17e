"""How far a project has come, how right its model is, and what to do next."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ratta._base.errors import UsageError
from ratta._base.work import counted
from ratta._core.audit import Interval, accuracy_interval, audits_needed, count_intervals
from ratta._ledger.state import State
from ratta._project.audit import Sampled, sampled
from ratta._project.images import Images
from ratta._project.snapshot import Snapshot

USUAL_MARGIN = 5.0
"""Points of accuracy."""
_PERCENT = 100
_FEW_LABELS = 2
"""Labels a class, under which the answers still lean on the names."""
_ENOUGH_TO_AUDIT = 3
"""Labels a class, after which more of them gain little."""
_FIRST_AUDIT = 30
"""Images: fewer say little."""
_CLASSES_NAMED = 5


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval."""

    estimate: float
    low: float
    high: float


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
    """The model's."""
    images: int


@dataclass(frozen=True, kw_only=True)
class Status:
    images: int
    labelled: int
    """Images of the index that a person labelled: the taught and the audited."""
    taught: int
    audited: int
    skipped: int
    """Images inside the audit that have no answer. They widen its intervals."""
    missing: int
    """Labels whose image is not in the index."""
    accuracy: Estimate | None
    """In percent, of the model's answers on the images that no person taught. None with no audit."""
    counts: dict[str, Estimate]
    """Images of each class. With no audit: the model's count, between the bounds that are certain."""
    suspects: list[Suspect]
    confusions: list[Confusion]
    margin: float
    audits_needed: int
    """About how many more would bring the accuracy's interval to `margin` points either side."""
    warnings: list[str]
    advice: str

    def to_dict(self) -> dict[str, Any]:
        """What `ratta project status --json` prints."""
        return asdict(self)


def status_of(snapshot: Snapshot, margin: float = USUAL_MARGIN) -> Status:
    if not 0 < margin < _PERCENT:
        raise UsageError(f"the margin is in points, above 0 and below {_PERCENT}, and not {margin:g}")
    sample = sampled(snapshot)
    population = len(sample.population)
    audited = len(sample.answered)
    confusions = _confusions(snapshot, sample)
    right = audited - sum(each.images for each in confusions)
    spread = snapshot.images.has_parts
    accuracy = None
    if audited:
        shares = accuracy_interval(population, audited, right, len(sample.unanswered), spread)
        accuracy = Estimate(*(_PERCENT * float(share) for share in shares))
    needed = int(audits_needed(population, audited, right, margin / _PERCENT, spread)) if population else 0
    suspects = _suspects(snapshot)
    return Status(
        images=len(snapshot.images),
        labelled=len(snapshot.taught.rows) + audited,
        taught=len(snapshot.taught.rows),
        audited=audited,
        skipped=len(sample.unanswered),
        missing=count_missing(snapshot.state, snapshot.images),
        accuracy=accuracy,
        counts=_counts(snapshot, sample),
        suspects=suspects,
        confusions=confusions,
        margin=margin,
        audits_needed=needed,
        warnings=_warnings(snapshot, sample),
        advice=_advice(snapshot, sample, len(suspects), needed, margin),
    )


def count_missing(state: State, images: Images) -> int:
    return sum(image_id not in images.rows for image_id in (*state.taught, *state.audited))


def index_notes(state: State, images: Images) -> list[str]:
    notes = [] if len(images) else [f"The index {images.index.path} has no images yet."]
    if missing := count_missing(state, images):
        notes.append(
            f"The index lacks {counted(missing, 'labelled image')}. "
            "Such a label is kept, and counts again when its image is added."
        )
    return notes


def _counts(snapshot: Snapshot, sample: Sampled) -> dict[str, Estimate]:
    names = snapshot.state.output_names
    answers, _ = snapshot.predicted
    taught = np.bincount(snapshot.taught.outputs, minlength=len(names)).tolist()
    by_model = np.bincount(answers[sample.population], minlength=len(names))
    labels = snapshot.given[sample.answered]
    untaught = [Interval(count, 0, len(sample.population)) for count in by_model.tolist()]
    if len(labels):
        passed_over = answers[sample.unanswered]
        spread = snapshot.images.has_parts
        untaught = count_intervals(by_model, answers[sample.answered], labels, passed_over, spread)
    counts = [
        Estimate(*(known + float(each) for each in more))
        for known, more in zip(taught, untaught, strict=True)
    ]
    classes = len(snapshot.state.classes)
    shows_none = classes == 1 or classes in snapshot.given
    return dict(zip(names if shows_none else names[:classes], counts, strict=False))


def _confusions(snapshot: Snapshot, sample: Sampled) -> list[Confusion]:
    names = snapshot.state.output_names
    answers, _ = snapshot.predicted
    pairs = Counter(zip(snapshot.given[sample.answered], answers[sample.answered], strict=True))
    return [
        Confusion(names[label], names[answer], count)
        for (label, answer), count in pairs.most_common()
        if label != answer
    ]


def _suspects(snapshot: Snapshot) -> list[Suspect]:
    """Of taught labels alone: to check only the audits that disagree with the model would flatter it."""
    names = snapshot.state.output_names
    images = snapshot.images
    rows, outputs = snapshot.taught
    return [
        Suspect(images.sources[rows[at]], images.ids[rows[at]], names[outputs[at]], names[suggested])
        for at, suggested in (snapshot.model.lesson.suspects() if snapshot.model else ())
    ]


def _labels_short_of(each: int, snapshot: Snapshot) -> int:
    """A lone class is learnt against the rest, which needs labels too."""
    return max(0, each * max(2, len(snapshot.state.classes)) - len(snapshot.taught.rows))


def _warnings(snapshot: Snapshot, sample: Sampled) -> list[str]:
    warnings = index_notes(snapshot.state, snapshot.images)
    leans_on_names = not len(sample.answered) and _labels_short_of(_FEW_LABELS, snapshot)
    if leans_on_names and snapshot.model and snapshot.model.surveyed.names_disagree:
        warnings.append(
            "The class names and the pictures disagree, so zero-shot answers should not be trusted: "
            "whole groups may have the wrong name."
        )
    if len(sample.unanswered):
        warnings.append(
            f"The audit has no answer for {counted(len(sample.unanswered), 'image')}, skipped or indexed "
            "since, which widens its intervals."
        )
    if snapshot.images.has_parts and len(sample.answered):
        warnings.append(_scope(snapshot, sample))
    taught = set(snapshot.taught.outputs.tolist())
    untaught = [f'"{each.name}"' for at, each in enumerate(snapshot.state.classes) if at not in taught]
    if taught and untaught:
        more = f" and {len(untaught) - _CLASSES_NAMED:,} more" if untaught[_CLASSES_NAMED:] else ""
        warnings.append(f"No image has been taught as {', '.join(untaught[:_CLASSES_NAMED])}{more}.")
    return warnings


def _scope(snapshot: Snapshot, sample: Sampled) -> str:
    """Parts of one file are much alike, so many of them say little of any other file."""
    images = snapshot.images
    audited = images.groups[sample.answered]
    files = "this one file" if images.files == 1 else f"these {images.files:,} files"
    scope = (
        f"The figures count frames, tiles or boxes, and speak of {files} only: "
        f"the audit has seen {counted(len(audited), 'image')} from {counted(len(set(audited)), 'file')}."
    )
    if beside_taught := int(np.isin(audited, images.groups[snapshot.taught.rows]).sum()):
        scope += f" A taught image shares a file with {beside_taught:,} of them, so new files may fare worse."
    return scope


def _advice(snapshot: Snapshot, sample: Sampled, suspects: int, needed: int, margin: float) -> str:
    audited = len(sample.answered)
    left = len(sample.population) - audited
    if not len(snapshot.images):
        return "Add images to the index."
    if not left:
        return "Every image is labelled, so export them."
    if not audited and (short := _labels_short_of(_ENOUGH_TO_AUDIT, snapshot)):
        return f"Teach it: label the next {counted(min(short, left), 'image')} that it asks about."
    if not audited:
        check = f"Look again at {counted(suspects, 'suspect label')}, then audit" if suspects else "Audit"
        return f"{check} {counted(min(_FIRST_AUDIT, left), 'random image')} to learn how right it is."
    if len(sample.unanswered):
        return f"Label the {counted(len(sample.unanswered), 'image')} that the audit passed over."
    if needed:
        return f"Audit about {counted(needed, 'more image')} to know the accuracy within {margin:g} points."
    return f"The accuracy is known within {margin:g} points: export the answers, or teach more to raise it."
