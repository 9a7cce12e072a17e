"""Random images to audit, and what the audit says."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from ratta._base.errors import UsageError
from ratta._project.status import status_of
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, check_project
from ratta._workflows.review.session import Review

_MOST_DRAWN = 1000


class DrawRequest(ProjectRequest):
    count: Annotated[int, Field(ge=1, le=_MOST_DRAWN)]


def routes(review: Review) -> APIRouter:
    router = APIRouter()

    @router.post("/api/audit")
    def draw(sent: DrawRequest) -> Json:
        check_project(review, sent.project)
        if not review.is_whole:
            raise UsageError("an audit draws from the whole archive, so it must wait for the indexing")
        drawn = review.project.audit_questions(sent.count)
        review.changed()
        return Json({"drawn": len(drawn)})

    @router.post("/api/audit/release")
    def release(sent: ProjectRequest) -> Json:
        check_project(review, sent.project)
        released = review.project.release()
        review.settled(afresh=True)
        return Json({"released": released})

    @router.get("/api/status")
    def status() -> Json:
        found, drawn = status_of(review.settled(), by="site"), review.drawn()
        return Json(
            replace(found, suspects=[each for each in found.suspects if each.id not in drawn]).to_dict()
        )

    return router
