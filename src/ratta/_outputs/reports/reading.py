"""What a card says of a prediction, in words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from unicodedata import normalize

from ratta._base.prediction import Evidence, Prediction
from ratta._base.work import counted

_NONE = "None of these"
_LIKELY = 0.5
_NOTABLE_NATS = 0.5


@dataclass(frozen=True)
class Reading:
    heading: str
    why: str
    winner: str | None
    """The leading class, even if it was held back. None if the answer is that there is none."""
    is_changed: bool
    is_doubtful: bool
    evidence: tuple[Evidence, ...]


def read(prediction: Prediction) -> Reading:
    """The prediction must have an answer, and not an error."""
    likeliest = prediction.top[0].label if prediction.top else None
    is_one_class = prediction.labels is None and prediction.best is None
    leader = prediction.label if is_one_class and prediction.label else likeliest
    winner = None if prediction.rejected else leader
    first = prediction.initial.label if prediction.initial else winner
    displaced = (prediction.initial_evidence,) if prediction.initial_evidence else ()
    evidence = prediction.evidence + displaced
    heading, doubt = _verdict(prediction, winner)
    if prediction.by_person:
        why = "A person gave this label, so it stands whatever the pictures say."
    elif prediction.flagged is not None and winner not in (None, likeliest):
        why = f"The likeliest class is “{likeliest}”, but the threshold decides."
    elif winner is None or first is None or (first == winner and doubt):
        why = doubt
    elif first == winner:
        why = _why_kept(prediction, winner, evidence)
    else:
        why = f"{doubt} {_why_changed(first, winner, evidence)}".strip()
    return Reading(heading, why, winner, first != winner, bool(doubt), evidence)


def _verdict(prediction: Prediction, winner: str | None) -> tuple[str, str]:
    """Return the heading, and the reason if it is not a plain answer."""
    if winner is None:
        return _NONE, "By the labels that it was taught, the image is of no listed class."
    if (prediction.none_score or 0) > _LIKELY and not prediction.flagged:
        heading = "Probably none of these" if prediction.label else _NONE
        return heading, f"No class fits the image well, and “{winner}” is only the nearest."
    if prediction.label is None and prediction.best:
        return "Not sure enough", f"The best guess is “{winner}”, but no class and no group is sure enough."
    if prediction.label is None:
        return "Not sure enough", f"The best guess, “{winner}”, is under the least score that was asked for."
    if prediction.unfamiliar:
        return prediction.label, "The image is unlike the archive, so this answer is not to be relied on."
    return prediction.label, ""


def _why_changed(first: str, winner: str, evidence: tuple[Evidence, ...]) -> str:
    pulls = _pulls(evidence)
    images = [image for each in evidence for image in each.images]
    if first in pulls and winner in pulls:
        if abs(pulls[winner]) >= abs(pulls[first]):
            return f"The texts chose “{first}”, but the archive's pictures of “{winner}” outweighed them."
        return f"The texts chose “{first}”, but the image is too unlike the archive's pictures of it."
    if any(image.labelled for image in images):
        return f"What was learnt from your examples moved the answer from “{first}” to “{winner}”."
    cause = "The retrieved pictures" if images else "Adaptation"
    return f"{cause} moved the answer from “{first}” to “{winner}”."


def _why_kept(prediction: Prediction, winner: str, evidence: tuple[Evidence, ...]) -> str:
    first = prediction.initial.score if prediction.initial else prediction.score
    texts = f"The texts gave “{winner}” {first:.0%}"
    rivals = _pulls(evidence)
    own = rivals.pop(winner, None)
    if own is None or not rivals:
        runners_up = [f", ahead of “{each.label}” at {each.score:.0%}" for each in prediction.top[1:2]]
        return f"{texts}, and it ends at {prediction.score:.0%}{''.join(runners_up)}."
    rival = max(rivals, key=rivals.__getitem__)
    lead = own - rivals[rival]
    if lead >= _NOTABLE_NATS:
        return f"{texts}, and the archive's pictures agree, with a pull {lead:.1f} above that of “{rival}”."
    if -lead >= _NOTABLE_NATS:
        return f"{texts}. The archive leans towards “{rival}”, but not enough to outweigh that."
    return f"{texts}. The archive hardly tells it from “{rival}”, so the texts decide."


def _pulls(evidence: tuple[Evidence, ...]) -> dict[str, float]:
    return {each.label: each.pull for each in evidence if each.pull is not None}


def part_in_words(prediction: Prediction) -> str:
    """Say which part of its file a prediction is for. A whole image gives an empty text."""
    words = []
    if prediction.frames is not None:
        words.append(f"all of it, from {counted(prediction.frames, 'frame')}")
    if prediction.time is not None:
        words.append(f"at {prediction.time:.10g} s")
    if prediction.page is not None:
        words.append(f"page {prediction.page}")
    if region := prediction.region:
        words.append(f"{region.width} x {region.height} at x {region.x}, y {region.y}")
    return ", ".join(words)


def short_names(paths: Iterable[str | None]) -> dict[str | None, str]:
    """Return each file's name, behind as many of its folders as tell it from the others of that name."""
    namesakes = defaultdict(list)
    for path in filter(None, set(paths)):
        namesakes[normalize("NFC", PurePath(path).name)].append(path)
    names: dict[str | None, str] = {None: "", "": ""}
    for group in namesakes.values():
        parts = [PurePath(path).parts for path in group]
        for depth in range(1, max(1, *map(len, parts)) + 1):
            endings = [str(PurePath(*each[-depth:])) for each in parts]
            if len({normalize("NFC", ending) for ending in endings}) == len(group):
                break
        names |= dict(zip(group, endings, strict=True))
    return names
