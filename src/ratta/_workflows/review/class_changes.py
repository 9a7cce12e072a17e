"""Changes to the classes from a page, which may be out of date. None waits for the model."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence

from ratta._base.errors import RattaError, UsageError
from ratta._base.samples import Sample
from ratta._base.text import check_length
from ratta._ledger import class_edits
from ratta._ledger.changes import Change
from ratta._ledger.class_edits import Edit
from ratta._ledger.ledger import Expected
from ratta._ledger.state import ProjectClass, State
from ratta._workflows.review.session import Review

_STAMP_DIGITS = 16

Stamps = Mapping[int, str]
"""By id, the stamp of each class as the page last saw it."""


class StaleClassError(RattaError):
    """Someone else has changed a class meanwhile. Nothing was stored."""


def stamp(of: ProjectClass) -> str:
    """Return a digest that changes with any of the class's texts."""
    return hashlib.sha256(json.dumps(of).encode()).hexdigest()[:_STAMP_DIGITS]


def add(review: Review, name: str, prompt: str, descriptions: Sequence[str]) -> Change:
    _check_texts(name, prompt, *descriptions)
    return _store(review, {}, lambda _, new_id: class_edits.add(new_id, name, prompt.strip(), descriptions))


def revise(
    review: Review, seen: Stamps, class_id: int, name: str, prompt: str, descriptions: Sequence[str]
) -> Change:
    _check_texts(name, prompt, *descriptions)
    return _store(
        review, seen, lambda state, _: class_edits.revise(state, class_id, name, prompt.strip(), descriptions)
    )


def merge(review: Review, seen: Stamps, class_id: int, into: int) -> Change:
    return _store(review, seen, lambda state, _: class_edits.merge(state, [class_id], into))


def move(review: Review, class_id: int, group: str | None) -> Change:
    return _store(review, {}, lambda state, new_id: class_edits.move(state, [class_id], group, new_id))


def allow_several(review: Review) -> Change:
    return _store(review, {}, lambda state, _: class_edits.allow_several(state))


def remove(review: Review, seen: Stamps, class_id: int, labels: int) -> Change:
    """`labels` is how many the user was told would go with it."""

    def make(state: State, _: int) -> Edit:
        if class_edits.labels_with(state, class_id) > labels:
            raise StaleClassError("this class has been given more labels meanwhile")
        return class_edits.remove(state, class_id)

    return _store(review, seen, make)


def split(
    review: Review, seen: Stamps, class_id: int, name: str, going: Expected, staying: Expected
) -> Change:
    """Each image comes with the label that the page saw on it."""
    _check_texts(name)
    expected = {**staying, **going}
    samples = review.samples([image_id for image_id, label in expected.items() if label is None])

    def make(state: State, new_id: int) -> Edit:
        return class_edits.split(state, class_id, new_id, name, going, staying)

    return _store(review, seen, make, samples, expected)


def _store(
    review: Review,
    seen: Stamps,
    make: Callable[[State, int], Edit],
    samples: Sequence[Sample] = (),
    expected: Expected | None = None,
) -> Change:
    def make_if_current(state: State, new_id: int) -> Edit:
        for class_id, known in seen.items():
            now = state.every_class.get(class_id)
            if now is None or now.removed:
                raise StaleClassError("someone else has merged or deleted this class meanwhile")
            if stamp(now) != known:
                raise StaleClassError(f'someone else has changed the class "{now.name}" meanwhile')
        return make(state, new_id)

    change = review.ledger.edit_classes(make_if_current, samples, expected)
    review.changed()
    return change


def _check_texts(name: str, *others: str) -> None:
    if not name.strip():
        raise UsageError("a class needs a name")
    check_length(max(name, *others, "", key=len), "a name, a prompt or a description")
