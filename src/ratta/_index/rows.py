"""From images to the rows of an index. The same code runs in this process and on a cluster's workers."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from ratta._base.errors import ImageError
from ratta._base.work import batched, counted, log, read_ahead
from ratta._inputs.images.decoder import thumbnail
from ratta._inputs.images.pictures import Picture, release_parents
from ratta._inputs.images.reducing import WORKING_SIDE, needed_side
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

if TYPE_CHECKING:
    from ratta._encoders.encoder import Encoder

TOO_SMALL = "too small"
_PER_LOOKUP = 128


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


class Item(NamedTuple):
    """An image on its way into an index. `content` is its bytes or its path."""

    source: str
    content: bytes | str | ImageError
    caption: str | None = None


class Embedder(NamedTuple):
    encoder: Callable[[], "Encoder"]
    """Called only if something is new, so that a rerun with nothing to do is quick."""
    held: Callable[[list[str]], Container[str]]
    """Those of some ids that the index holds."""

    def rows(self, items: Iterable[Item], least_side: int = 0, lookup: int = _PER_LOOKUP) -> Iterator[Row]:
        """One for each item. The copies of an image come after it. `lookup` items are sorted out at once."""
        for some in batched(read_ahead(_identified, items), lookup):
            held = self.held([row.id for row, _ in some if row.id])
            fresh: dict[str | None, tuple[Row, Item]] = {}
            copies = []
            for row, item in some:
                if row.id is None or row.id in held:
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
            try:
                if min(picture.image.size) < least_side:
                    raise ImageError(TOO_SMALL)
            except ImageError as error:
                return row._replace(fault=str(error)), picture
            notes = "\n".join(picture.decoded.notes) or None
            return row._replace(thumbnail=thumbnail(picture.image), notes=notes), picture

        encoder = self.encoder()
        steps = encoder.identity.preprocessing
        side = max(least_side, needed_side(steps.short_side or steps.size, crops=False))
        for batch in batched(read_ahead(decoded, pairs, encoder.batch_size), encoder.batch_size):
            pictures = [picture for row, picture in batch if not row.fault]
            vectors = iter(
                encoder.embed_cached(pictures, keep=False)[:, 0].astype("float16") if pictures else ()
            )
            yield from (
                row if row.fault else row._replace(vector=next(vectors).tobytes()) for row, _ in batch
            )


def with_notes_told(rows: Iterable[Row]) -> Iterator[Row]:
    """Each note is told once, at the end, with the first image that it is about."""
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
        return row._replace(id=_picture(item).id), item
    except ImageError as error:
        return row._replace(fault=str(error)), item
