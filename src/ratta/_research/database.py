"""The public `Database`: an index as a method sees it."""

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ratta._base.samples import group_key
from ratta._core.arrays import Array
from ratta._index.view import SAME_IMAGE, ArrayView
from ratta._research.interface import Query
from ratta._research.search import Neighbours, nearest_in_blocks
from ratta._research.tensors import as_array
from ratta._setup.setup import Setup

_OWN_OF_A_WHOLE_FILE = 2
"""Rows: one by its id, and one by its vector."""
_DEEPENING = 32
"""A factor. Each search of a large index is a pass over all of it, so there should be few."""


class InHand(threading.local):
    """The test images that a method has been given, and has not yet answered for."""

    def __init__(self) -> None:
        self.queries: list[Query] = []


class Database:
    """Unit vectors of unlabelled images, known by their row.

    A search never finds the test image that it is made for, nor another part of its file.
    """

    def __init__(self, setup: Setup) -> None:
        self.in_hand = InHand()
        # MPS lacks the doubles that transport needs.
        self.device = setup.encoder.device if setup.encoder.device.startswith("cuda") else "cpu"
        self._setup = setup
        self._view = view = setup.view
        self._held = view if isinstance(view, ArrayView) else view.subset(np.empty(0, np.int64))
        self._held_rows = np.arange(len(self._held))
        self._ids_tell = False

    def __len__(self) -> int:
        return self._setup.index_images

    def nearest(self, queries: Tensor, count: int) -> Neighbours:
        """Find the `count` nearest images to each of `queries` [queries, dim], or all if there are fewer."""
        if not self.in_hand.queries or not len(queries):
            return self.search(queries, count)
        for depth in search_depths(count, len(self)):
            scores, rows = self.search(queries, depth)
            others = self._others_than_in_hand(queries, rows)
            width = min(count, int(others.sum(1).min()))
            if width == count:
                break
        kept = (~others).argsort(dim=1, stable=True)[:, :width]
        return Neighbours(scores.gather(1, kept), rows.gather(1, kept))

    def vectors(self, rows: Tensor) -> Tensor:
        """[...] to [..., dim]."""
        return torch.from_numpy(self._view.embeddings(as_array(rows)))

    def others(self, rows: Tensor, query: Query) -> Tensor:
        """Mark which of `rows` [...] are not of the query's own file, for those fetched before it came."""
        wanted = as_array(rows)
        embedding = as_array(query.views[0])
        own_ids = self._held.known_as(query.id, embedding)
        unheld = wanted[~np.isin(wanted, self._held_rows, kind="table")]  # Sorting them takes longer.
        # Reading embeddings costs a few milliseconds, so it is spared where the ids alone will tell.
        if not self._setup.is_compiled and not (query.id and self._ids_tell):
            own_ids |= self._view.subset(unheld).known_as(query.id, embedding)
        samples = self._setup.samples(unheld.tolist())
        files = set(map(group_key, own_ids))
        is_own = np.array([group_key(each.id) in files for each in samples], bool)
        own = np.concatenate([unheld[is_own], self._held_rows[self._held.rows_in_files_of(own_ids)]])
        return torch.as_tensor(~np.isin(wanted, own))

    def own_rows(self, query: Query) -> Array:
        """Return the rows of the query's own file, among those that are held."""
        own_ids = self._held.known_as(query.id, as_array(query.views[0]))
        return self._held_rows[self._held.rows_in_files_of(own_ids)]

    def search(self, queries: Tensor, count: int) -> Neighbours:
        """Search as `nearest` does, but leave nothing out."""
        blocks = self._on_device if self._held is self._view else self._blocks()
        return nearest_in_blocks(queries.to(self.device), blocks, min(count, len(self._view)))

    def hold(self, cited: Tensor, shown: Tensor) -> None:
        """Read ahead the rows that a method may cite, and the embeddings of those that it mostly shows."""
        if self._held is not self._view:
            self._view.samples(cited.unique().tolist())
            self._held_rows = np.union1d(self._held_rows, as_array(shown))
            self._held = held = self._view.subset(self._held_rows)
            self._ids_tell = len(held) > 0 and not any(each.imported for each in held.all_samples())

    def _blocks(self) -> Iterable[Tensor]:
        return (torch.from_numpy(block.embeddings).to(self.device) for block in self._view.blocks())

    @cached_property
    def _on_device(self) -> list[Tensor]:
        return list(self._blocks())

    def _others_than_in_hand(self, targets: Tensor, rows: Tensor) -> Tensor:
        tests = self.in_hand.queries
        if len(tests) == 1:
            return self.others(rows, tests[0])
        # With several in hand, a search is for the image whose own vector it uses.
        cosines, owners = (targets @ torch.stack([test.views[0] for test in tests]).T).max(1)
        others = torch.ones_like(rows, dtype=torch.bool)
        for at in (cosines > SAME_IMAGE).nonzero().flatten().tolist():
            others[at] = self.others(rows[at], tests[owners[at]])
        return others


def search_depths(count: int, size: int) -> Iterator[int]:
    """Say how many of `size` rows to fetch, try after try, until `count` of them are not a query's own."""
    depth = count + _OWN_OF_A_WHOLE_FILE
    while depth < size:
        yield depth
        depth *= _DEEPENING
    yield size
