"""Whether a label in a file is news to a project.

An exported row is stamped with the moment that it shows. So each is a three-way merge of the label then, the
label in the file and the label now. Only what a person changed in the file is news, and an image that was
changed on both sides is a conflict.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

from ratta._inputs.labels.entries import LabelEntry
from ratta._ledger.history import PastLabel
from ratta._ledger.state import Label, State, ids_in, label_with
from ratta._project.imports.vocabulary import Vocabulary

_SHOWN = re.compile(r"-as([0-9]{1,9}(?:\.[0-9]{1,9})*)\Z")


class Verdict(Enum):
    NEWS = auto()
    KNOWN = auto()
    OUTDATED = auto()
    CONFLICT = auto()


def stamp_for(state: State, image_id: str, shown: Label) -> str:
    """Stamp a person's row. It says what it shows if that is the label of a burst, or of a coarser level."""
    if state.is_checked(image_id) and state.label_of(image_id) == shown:
        return state.stamp
    return f"{state.stamp}-as{'.'.join(map(str, ids_in(shown) or [shown]))}"


def moment_of(stamp: str | None) -> str:
    return _SHOWN.sub("", stamp or "")


def if_unedited(
    entry: LabelEntry, image_id: str, then: State, now: State, vocabulary: Vocabulary
) -> Verdict | None:
    """Judge a row that still has the label that it was exported with. Return None for any other."""
    own = _checked_label(then, image_id)
    shown = _SHOWN.search(entry.stamp or "")
    exported = label_with(map(int, shown[1].split("."))) if shown else own
    if exported is None:
        return None
    named = vocabulary.at(then, entry.label)
    is_renamed = named is None and now.heir(exported) is not None
    if named != exported and not (is_renamed and now.heir(exported) == vocabulary.at(now, entry.label)):
        return None
    return Verdict.KNOWN if _heir(now, own) == _checked_label(now, image_id) else Verdict.OUTDATED


def judge(
    entry: LabelEntry,
    image_id: str,
    label: Label,
    then: State | None,
    now: State,
    past: Sequence[PastLabel],
    origin: str,
) -> Verdict:
    """Judge a person's label in the file that `origin` stands for. `past` is the image's history."""
    present = _checked_label(now, image_id)
    if label == present:
        return Verdict.KNOWN
    if entry.stamp is None:
        return Verdict.NEWS
    standing = [each for each in past if not each.undone]
    from_here = [each for each in standing if each.origin == origin]
    if from_here and from_here[-1] is standing[-1]:  # The same file has been corrected again.
        return Verdict.NEWS
    if from_here and _heir(now, from_here[-1].class_id) == label:
        return Verdict.OUTDATED
    if then:
        is_cleared = any(each.class_id is None and each.change > then.revision for each in standing[-1:])
        is_disputed = is_cleared or present != _heir(now, _checked_label(then, image_id))
    else:
        # Only the history can show that the row is outdated. An import that was undone may be made again.
        earlier = {_heir(now, each.class_id) for each in past if not (each.undone and each.origin)}
        is_replaced = label in earlier and label != now.label_of(image_id)
        is_disputed = is_replaced or (bool(entry.guess) and present is not None)
    return Verdict.CONFLICT if is_disputed else Verdict.NEWS


def _checked_label(state: State, image_id: str) -> Label | None:
    return state.label_of(image_id) if state.is_checked(image_id) else None


def _heir(state: State, label: Label | None) -> Label | None:
    return None if label is None else state.heir(label)
