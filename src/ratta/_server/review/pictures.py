"""Images by id. No request names a path."""

from fastapi import APIRouter, HTTPException, Response

from ratta._base.errors import UsageError
from ratta._workflows.review.pictures import full_size
from ratta._workflows.review.session import Review

_CACHED = {"Cache-Control": "private, max-age=3600"}
"""Not for ever: a photo that is turned keeps its id."""
_PREVIEW_SIDE = 480


def routes(review: Review) -> APIRouter:
    router = APIRouter()

    def from_file(image_id: str, side: int | None = None) -> bytes | None:
        try:
            (sample,) = review.samples([image_id])
        except UsageError:
            return None
        index = review.project.index
        return full_size(sample, index.identity.preprocessing.rendering, side, index.identify)

    @router.get("/images/{image_id}/thumbnail")
    def thumbnail(image_id: str) -> Response:
        return _reply(review.latest().images.thumbnail(image_id), "no thumbnail has this id")

    @router.get("/images/{image_id}/preview")
    def preview(image_id: str) -> Response:
        """A thumbnail is too small to judge an image by, so it serves only where the file is gone."""
        jpeg = from_file(image_id, _PREVIEW_SIDE) or review.latest().images.thumbnail(image_id)
        return _reply(jpeg, "no picture has this id")

    @router.get("/images/{image_id}")
    def image(image_id: str) -> Response:
        return _reply(
            from_file(image_id), "the archive has no such file, or it has changed since it was indexed"
        )

    return router


def _reply(jpeg: bytes | None, why_not: str) -> Response:
    if not jpeg:
        raise HTTPException(404, why_not)
    return Response(jpeg, media_type="image/jpeg", headers=_CACHED)
