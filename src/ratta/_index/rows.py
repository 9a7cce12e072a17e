"""From images to the rows of an index. The same code runs in this process and on a cluster's workers."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from ratta._base.errors import ImageError
from ratta._base.parts import split_name
from ratta._base.work import batched, counted, log, read_ahead
from ratta._core.arrays import DETAIL, LAYERS
from ratta._encoders.identity import Preprocessing
from ratta._inputs.images.decoder import thumbnail
from ratta._inputs.images.identities import file_tags
from ratta._inputs.images.orientation import UPRIGHT
from ratta._inputs.images.part_reading import release_parents
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.reducing import WORKING_SIDE, needed_side
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

if TYPE_CHECKING:
    from ratta._encoders.detail.detail import Detail
    from ratta._encoders.encoder import Encoder

TOO_SMALL = "too small"
_PER_LOOKUP = 128
_DETAIL_SIDE = 224


class Row(NamedTuple):
    """What became of one image. With neither a vector nor a fault, it is one that the index holds."""

    source: bytes
    id: str | None = None
    caption: str | None = None
    vector: bytes | None = None
    """In float16."""
    thumbnail: bytes | None = None
    fault: str | None = None
    notes: str | None = None
    """What the decoder says of it, a line each."""
    checksum: str | None = None
    taken: datetime | None = None
    orientation: int = UPRIGHT
    layers: bytes | None = None
    detail: bytes | None = None
    """The columns of features, in float16."""


class Item(NamedTuple):
    """An image on its way into an index. `content` is its bytes or its path."""

    source: str
    content: bytes | str | ImageError
    caption: str | None = None


class Embedder(NamedTuple):
    encoder: Callable[[], "Encoder"]
    """Called only if something is new, so that a rerun with nothing to do is quick."""
    held: Callable[[list[str]], Container[str]]
    """Gives those of some ids that the index holds, as a row's own or as an alias."""
    detail: "Detail | None" = None
    detail_only: bool = False

    def rows(self, items: Iterable[Item], least_side: int = 0, lookup: int = _PER_LOOKUP) -> Iterator[Row]:
        """Give a row for each item, and an image's copies after it. `lookup` items are looked up at once."""
        for some in batched(read_ahead(_identified, items), lookup):
            held = self.held([key for row, _ in some for key in (row.id, row.checksum) if key])
            fresh: dict[str | None, tuple[Row, Item]] = {}
            copies = []
            for row, item in some:
                if row.id is None or row.id in held or row.checksum in held:
                    yield row
                elif row.id in fresh:
                    copies.append(row)
                else:
                    fresh[row.id] = (row, item)
            faults = {}
            for row in self._embedded(fresh.values(), least_side) if fresh else ():
                faults[row.id] = row.fault
                yield row
            yield from (row._replace(fault=faults[row.id]) for row in copies)
        release_parents()

    def _embedded(self, pairs: Iterable[tuple[Row, Item]], least_side: int) -> Iterator[Row]:
        def decoded(pair: tuple[Row, Item]) -> tuple[Row, Picture]:
            row, item = pair
            picture = _picture(item, steps.rendering, side)
            picture.id = row.id
            picture.checksum = row.checksum
            try:
                if min(picture.image.size) < least_side:
                    raise ImageError(TOO_SMALL)
            except ImageError as error:
                return row._replace(fault=str(error)), picture
            notes = "\n".join(picture.decoded.notes) or None
            return row._replace(thumbnail=thumbnail(picture.image), notes=notes), picture

        encoder = self.encoder()
        steps = encoder.identity.preprocessing
        side = max(least_side, side_for(steps), needed_side(_DETAIL_SIDE, crops=False) if self.detail else 0)
        for batch in batched(read_ahead(decoded, pairs, encoder.batch_size), encoder.batch_size):
            pictures = [picture for row, picture in batch if not row.fault]
            cells = self._cells(encoder, pictures) if pictures else {}
            values = (dict(zip(cells, each, strict=True)) for each in zip(*cells.values(), strict=True))
            yield from (row if row.fault else row._replace(**next(values)) for row, _ in batch)

    def _cells(self, encoder: "Encoder", pictures: list[Picture]) -> dict[str, list[Any]]:
        """Return the embeddings and the features, by the names of a row's fields."""
        arrays = {}
        if not self.detail_only:
            arrays["vector"], arrays[LAYERS] = encoder.embed_with_features(pictures, keep=False)
        if self.detail:
            arrays[DETAIL] = self.detail.column([picture.image for picture in pictures])
        return {
            name: [each.astype("float16").tobytes() or None for each in array]
            for name, array in arrays.items()
        }


def side_for(steps: Preprocessing) -> int:
    """Return the short side at which an image is read for an index."""
    return needed_side(steps.short_side or steps.size, crops=False)


def with_notes_told(rows: Iterable[Row]) -> Iterator[Row]:
    """Pass the rows on, and tell each note once, at the end, with the first image that it is about."""
    counts = Counter[str]()
    first: dict[str, str] = {}
    for row in rows:
        for note in (row.notes or "").splitlines():
            counts[note] += 1
            first.setdefault(note, os.fsdecode(row.source))
        yield row
    for note, count in counts.items():
        others = f" and {counted(count - 1, 'other')}" if count > 1 else ""
        log.warning("%s%s: %s", first[note], others, note)


def _picture(item: Item, rendering: Rendering = AUTOMATIC, side: int = WORKING_SIDE) -> Picture:
    if isinstance(item.content, ImageError):
        raise item.content
    return Picture(item.content, rendering, side)


def _identified(item: Item) -> tuple[Row, Item]:
    row = Row(os.fsencode(item.source), caption=item.caption)
    try:
        picture = _picture(item)
        row = row._replace(id=picture.id, checksum=picture.checksum)
        return row._replace(**file_tags(split_name(picture.path)[0])._asdict()) if picture.path else row, item
    except ImageError as error:
        return row._replace(fault=str(error)), item
