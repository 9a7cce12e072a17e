"""Storing labels. A reply means that they are on the disk."""

from collections.abc import Callable
from threading import Lock
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from ratta._base.errors import UsageError
from ratta._base.samples import Sample
from ratta._ledger.history import Change
from ratta._ledger.ledger import ConflictError
from ratta._server.errors import Json
from ratta._workflows.review.session import Review

_REPLIES_KEPT = 1000


class Sent(BaseModel):
    project: str
    """Its key. Another project may have taken the port since the page was opened."""
    key: str
    """The same when a request is sent again because its reply was lost."""


class Marking(Sent):
    action: Literal["label", "skip", "clear"]
    images: dict[str, int | None]
    """By id, the label that the page last saw on each."""
    class_id: int | None = None


class Undoing(Sent):
    change: int


def routes(review: Review) -> APIRouter:
    router = APIRouter()
    changes: dict[str, int | None] = {}
    lock = Lock()

    def once(sent: Sent, store: Callable[[], Change | None]) -> Json:
        if sent.project != review.project.key:
            raise HTTPException(503, "this address now serves another project")
        with lock:
            if sent.key not in changes:
                change = store()
                if len(changes) >= _REPLIES_KEPT:
                    del changes[next(iter(changes))]
                changes[sent.key] = change.id if change else None
                review.changed()
            return Json({"change": changes[sent.key]})

    @router.post("/api/labels")
    def mark(marking: Marking) -> Json:
        try:
            return once(marking, lambda: _store(review, marking))
        except ConflictError as error:
            return Json({"error": str(error), "found": error.found}, 409)

    @router.post("/api/undo")
    def undo(undoing: Undoing) -> Json:
        return once(undoing, lambda: review.ledger.undo(undoing.change))

    return router


def _store(review: Review, marking: Marking) -> Change | None:
    samples = [_sample(review, image_id) for image_id in marking.images]
    if marking.action == "skip":
        return review.ledger.skip(samples)
    wanted = marking.class_id if marking.action == "label" else None
    # A label that is already as wanted is no conflict.
    now = review.ledger.state()
    expected = {key: wanted if now.label_of(key) == wanted else seen for key, seen in marking.images.items()}
    if marking.action == "clear":
        return review.ledger.clear(samples, expected=expected)
    if wanted is None:
        raise UsageError("a label needs a class")
    return review.ledger.label(dict.fromkeys(samples, wanted), expected=expected)


def _sample(review: Review, image_id: str) -> Sample:
    if (sample := review.sample(image_id)) is None:
        raise UsageError("the index does not hold one of these images, so nothing was stored")
    return sample
