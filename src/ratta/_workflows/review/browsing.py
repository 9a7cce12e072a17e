"""The archive as a grid: filtered, put in an order that then stays as it is, and read by range."""

import secrets
from dataclasses import dataclass, field
from datetime import date
from threading import Lock
from typing import Any, Literal

import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel, Field

from ratta._base.errors import UsageError
from ratta._core.arrays import DETAIL, Array, best, blocks
from ratta._core.oddness import oddness
from ratta._index.provenance import Provenance
from ratta._index.view import BLOCK, IndexView
from ratta._ledger.state import Label
from ratta._workflows.review.cards import Likely, likeliest
from ratta._workflows.review.catalogue import Catalogue
from ratta._workflows.review.search_texts import SearchTexts
from ratta._workflows.review.session import Review
from ratta._workflows.review.visible_answers import VisibleAnswers

_LONGEST_SEARCH = 200
"""Characters."""
_MOST_SELECTED = 200_000
"""Images: their ids must fit in one request."""
_LISTINGS_KEPT = 32
_PERCENT = 100
_KEY_BYTES = 8
_AFTER_EVERY_SCORE = -2

Order = Literal["path", "least", "most", "taken", "odd"]


class NotReadyError(Exception):
    """Ask again soon. Its text tells the user why."""


class Filter(BaseModel, frozen=True, populate_by_name=True):
    class_id: int | None = Field(None, alias="class")
    low: int = Field(0, ge=0, le=_PERCENT)
    high: int = Field(_PERCENT, ge=0, le=_PERCENT)
    """With `low`, the range of the model's score in per cent, as it is rounded on a tile."""
    labelled: bool | None = None
    misfits: bool = False
    """Whether to list only the unlabelled images that are more likely than not of no class."""
    folder: str = ""
    site: str = ""
    since: date | None = None
    until: date | None = None
    """With `since`, the first and the last day on which the photo was taken."""
    name: str = ""
    text: str = ""
    like: str = ""
    """An image's id. This, or else `text`, takes the place of `order`."""
    order: Order = "path"

    @property
    def has_range(self) -> bool:
        return (self.low, self.high) != (0, _PERCENT)

    @property
    def is_telling(self) -> bool:
        """Whether an image's presence or place says something of the model's answer."""
        is_ranked = bool(self.text or self.like) or self.order not in ("path", "taken")
        return self.class_id is not None or self.has_range or self.misfits or is_ranked


@dataclass(frozen=True)
class ImageListing:
    filter: Filter
    images: IndexView
    rows: Array
    counts: dict[int, int]
    """By class, the images that pass every other filter."""
    withheld: int
    """Images of an audit that were left out."""
    key: str = field(default_factory=lambda: secrets.token_hex(_KEY_BYTES))

    def ids(self, start: int = 0, stop: int | None = None) -> list[str]:
        return [self.images.ids[row] for row in self.rows[start:stop].tolist()]

    def position(self, image_id: str) -> int | None:
        found = np.flatnonzero(self.rows == self.images.rows.get(image_id, -1))
        return int(found[0]) if len(found) else None

    def is_like(self, other: "ImageListing") -> bool:
        return self.images is other.images and np.array_equal(self.rows, other.rows)


@dataclass(frozen=True)
class Guess:
    class_id: Label
    score: float
    fits_none: bool
    likely: list[Likely]


@dataclass(frozen=True)
class Tile:
    id: str | None = None
    """None if the image has left the index, or an audit has drawn it since a telling listing was made."""
    source: str = ""
    label: Label | None = None
    drawn: bool = False
    unchecked: bool = False
    """Whether its label was given in bulk, unseen."""
    guess: Guess | None = None
    """None for an image that an audit has drawn."""

    def to_dict(self) -> dict[str, Any]:
        """`asdict` would copy every score, which is slow for a page of tiles."""
        return vars(self) | {"guess": self.guess and vars(self.guess)}


