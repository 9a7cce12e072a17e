"""The archive as a grid: filtered, put in an order that then stays as it is, and read by range."""

import secrets
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Literal

import numpy as np

from ratta._base.errors import UsageError
from ratta._core.arrays import Array, best
from ratta._index.view import IndexView
from ratta._ledger.state import NONE_OF_THESE
from ratta._workflows.review.catalogue import Catalogue
from ratta._workflows.review.meanings import Meanings
from ratta._workflows.review.moment import Moment
from ratta._workflows.review.session import Review

_LONGEST_SEARCH = 200
"""Characters."""
_MOST_SELECTED = 200_000
"""Images: their ids must fit in one request."""
_LISTINGS_KEPT = 32
_LIKELY_CLASSES = 9
_KEY_BYTES = 8
_AFTER_EVERY_SCORE = -2

Order = Literal["path", "least", "most"]


class NotReadyError(Exception):
    """Ask again soon. Its text tells the user why."""


@dataclass(frozen=True, kw_only=True)
class Filter:
    class_id: int | None = None
    low: int = 0
    high: int = 100
    """With `low`, the range of the model's score in per cent, as it is rounded on a tile."""
    labelled: bool | None = None
    folder: str = ""
    name: str = ""
    text: str = ""
    like: str = ""
    """An image's id. This, or else `text`, takes the place of `order`."""
    order: Order = "path"

    @property
    def has_range(self) -> bool:
        return (self.low, self.high) != (Filter.low, Filter.high)

    @property
    def is_telling(self) -> bool:
        """Whether an image's presence or place says something of the model's answer."""
        is_ranked = bool(self.text or self.like) or self.order != "path"
        return self.class_id is not None or self.has_range or is_ranked


@dataclass(frozen=True)
class Listing:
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

    def is_like(self, other: "Listing") -> bool:
        return self.images is other.images and np.array_equal(self.rows, other.rows)


@dataclass(frozen=True)
class Guess:
    class_id: int
    score: float
    fits_none: bool
    likely: list[dict[str, float]]


@dataclass(frozen=True)
class Tile:
    id: str | None = None
    """None if the image has left the index, or an audit has drawn it since a telling listing was made."""
    source: str = ""
    label: int | None = None
    drawn: bool = False
    guess: Guess | None = None
    """None while an audit waits for its label."""

    def to_dict(self) -> dict[str, Any]:
        """`asdict` would copy every score, which is slow for a page of tiles."""
        return vars(self) | {"guess": self.guess and vars(self.guess)}


