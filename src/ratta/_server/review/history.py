"""The list of changes, and taking one back."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from ratta._ledger.changes import FIRST_CHANGE, LATEST, Change
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, check_project
from ratta._workflows.review.session import Review

_CHANGES_AT_ONCE = 50
_IMAGES_A_CHANGE = 4


class UndoRequest(ProjectRequest):
    key: str | None = None
    """It is the same when a request is sent again because its reply was lost."""
    change: Annotated[int, Field(ge=0, le=LATEST)] | None = None
    of: str | None = None
    """The key of the request to take back, for when the page never learnt which change that made."""
    redo: bool = False
    """Whether to bring `change` back instead."""


def routes(review: Review) -> APIRouter:
    router = APIRouter()
    ledger = review.ledger

    def described(change: Change, hidden: frozenset[str]) -> dict[str, Any]:
        labels = ledger.first_labels(change.id, _IMAGES_A_CHANGE)
        images = [
            {"id": image_id, "class_id": class_id} for image_id, class_id in labels if image_id not in hidden
        ]
        return asdict(change) | {"images": images, "is_first": change.id == FIRST_CHANGE}

    @router.get("/api/history")
    def history(before: Annotated[int | None, Query(ge=0, le=LATEST)] = None) -> Json:
        waiting = ledger.state().waiting  # Their earlier labels would prompt the audit.
        return Json([described(each, waiting) for each in reversed(ledger.changes(before, _CHANGES_AT_ONCE))])

    @router.post("/api/undo")
    def undo(sent: UndoRequest) -> Json:
        check_project(review, sent.project)
        change_id = sent.change
        if change_id is None and sent.of and (made := ledger.change_with_key(sent.of)):
            change_id = made.id
        if change_id is None:  # The request never came, or it changed nothing.
            return Json({"change": None})
        if sent.redo:
            undos = (each.id for each in ledger.changes() if each.undoes == change_id and not each.undone)
            if (change_id := next(undos, None)) is None:
                return Json({"change": None})
        change = ledger.undo(change_id, key=sent.key)
        review.changed()
        return Json({"change": change.id, "summary": change.summary})

    return router