class Browser:
    """Makes and remembers listings. Several threads may share one."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._texts = SearchTexts()
        self._lock = Lock()
        self._answers: VisibleAnswers | None = None
        self._catalogue: Catalogue | None = None
        self._fresh: LRUCache[Filter, tuple[VisibleAnswers, ImageListing]] = LRUCache(_LISTINGS_KEPT)
        self._shown: LRUCache[str, ImageListing] = LRUCache(_LISTINGS_KEPT)

    def now(self) -> VisibleAnswers:
        with self._lock:
            snapshot = self._review.snapshot
            if snapshot is None or snapshot.fit is None:
                is_empty = snapshot is not None and self._review.is_whole
                raise NotReadyError(
                    "The index has no images." if is_empty else "The first images will be here soon."
                )
            if not snapshot.fit.features.fits_in_memory:
                raise NotReadyError("This archive is too large to browse. The other tabs work at any size.")
            state = self._review.ledger.state()
            if not (self._answers and self._answers.snapshot is snapshot and self._answers.state is state):
                self._answers = VisibleAnswers(snapshot, snapshot.fit, state)
                self._fresh.clear()
            return self._answers

    def catalogue(self, answers: VisibleAnswers) -> Catalogue:
        with self._lock:
            if self._catalogue is None or self._catalogue.images is not answers.images:
                self._catalogue = Catalogue(answers.images)
            return self._catalogue

    def fresh(self, answers: VisibleAnswers, wanted: Filter) -> ImageListing:
        """Return the listing as it would be made now."""
        with self._lock:
            known = self._fresh.get(wanted)
        if known and known[0] is answers:
            return known[1]
        if max(len(wanted.text), len(wanted.name)) > _LONGEST_SEARCH:
            raise UsageError(f"a search may have at most {_LONGEST_SEARCH} characters")
        listing = _listing(answers, self.catalogue(answers), wanted, self._ranking(answers, wanted))
        with self._lock:
            self._fresh[wanted] = (answers, listing)
        return listing

    def shown(self, key: str) -> ImageListing | None:
        """Return a listing that a page has been showing, unless it has been forgotten."""
        with self._lock:
            return self._shown.get(key)

    def keep(self, key: str, fresh: ImageListing) -> ImageListing:
        """The listing that a page has been showing, unless it is gone or empty. Then `fresh` takes over."""
        with self._lock:
            known = self._shown.get(key)
            listing = known if known and len(known.rows) and known.filter == fresh.filter else fresh
            self._shown[listing.key] = listing
            return listing

    def _ranking(self, answers: VisibleAnswers, wanted: Filter) -> Array | None:
        """[images]: the highest come first."""
        if wanted.like:
            row = row_of(answers, wanted.like)
            if answers.is_hidden[row]:
                raise UsageError("this image is waiting for the audit, and its neighbours would give it away")
            return answers.likeness(row)
        if wanted.text:
            vector = self._texts.embedding(wanted.text, answers.snapshot.index)
            if vector is None:
                raise NotReadyError(
                    "Loading the model to read your words. Only the first search waits for it."
                )
            return np.concatenate([seen.vectors @ vector for _, seen in answers.features.blocks()])
        if wanted.order == "path":
            return None
        if wanted.order == "taken":
            taken = answers.images.provenance().taken
            return np.where(np.isnat(taken), -np.inf, -taken.astype(np.int64).astype(np.float64))
        if wanted.order == "odd":
            if DETAIL not in answers.images.columns:
                raise UsageError("to find the oddest images, start `ratta review` with --detail")
            rows = np.arange(len(answers.images))
            return oddness(
                np.vstack([answers.images.features(rows[at])[DETAIL] for at in blocks(len(rows), BLOCK)])
            )
        sign = 1 if wanted.order == "most" else -1
        return np.where(answers.is_labelled, _AFTER_EVERY_SCORE, sign * answers.guesses.scores)


def row_of(answers: VisibleAnswers, image_id: str) -> int:
    if image_id not in answers.images.rows:
        raise UsageError("the index does not hold this image")
    return answers.images.rows[image_id]


def tiles(answers: VisibleAnswers, image_ids: list[str], is_telling: bool = False) -> list[Tile]:
    rows = answers.images.rows_of(image_ids)
    if is_telling:
        rows = rows[~answers.is_hidden[rows]]
    if not len(rows):
        return [Tile()] * len(image_ids)
    likely = likeliest(answers.snapshot.probabilities(rows), answers.snapshot.state)
    found = [_tile(answers, row, classes) for row, classes in zip(rows.tolist(), likely, strict=True)]
    by_id = {tile.id: tile for tile in found}
    return [by_id.get(image_id, Tile()) for image_id in image_ids]


def selectable(
    answers: VisibleAnswers, listing: ImageListing, start: int, stop: int
) -> dict[str, Label | None]:
    """Return the labels of a range by id, without the images that an audit has drawn."""
    if len(listing.rows[start:stop]) > _MOST_SELECTED:
        raise UsageError(f"at most {_MOST_SELECTED:,} images can be selected at once")
    state = answers.state
    return {key: state.label_of(key) for key in listing.ids(start, stop) if key not in answers.drawn}


def _tile(answers: VisibleAnswers, row: int, likely: list[Likely]) -> Tile:
    state = answers.state
    image_id, source = answers.images.ids[row], answers.images.sources[row]
    if image_id in answers.drawn:  # A bulk label is what the audit checks, so that is hidden too.
        return Tile(image_id, source, state.audited.get(image_id), drawn=True)
    code, score, fits_none = (column[row].item() for column in answers.guesses)
    guess = Guess(answers.snapshot.label_of(code), score, fits_none and not state.several, likely)
    return Tile(
        image_id, source, state.label_of(image_id), unchecked=image_id in state.unchecked, guess=guess
    )


def _listing(
    answers: VisibleAnswers, catalogue: Catalogue, wanted: Filter, ranking: Array | None
) -> ImageListing:
    passes = np.ones(len(answers.images), bool)
    if wanted.labelled is not None:
        passes &= (answers.is_labelled & ~answers.is_hidden) == wanted.labelled
    if wanted.folder:
        passes &= catalogue.within(wanted.folder)
    if wanted.site or wanted.since or wanted.until:
        passes &= _from_survey(answers.images.provenance(), wanted)
    if wanted.name:
        passes &= catalogue.named(wanted.name)
    withheld = int((passes & answers.is_hidden).sum()) if wanted.is_telling else 0
    if wanted.has_range:
        percents = np.floor(_PERCENT * answers.guesses.scores + 0.5)
        passes &= ~answers.is_labelled & (percents >= wanted.low) & (percents <= wanted.high)
    if wanted.misfits:
        passes &= ~answers.is_labelled & answers.guesses.fits_none
    told = passes & ~answers.is_hidden
    counts = answers.counts(told)
    if wanted.is_telling:
        passes = told if wanted.class_id is None else told & answers.within(wanted.class_id)
    rows = catalogue.by_path[passes[catalogue.by_path]]
    if ranking is not None:
        rows = rows[best(ranking[rows], len(rows))]
    return ImageListing(wanted, answers.images, rows, counts, withheld)


def _from_survey(provenance: Provenance, wanted: Filter) -> Array:
    """[images]: whether each is of the site and the days that are wanted. An unknown time is on no day."""
    days = provenance.taken.astype("datetime64[D]")
    passes = np.ones(len(days), bool)
    if wanted.site:
        passes &= np.array([name == wanted.site for name in provenance.sites.names])[provenance.sites.numbers]
    if wanted.since:
        passes &= days >= np.datetime64(wanted.since)
    if wanted.until:
        passes &= days <= np.datetime64(wanted.until)
    return passes
