"""The images that the page's queues ask about."""

from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from ratta._ledger.state import AUDIT, NONE_OF_THESE
from ratta._project.questions import Question, teaching_questions
from ratta._project.snapshot import Snapshot
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, check_project
from ratta._workflows.review.cards import cards
from ratta._workflows.review.session import Review

_CARDS_AT_ONCE = 12
"""Enough that a quick labeller does not run out while the model catches up."""
_CARDS_FOR_A_GOAL = 60
"""Enough to fill the grids of several classes."""
_MOST_HELD = 200


class QuestionsRequest(ProjectRequest):
    kind: Literal["goal", "teach", "find", "audit", "skipped"] = "teach"
    class_id: int = NONE_OF_THESE
    """The class to find."""
    held: Annotated[dict[str, str], Field(max_length=_MOST_HELD, default_factory=dict)]
    """By id, the purpose of each card that the page holds and has yet to answer."""


def routes(review: Review) -> APIRouter:
    router = APIRouter()
    project = review.project

    def ask(sent: QuestionsRequest, snapshot: Snapshot) -> list[Question]:
        if sent.kind == "skipped":
            return project.unanswered_audits()[:_CARDS_AT_ONCE]
        if sent.kind == "audit":
            return project.audit_questions(_CARDS_AT_ONCE, draws_more=False)
        held = [image_id for image_id, purpose in sent.held.items() if purpose != AUDIT]
        if sent.kind == "find":
            return project.questions(
                _CARDS_AT_ONCE, snapshot, held, snapshot.state.class_with(sent.class_id).name
            )
        # An audit draws from the whole archive, so until that is indexed a goal only teaches.
        if sent.kind == "goal" and review.is_whole:
            return project.questions(_CARDS_FOR_A_GOAL, snapshot, held)
        return teaching_questions(snapshot, _CARDS_AT_ONCE, held)

    @router.post("/api/questions")
    def questions(sent: QuestionsRequest) -> Json:
        """Also say which held cards may no longer be asked as they are, and which have been answered."""
        check_project(review, sent.project)
        snapshot = review.settled()
        found = cards(snapshot, ask(sent, snapshot))
        state, drawn = review.ledger.state(), review.drawn()
        return Json(
            {
                "cards": list(map(asdict, found)),
                "withdrawn": [key for key, why in sent.held.items() if (why == AUDIT) != (key in drawn)],
                "answered": list(filter(state.is_checked, sent.held)),
            }
        )

    return router
