"""What one look is: an image, or where the index groups bursts, all the photos of a burst."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from ratta._base.array_files import digest
from ratta._core.arrays import Array
from ratta._core.clips import background_classes, deciding_frames
from ratta._index.manifest import read_manifest
from ratta._index.view import IndexView
from ratta._ledger.state import Label, State
from ratta._project.keys import keys_of

_MOST_COMPARED = 1000
"""Empty frames."""


def bursts_of(images: IndexView) -> Array | None:
    """Read no more than the manifest of an index that does not group them."""
    is_grouped = images.store and len(images) and read_manifest(images.store.place).burst_gap is not None
    return images.provenance().bursts if is_grouped else None


class Events:
    """They are numbered from 0. With no bursts, an event's number is its image's row."""

    def __init__(self, images: IndexView, bursts: Array | None) -> None:
        """`bursts` [images] numbers each image's burst."""
        self.images = images
        self.bursts = bursts

    def __len__(self) -> int:
        return len(self.images) if self.bursts is None else len(self._grouped[0])

    @cached_property
    def version(self) -> str:
        """It changes whenever the events or their numbers do."""
        version = self.images.version or ""
        return version if self.bursts is None else digest([self.bursts], version)

    def of(self, rows: Array) -> Array:
        return rows if self.bursts is None else self._grouped[1][rows]

    def named(self, image_ids: Iterable[str]) -> Array:
        """Return the events of those images that the index holds, in rising order."""
        return np.unique(self.of(self.images.rows_of(image_ids)))

    def first_rows(self, events: Array) -> Array:
        return events if self.bursts is None else self._grouped[0][events]

    def rows(self, events: Array) -> Array:
        """Return the rows of all the images of some events, in rising order."""
        return np.sort(events) if self.bursts is None else np.flatnonzero(np.isin(self._grouped[1], events))

    def keys(self) -> Array:
        """Return [events]: 64 bits by which each is found again, for as long as it has the same images."""
        of_images = keys_of(self.images.ids)
        if self.bursts is None:
            return of_images
        keys = np.zeros(len(self), np.uint64)
        np.add.at(keys, self._grouped[1], of_images)
        return keys

    def on_telling_frames(self, labels: Mapping[str, Label], state: State) -> Mapping[str, Label]:
        """Move a burst's lone label to the frame that is least like those of the bursts labelled as empty.

        The label is for the whole burst, and on an empty frame it would teach the wrong thing.
        """
        if self.bursts is None:
            return labels
        rows = self.images.rows_of(labels)
        ids = [each.id for each in self.images.samples(rows.tolist())]
        members = state.members_of(labels[key] for key in ids)
        shows = (members & ~background_classes(state.output_names[:-1])).any(1)
        events = self.of(rows)
        empty_rows = self.rows(np.setdiff1d(events[~shows], events[shows]))
        is_moved = shows & (np.bincount(events)[events] == 1)
        if not len(empty_rows) or not is_moved.any():
            return labels
        frames = self.rows(events[is_moved])
        empty = self.images.embeddings(empty_rows[:: 1 + len(empty_rows) // _MOST_COMPARED])
        emptiness = (self.images.embeddings(frames) @ empty.T).max(1)
        rows[is_moved] = self.least(frames, events[is_moved], emptiness)
        return {
            each.id: labels[key] for each, key in zip(self.images.samples(rows.tolist()), ids, strict=True)
        }

    def least(self, rows: Array, events: Array, *keys: Array) -> Array:
        """Return, for each event, that of its `rows` which sorts first by `keys`, the last key leading."""
        rows = rows[np.lexsort((*keys, self.of(rows)))]
        return rows[np.searchsorted(self.of(rows), events)]

    def pooled(self, rows: Array, chances: Array, background: Array, several: bool) -> tuple[Array, Array]:
        """Return the events of some rows, which are in rising order, and their chances [events, outputs].

        `chances` is [rows, outputs], and `background` [classes] marks the classes that mean nothing is there.
        """
        if self.bursts is None:
            return rows, chances
        order = np.argsort(self.of(rows), kind="stable")
        events, starts, sizes = np.unique(self.of(rows)[order], return_index=True, return_counts=True)
        pooled = chances[order[starts]]
        for place in np.flatnonzero(sizes > 1).tolist():
            frames = chances[order[starts[place] :][: sizes[place]]]
            if several:
                pooled[place] = np.append(frames[:, :-1].max(0), frames[:, -1].min())
            else:
                is_none = frames.argmax(1) == len(background)
                pooled[place] = frames[deciding_frames(frames[:, :-1], background, is_none)].mean(0)
        return events, pooled

    @cached_property
    def _grouped(self) -> tuple[Array, Array]:
        """The first row of each event [events], and the event of each row [images]."""
        assert self.bursts is not None
        return np.unique(self.bursts, return_index=True, return_inverse=True)[1:]
