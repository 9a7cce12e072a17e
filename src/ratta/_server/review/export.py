"""Exports, and label files coming back. No request names a path."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from ratta._project.exports.formats import FORMATS
from ratta._server.errors import Json
from ratta._server.review.classes import Sent, check_project
from ratta._workflows.review.exchange import SIDE_CARS, BusyError, Exports, Job, import_labels
from ratta._workflows.review.session import Review


class Wanted(Sent):
    kind: str
    beside_images: bool = False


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
    def start(wanted: Wanted) -> Json:
        check_project(review, wanted.project)
        try:
            return Json(_described(exports.start(wanted.kind, wanted.beside_images)))
        except BusyError as error:
            raise HTTPException(409, str(error)) from None

    @router.get("/api/export/{number}/file")
    def download(number: int) -> FileResponse:
        job = exports.job
        if not (job and job.number == number and job.is_download and job.output.is_file()):
            raise HTTPException(404, "this file is not ready, or a later export has taken its place")
        return FileResponse(job.output, filename=job.output.name, headers={"Cache-Control": "no-store"})

    @router.post("/api/import")
    async def upload(request: Request, project: str, name: str) -> Json:
        check_project(review, project)
        change, notes = await run_in_threadpool(import_labels, review, name, await request.body())
        return Json({"change": change and change.id, "summary": change and change.summary, "notes": notes})

    return router


def _described(job: Job) -> dict[str, Any]:
    output = job.output.name if job.is_download else str(job.output)
    return asdict(job) | {"output": output, "download": job.is_download, "title": FORMATS[job.kind].title}
