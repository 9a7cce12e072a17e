"""Looking at the classes, and changing them."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from ratta._base import limits
from ratta._ledger.history import Change
from ratta._ledger.ledger import ConflictError
from ratta._ledger.state import NONE_OF_THESE
from ratta._server.errors import Json
from ratta._workflows.review import class_changes, class_views
from ratta._workflows.review.session import Review

_MOST_GROUPS = 8


class Sent(BaseModel):
    project: str
    """Its key. Another project may have taken the port since the page was opened."""


class Adding(Sent):
    name: str
    prompt: str = ""
    descriptions: list[str] = []


class OfClass(Sent):
    id: int
    stamp: str
    """That of the class as the page last saw it."""

    @property
    def seen(self) -> dict[int, str]:
        return {self.id: self.stamp}


class Revising(OfClass, Adding):
    pass


class Merging(OfClass):
    into: int
    into_stamp: str


class Removing(OfClass):
    labels: int


class Founding(Sent):
    name: str
    going: dict[str, int | None]
    """The images for the new class, each with the label that the page saw on it."""


class Splitting(OfClass, Founding):
    staying: dict[str, int | None]


def check_project(review: Review, key: str) -> None:
    if key != review.project.key:
        raise HTTPException(503, "this address now serves another project")


def routes(review: Review) -> APIRouter:
    router = APIRouter(prefix="/api/classes")

    @router.get("")
    def classes() -> Json:
        cards = class_views.class_cards(review.ledger.state(), review.snapshot)
        return Json(
            {"classes": list(map(asdict, cards)), "longest": int(min(limits.TEXT.value, sys.maxsize))}
        )

    @router.get("/groups")
    def groups(id: int, count: Annotated[int, Query(ge=2, le=_MOST_GROUPS)]) -> Json:
        snapshot = review.settled()
        return Json(list(map(asdict, class_views.groups_within(review.ledger.state(), snapshot, id, count))))

    @router.get("/possible")
    def possible() -> Json:
        return Json(list(map(asdict, class_views.possible_classes(review.ledger.state(), review.snapshot))))

    def stored(sent: Sent, store: Callable[..., Change], *arguments: object) -> Json:
        check_project(review, sent.project)
        try:
            change = store(review, *arguments)
        except (class_changes.StaleClassError, ConflictError) as error:
            raise HTTPException(409, str(error)) from None
        return Json({"change": change.id, "summary": change.summary})

    @router.post("/add")
    def add(sent: Adding) -> Json:
        return stored(sent, class_changes.add, sent.name, sent.prompt, sent.descriptions)

    @router.post("/edit")
    def edit(sent: Revising) -> Json:
        return stored(
            sent, class_changes.revise, sent.seen, sent.id, sent.name, sent.prompt, sent.descriptions
        )

    @router.post("/merge")
    def merge(sent: Merging) -> Json:
        return stored(sent, class_changes.merge, sent.seen | {sent.into: sent.into_stamp}, sent.id, sent.into)

    @router.post("/delete")
    def delete(sent: Removing) -> Json:
        return stored(sent, class_changes.remove, sent.seen, sent.id, sent.labels)

    @router.post("/split")
    def split(sent: Splitting) -> Json:
        return stored(sent, class_changes.split, sent.seen, sent.id, sent.name, sent.going, sent.staying)

    @router.post("/found")
    def found(sent: Founding) -> Json:
        return stored(sent, class_changes.split, {}, NONE_OF_THESE, sent.name, sent.going, {})

    return router
