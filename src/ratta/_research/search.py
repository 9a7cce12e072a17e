"""Exact nearest neighbours in one pass over blocks of vectors, in bounded memory."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

_QUERIES_AT_ONCE = 2048
"""Queries: bounds the memory of their products with a block."""


class Neighbours(NamedTuple):
    scores: Tensor
    """[queries, neighbours] cosines, best first."""
    rows: Tensor
    """[queries, neighbours] positions in the database."""


def nearest_in_blocks(queries: Tensor, blocks: Iterable[Tensor], count: int) -> Neighbours:
    """The search runs on the device of `queries`. The blocks hold at least `count` vectors in all."""
    searches = [_RunningBest(some, count) for some in queries.split(_QUERIES_AT_ONCE)]
    start = 0
    for block in blocks:
        block = block.to(queries.device)
        for search in searches:
            search.take(block, start)
        start += len(block)
    scores, rows = zip(*(search.merged() for search in searches), strict=True)
    return Neighbours(torch.cat(scores).cpu(), torch.cat(rows).cpu())


class _RunningBest:
    def __init__(self, queries: Tensor, count: int) -> None:
        self._queries = queries
        self._count = count
        nothing = queries.new_empty(len(queries), 0)
        self._found = [Neighbours(nothing, nothing.long())]
        self._width = 0
        self._floor: Tensor | None = None

    def take(self, block: Tensor, start: int) -> None:
        scores = self._queries @ block.T
        wanted = min(self._count, len(block))
        if self._floor is not None:
            # Few scores beat those already held, and sorting only that many is what keeps a pass quick.
            wanted = min(wanted, int((scores > self._floor).sum(1, dtype=torch.int32).max()))
        values, places = scores.topk(wanted, sorted=False)
        self._found.append(Neighbours(values, places + start))
        self._width += wanted
        if self._width >= 2 * self._count and scores.numel() and self._count:
            self._floor = self.merged().scores[:, -1:]

    def merged(self) -> Neighbours:
        scores, rows = (torch.cat(parts, 1) for parts in zip(*self._found, strict=True))
        values, places = scores.topk(self._count)
        self._found = [Neighbours(values, rows.gather(1, places))]
        self._width = self._count
        return self._found[0]