class Browser:
    """Several threads may share one."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._meanings = Meanings()
        self._lock = Lock()
        self._moment: Moment | None = None
        self._catalogue: Catalogue | None = None
        self._fresh: dict[Filter, tuple[Moment, Listing]] = {}
        self._shown: dict[str, Listing] = {}

    def now(self) -> Moment:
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
            if not (self._moment and self._moment.snapshot is snapshot and self._moment.state is state):
                self._moment = Moment(snapshot, snapshot.fit, state)
                self._fresh.clear()
            return self._moment

    def catalogue(self, moment: Moment) -> Catalogue:
        with self._lock:
            if self._catalogue is None or self._catalogue.images is not moment.images:
                self._catalogue = Catalogue(moment.images)
            return self._catalogue

    def fresh(self, moment: Moment, wanted: Filter) -> Listing:
        """The listing as it would be made now."""
        known = self._fresh.get(wanted)
        if known and known[0] is moment:
            return known[1]
        if max(len(wanted.text), len(wanted.name)) > _LONGEST_SEARCH:
            raise UsageError(f"a search may have at most {_LONGEST_SEARCH} characters")
        listing = _listing(moment, self.catalogue(moment), wanted, self._ranking(moment, wanted))
        with self._lock:
            _remember(self._fresh, wanted, (moment, listing))
        return listing

    def shown(self, key: str) -> Listing | None:
        """None if it has been forgotten."""
        return self._shown.get(key)

    def keep(self, key: str, fresh: Listing) -> Listing:
        """The listing that a page has been showing, unless it is gone or empty. Then `fresh` takes over."""
        with self._lock:
            known = self._shown.get(key)
            listing = known if known and len(known.rows) and known.filter == fresh.filter else fresh
            _remember(self._shown, listing.key, listing)
            return listing

    def _ranking(self, moment: Moment, wanted: Filter) -> Array | None:
        """[images]: the highest come first."""
        if wanted.like:
            row = row_of(moment, wanted.like)
            if moment.is_hidden[row]:
                raise UsageError("this image is waiting for the audit, and its neighbours would give it away")
            return moment.likeness(row)
        if wanted.text:
            vector = self._meanings.of(wanted.text, moment.snapshot.index)
            if vector is None:
                raise NotReadyError(
                    "Loading the model to read your words. Only the first search waits for it."
                )
            return np.concatenate([seen.vectors @ vector for _, seen in moment.features.blocks()])
        if wanted.order == "path":
            return None
        sign = 1 if wanted.order == "most" else -1
        return np.where(moment.is_labelled, _AFTER_EVERY_SCORE, sign * moment.guesses.scores)


def row_of(moment: Moment, image_id: str) -> int:
    if image_id not in moment.images.rows:
        raise UsageError("the index does not hold this image")
    return moment.images.rows[image_id]


def tiles(moment: Moment, image_ids: list[str], is_telling: bool = False) -> list[Tile]:
    rows = moment.images.rows_of(image_ids)
    if is_telling:
        rows = rows[~moment.is_hidden[rows]]
    if not len(rows):
        return [Tile()] * len(image_ids)
    probabilities = moment.snapshot.probabilities(rows)[:, :-1]
    found = [_tile(moment, row, scores) for row, scores in zip(rows.tolist(), probabilities, strict=True)]
    by_id = {tile.id: tile for tile in found}
    return [by_id.get(image_id, Tile()) for image_id in image_ids]


def selectable(moment: Moment, listing: Listing, start: int, stop: int) -> dict[str, int | None]:
    """By id, the labels of a range, without the images that wait for an audit."""
    if len(listing.rows[start:stop]) > _MOST_SELECTED:
        raise UsageError(f"at most {_MOST_SELECTED:,} images can be selected at once")
    state = moment.state
    labels = {image_id: state.label_of(image_id) for image_id in listing.ids(start, stop)}
    return {key: label for key, label in labels.items() if label is not None or key not in state.drawn}


def _tile(moment: Moment, row: int, scores: Array) -> Tile:
    image_id = moment.images.ids[row]
    guess = None
    if not moment.is_hidden[row]:
        class_ids = moment.snapshot.state.output_ids
        likely = [
            {"class_id": class_ids[at], "score": float(scores[at])} for at in best(scores, _LIKELY_CLASSES)
        ]
        output, score, fits_none = (column[row].item() for column in moment.guesses)
        guess = Guess(class_ids[output], score, fits_none, likely)
    is_drawn = image_id in moment.state.drawn
    return Tile(image_id, moment.images.sources[row], moment.label_at(row), is_drawn, guess)


def _listing(moment: Moment, catalogue: Catalogue, wanted: Filter, ranking: Array | None) -> Listing:
    passes = np.ones(len(moment.images), bool)
    if wanted.labelled is not None:
        passes &= moment.is_labelled == wanted.labelled
    if wanted.folder:
        passes &= catalogue.within(wanted.folder)
    if wanted.name:
        passes &= catalogue.named(wanted.name)
    withheld = int((passes & moment.is_hidden).sum()) if wanted.is_telling else 0
    if wanted.has_range:
        percents = np.floor(100 * moment.guesses.scores + 0.5)
        passes &= ~moment.is_labelled & (percents >= wanted.low) & (percents <= wanted.high)
    told = passes & ~moment.is_hidden
    counts = dict(enumerate(np.bincount(moment.class_ids[told]).tolist()))
    counts[NONE_OF_THESE] = int((told & _is_of(moment, NONE_OF_THESE)).sum())
    if wanted.is_telling:
        passes = told if wanted.class_id is None else told & _is_of(moment, wanted.class_id)
    rows = catalogue.by_path[passes[catalogue.by_path]]
    if ranking is not None:
        rows = rows[best(ranking[rows], len(rows))]
    return Listing(wanted, moment.images, rows, counts, withheld)


def _is_of(moment: Moment, class_id: int) -> Array:
    """An image that fits no class is listed under *none of these*, and also under its nearest class."""
    if class_id == NONE_OF_THESE:
        return np.where(moment.is_labelled, moment.labels == NONE_OF_THESE, moment.guesses.fits_none)
    return moment.class_ids == class_id


def _remember(recent: dict, key: object, value: object) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _LISTINGS_KEPT:
        del recent[next(iter(recent))]
