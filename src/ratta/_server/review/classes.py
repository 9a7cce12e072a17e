"""Looking at the classes, and changing them."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from ratta._base import limits
from ratta._ledger.changes import Change
from ratta._ledger.ledger import ConflictError
from ratta._ledger.state import NONE_OF_THESE
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, SentLabel, check_project
from ratta._workflows.review import class_changes, class_views
from ratta._workflows.review.session import Review

_MOST_GROUPS = 8


class AddRequest(ProjectRequest):
    name: str
    prompt: str = ""
    descriptions: tuple[str, ...] = ()


class ClassRequest(ProjectRequest):
    id: int
    stamp: str
    """The stamp of the class as the page last saw it."""

    @property
    def seen(self) -> dict[int, str]:
        return {self.id: self.stamp}


class EditRequest(ClassRequest, AddRequest):
    pass


class MergeRequest(ClassRequest):
    into: int
    into_stamp: str


class MoveRequest(ProjectRequest):
    id: int
    group: str | None
    """The name of its new group, which is made if need be. None is the top of the tree."""


class DeleteRequest(ClassRequest):
    labels: int


class GroupRequest(ProjectRequest):
    name: str
    going: dict[str, SentLabel | None]
    """The images for the new class, each with the label that the page saw on it."""


class SplitRequest(ClassRequest, GroupRequest):
    staying: dict[str, SentLabel | None]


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

    def stored(sent: ProjectRequest, store: Callable[..., Change], *arguments: object) -> Json:
        """Make a change. The reply has the id of a class that was added or edited."""
        check_project(review, sent.project)
        try:
            change = store(review, *arguments)
        except (class_changes.StaleClassError, ConflictError) as error:
            raise HTTPException(409, str(error)) from None
        class_id = review.ledger.state().find(sent.name) if isinstance(sent, AddRequest) else None
        return Json({"change": change.id, "summary": change.summary, "class_id": class_id})

    @router.post("/add")
    def add(sent: AddRequest) -> Json:
        return stored(sent, class_changes.add, sent.name, sent.prompt, sent.descriptions)

    @router.post("/edit")
    def edit(sent: EditRequest) -> Json:
        return stored(
            sent, class_changes.revise, sent.seen, sent.id, sent.name, sent.prompt, sent.descriptions
        )

    @router.post("/merge")
    def merge(sent: MergeRequest) -> Json:
        return stored(sent, class_changes.merge, sent.seen | {sent.into: sent.into_stamp}, sent.id, sent.into)

    @router.post("/move")
    def move(sent: MoveRequest) -> Json:
        return stored(sent, class_changes.move, sent.id, sent.group)

    @router.post("/several")
    def several(sent: ProjectRequest) -> Json:
        return stored(sent, class_changes.allow_several)

    @router.post("/delete")
    def delete(sent: DeleteRequest) -> Json:
        return stored(sent, class_changes.remove, sent.seen, sent.id, sent.labels)

    @router.post("/split")
    def split(sent: SplitRequest) -> Json:
        return stored(sent, class_changes.split, sent.seen, sent.id, sent.name, sent.going, sent.staying)

    @router.post("/found")
    def found(sent: GroupRequest) -> Json:
        return stored(sent, class_changes.split, {}, NONE_OF_THESE, sent.name, sent.going, {})

    return router
