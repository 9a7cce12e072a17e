"""Exports, and label files coming back. No request names a path."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from ratta._project.exports.formats import FORMATS
from ratta._project.imports.plan import ImportOptions, Side
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, check_project
from ratta._workflows.review.exchange import SIDE_CARS, BusyError, Exports, Job, plan_upload
from ratta._workflows.review.session import Review

_CONFLICTS_SHOWN = 50


class ExportRequest(ProjectRequest):
    kind: str
    beside_images: bool = False


class ImportQuery(ProjectRequest):
    name: str
    confirm: bool = False
    prefer: Side | None = None
    previewed: int | None = None
    """The revision that the user saw a preview for. At any other, the reply is a new preview."""


def routes(review: Review) -> APIRouter:
    router = APIRouter()
    exports = Exports(review)

    @router.get("/api/export/formats")
    def formats() -> Json:
        archive = exports.archive()
        listed = [
            each._asdict()
            | {"kind": kind, "command": exports.command(kind, archive), "asks": kind == SIDE_CARS}
            for kind, each in FORMATS.items()
        ]
        return Json({"formats": listed, "archive": archive and str(archive)})

    @router.get("/api/export")
    def latest() -> Json:
        job = exports.job
        return Json(job and _described(job))

    @router.post("/api/export")
    def start(sent: ExportRequest) -> Json:
        check_project(review, sent.project)
        try:
            return Json(_described(exports.start(sent.kind, sent.beside_images)))
        except BusyError as error:
            raise HTTPException(409, str(error)) from None

    @router.get("/api/export/{number}/file")
    def download(number: int) -> FileResponse:
        job = exports.job
        if not (job and job.number == number and job.is_download and job.output.is_file()):
            raise HTTPException(404, "this file is not ready, or a later export has taken its place")
        return FileResponse(job.output, filename=job.output.name, headers={"Cache-Control": "no-store"})

    def preview_or_store(asked: ImportQuery, content: bytes) -> Json:
        plan = plan_upload(review, asked.name, content, ImportOptions(confirm=asked.confirm))
        if asked.previewed == plan.state.revision:
            change = plan.store(asked.prefer)
            review.changed()
            return Json({"change": change and change.id, "summary": change and change.summary})
        conflicts = [each._asdict() for each in plan.conflicts[:_CONFLICTS_SHOWN]]
        counts = {"labels": len(plan.labels), "replaced": plan.replaced, "disputed": len(plan.conflicts)}
        return Json({"revision": plan.state.revision, "conflicts": conflicts, "notes": plan.notes, **counts})

    @router.post("/api/import")
    async def upload(request: Request, asked: Annotated[ImportQuery, Query()]) -> Json:
        check_project(review, asked.project)
        return await run_in_threadpool(preview_or_store, asked, await request.body())

    return router


def _described(job: Job) -> dict[str, Any]:
    output = job.output.name if job.is_download else str(job.output)
    return asdict(job) | {"output": output, "download": job.is_download, "title": FORMATS[job.kind].title}
