"""The grid of the archive, and the evidence for each answer."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from ratta._base.errors import UsageError
from ratta._server.errors import Json
from ratta._workflows.review.browsing import Browser, Filter, NotReadyError, row_of, selectable, tiles
from ratta._workflows.review.catalogue import MOST_PLACES
from ratta._workflows.review.evidence import card, heat_jpeg
from ratta._workflows.review.session import Review

_MOST_TILES = 500

Position = Annotated[int, Field(ge=0)]


class RangeQuery(BaseModel, frozen=True):
    listing: str = ""
    """The key of the listing that the page is showing."""
    start: Position
    stop: Position


class PageQuery(RangeQuery, Filter, frozen=True):
    pass


def routes(review: Review) -> APIRouter:
    router = APIRouter(prefix="/api/browse")
    browser = Browser(review)

    @router.get("")
    def page(asked: Annotated[PageQuery, Query()]) -> Json:
        try:
            answers = browser.now()
            fresh = browser.fresh(answers, Filter(**asked.model_dump(exclude=set(RangeQuery.model_fields))))
        except NotReadyError as reason:
            return Json({"waiting": str(reason)})
        listing = browser.keep(asked.listing, fresh)
        image_ids = listing.ids(asked.start, min(asked.stop, asked.start + _MOST_TILES))
        return Json(
            {
                "listing": listing.key,
                "total": len(listing.rows),
                "stale": not listing.is_like(fresh),
                "counts": fresh.counts,
                "withheld": listing.withheld,
                "tiles": [each.to_dict() for each in tiles(answers, image_ids, listing.filter.is_telling)],
            }
        )

    @router.get("/labels")
    def labels(asked: Annotated[RangeQuery, Query()]) -> Json:
        if (listing := browser.shown(asked.listing)) is None:
            raise UsageError("the server no longer has this order; refresh it, and select again")
        try:
            return Json(selectable(browser.now(), listing, asked.start, asked.stop))
        except NotReadyError:
            return Json({})

    @router.get("/places")
    def places() -> Json:
        """Give what there is to filter by: folders, sites, and whether any photo has a time."""
        try:
            answers = browser.now()
        except NotReadyError:
            return Json(None)
        provenance = answers.images.provenance()
        names, numbers = provenance.sites
        return Json(
            {
                "folders": [each._asdict() for each in browser.catalogue(answers).folders],
                "sites": [*zip(names, np.bincount(numbers).tolist(), strict=True)][:MOST_PLACES],
                "has_times": not np.isnat(provenance.taken).all(),
            }
        )

    @router.get("/heat")
    def heat(image: str) -> Response:
        try:
            answers = browser.now()
        except NotReadyError as reason:
            raise UsageError(str(reason)) from None
        return Response(heat_jpeg(answers, row_of(answers, image)), media_type="image/jpeg")

    @router.get("/evidence")
    def evidence(image: str, listing: str = "") -> Json:
        try:
            answers = browser.now()
        except NotReadyError as reason:
            return Json({"waiting": str(reason)})
        row = row_of(answers, image)
        shown = browser.shown(listing)
        markup, cited = card(answers, row)
        site, taken, _ = answers.images.provenance().facts(row)
        is_placed = shown is not None and not (shown.filter.is_telling and answers.is_hidden[row])
        return Json(
            {
                "tile": tiles(answers, [image])[0].to_dict(),
                "card": markup,
                "cited": cited,
                "site": site,
                "taken": taken and taken.isoformat(" ", "seconds"),
                "position": shown.position(image) if shown and is_placed else None,
            }
        )

    return router
