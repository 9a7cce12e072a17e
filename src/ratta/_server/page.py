"""The routes of the web page. The server draws the cards, with the templates of the HTML report."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from ratta._base.errors import ImageError
from ratta._base.text import printable
from ratta._inputs.files.folders import IMAGE_SUFFIXES
from ratta._outputs.reports.evidence import PREVIEW_SIDE, cited, shortened
from ratta._outputs.reports.pages import preview, render
from ratta._outputs.reports.reading import read
from ratta._server import assets
from ratta._server.api import named
from ratta._server.batching import Batcher
from ratta._server.bodies import read_uploads
from ratta._server.errors import Json
from ratta._server.service import Service

_CLASSES_AT_ONCE = 50


def routes(service: Service, batcher: Batcher) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def page() -> HTMLResponse:
        content = render("serve.html", add_last_slash=assets.ADD_LAST_SLASH, image_suffixes=IMAGE_SUFFIXES)
        return HTMLResponse(content, headers={"Content-Security-Policy": assets.POLICY})

    @router.get("/page/state")
    async def state() -> Json:
        served = service.snapshot
        facts = {name: printable(value) for name, value in served.classifier.facts().items()}
        notes = list(map(printable, served.classifier.notes))
        return Json({"version": served.version, "facts": facts, "notes": notes})

    @router.post("/page/card")
    async def card(request: Request) -> Json:
        name, image = (await read_uploads(request))[0]
        (outcome,) = await batcher.run(
            [image],
            lambda now, _, query: (
                shortened(now.predict(query)),
                preview(image, PREVIEW_SIDE, now.rendering),
            ),
        )
        found, photo = (outcome, None) if isinstance(outcome, ImageError) else outcome
        prediction = named(name or "image", found)
        served = service.snapshot
        thumbnails = await run_in_threadpool(served.setup.thumbnails, cited([prediction]))
        markup = render(
            "cards.html", cards=[(prediction, photo)], thumbnails=thumbnails, said=served.classifier.notes
        )
        answer = prediction.error or read(prediction).heading
        return Json({"markup": markup, "answer": printable(answer), "is_read": not prediction.error})

    @router.get("/page/classes")
    def classes(start: Annotated[int, Query(ge=0)] = 0) -> Json:
        served = service.snapshot
        end = start + _CLASSES_AT_ONCE
        every = served.coverage or []
        ids = (image.id for each in every[start:end] for image in each.images)
        markup = render(
            "classes.html",
            classes=every[start:end],
            verdicts=None if start else Counter(each.verdict for each in every),
            thumbnails=served.setup.thumbnails(ids),
        )
        return Json({"markup": markup, "following": end if end < len(every) else None})

    return router
