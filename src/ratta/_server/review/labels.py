"""Storing labels. A reply means that they are on the disk."""

from typing import Literal

from fastapi import APIRouter

from ratta._base.errors import UsageError
from ratta._ledger.changes import Change
from ratta._ledger.ledger import ConflictError
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, SentLabel, check_project
from ratta._workflows.review.session import Review


class LabelRequest(ProjectRequest):
    key: str
    """It is the same when a request is sent again because its reply was lost."""
    action: Literal["label", "skip", "clear"]
    images: dict[str, SentLabel | None]
    """By id, the label that the page last saw on each."""
    class_id: SentLabel | None = None
    purpose: Literal["teach", "verify", "find", "audit"] = "teach"
    """Why the page asked. Only for `audit` did it hide the model's answer."""
    unchecked: frozenset[str] = frozenset()
    """The images that were never on the screen."""


def routes(review: Review) -> APIRouter:
    router = APIRouter()

    @router.post("/api/labels")
    def mark(sent: LabelRequest) -> Json:
        check_project(review, sent.project)
        if earlier := review.ledger.change_with_key(sent.key):
            return Json({"change": earlier.id})
        # An answer that was given with the model's in view must not count as an audit's, or replace one.
        withheld = set() if sent.purpose == "audit" else sent.images.keys() & review.drawn()
        images = {image_id: seen for image_id, seen in sent.images.items() if image_id not in withheld}
        if withheld and not images:
            raise UsageError("an audit has drawn what it was about, and only the audit can label that")
        try:
            change = _store(review, sent, images)
        except ConflictError as error:
            return Json({"error": str(error), "found": error.found}, 409)
        review.changed()
        return Json({"change": change and change.id, "withheld": len(withheld)})

    return router


def _store(review: Review, sent: LabelRequest, images: dict[str, SentLabel | None]) -> Change | None:
    samples = review.samples(images)
    if sent.action == "skip":
        return review.ledger.skip(samples, key=sent.key)
    if sent.action == "clear":
        return review.ledger.clear(samples, expected=images, key=sent.key)
    if sent.class_id is None:
        raise UsageError("a label needs a class")
    return review.ledger.label(
        dict.fromkeys(samples, sent.class_id),
        expected=images,
        key=sent.key,
        purposes=None if sent.purpose == "audit" else dict.fromkeys(images, sent.purpose),
        unchecked=sent.unchecked,
    )
