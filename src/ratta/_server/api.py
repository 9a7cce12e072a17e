"""The routes for programs."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ratta._base.errors import ImageError, UsageError
from ratta._base.prediction import Prediction, Score
from ratta._server import bodies
from ratta._server.batching import Batcher
from ratta._server.errors import Json
from ratta._server.metrics import Metrics
from ratta._server.service import Service


def _problems(causes: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": bodies.Problem, "description": cause} for status, cause in causes.items()}


_PROBLEMS = _problems(
    {
        400: "The request is malformed, or holds no readable image.",
        401: "The token is missing or wrong.",
        413: "The request is past a limit.",
        503: "The queue is full. Retry-After says when to come back.",
    }
)


def routes(service: Service, batcher: Batcher, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.post(
        "/classify", response_model=list[Prediction], responses=_PROBLEMS, openapi_extra=bodies.UPLOADS
    )
    async def classify(request: Request) -> Json:
        """A prediction with evidence for each image, in order. An unreadable one gets an `error`."""
        names, images = zip(*await bodies.read_uploads(request), strict=True)
        outcomes = await batcher.run(images, lambda served, _, query: served.predict(query))
        predictions = list(map(named, names, outcomes))
        if all(prediction.error for prediction in predictions):
            raise UsageError(f"{names[0] or 'the body'}: {predictions[0].error}")
        return Json([prediction.to_dict() for prediction in predictions])

    @router.post("/zero-shot-image-classification", responses=_PROBLEMS, openapi_extra=bodies.ZERO_SHOT)
    async def zero_shot(request: Request) -> list[Score]:
        """The Hugging Face protocol: the candidate labels with scores that sum to 1, best first."""
        body = await bodies.read_zero_shot(request)
        labels = body.parameters.labels or service.snapshot.classifier.classes
        template = body.parameters.hypothesis_template
        service.snapshot.labels.check(labels, template)
        (scores,) = await batcher.run(
            [body.image], lambda now, _, query: now.labels.scores(labels, template, query)
        )
        if isinstance(scores, ImageError):
            raise UsageError(f"inputs: {scores}")
        return sorted(map(Score, scores, scores.values()), key=lambda each: -each.score)

    @router.get(
        "/thumbnails/{image_id}",
        response_class=Response,
        responses={200: {"content": {"image/jpeg": {}}}, **_problems({404: "There is none."})},
    )
    def thumbnail(image_id: str) -> Response:
        """A small picture of an image that the evidence cites."""
        if not (jpeg := service.snapshot.setup.thumbnails([image_id]).get(image_id)):
            raise HTTPException(404, "no thumbnail has this id")
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @router.get("/health")
    async def health() -> dict[str, str]:
        """The port opens only once the model is ready."""
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Metrics in the text format of Prometheus."""
        drift = service.snapshot.drift.verdict()
        metrics.recent.set(drift.images)
        metrics.unfamiliar.set(drift.unfamiliar)
        metrics.drifted.set(drift.drifted)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router


def named(name: str | None, outcome: Prediction | ImageError) -> Prediction:
    if isinstance(outcome, ImageError):
        return Prediction(image=name, error=str(outcome))
    return replace(outcome, image=name)
