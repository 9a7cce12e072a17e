"""An index as the methods see it: one fixed version, in memory, searched exactly."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

if TYPE_CHECKING:
    from ratta._index.store import Store

# An input that came as pixels has no id. A stored image as near to it as this is taken to be itself.
SAME_IMAGE = 0.999
_SCORES_AT_ONCE = 2**26


class Neighbours(NamedTuple):
    scores: Tensor
    """[queries, neighbours] cosines, best first."""
    rows: Tensor
    """[queries, neighbours] positions in the database."""


class Database:
    """Unit vectors of unlabelled images, known by their row."""

    def __init__(
        self,
        vectors: Tensor,
        ids: Sequence[str] | None = None,
        sources: Sequence[str] | None = None,
        captions: Sequence[str | None] | None = None,
    ) -> None:
        self._vectors = normalize(vectors.float(), dim=-1)
        self._ids = [str(row) for row in range(len(vectors))] if ids is None else ids
        self._sources = self._ids if sources is None else sources
        self._captions = [None] * len(vectors) if captions is None else captions

    def __len__(self) -> int:
        return len(self._vectors)

    def nearest(self, queries: Tensor, count: int) -> Neighbours:
        """The `count` nearest images to each of `queries` [queries, dim], or all if there are fewer."""
        blocks = queries.split(max(1, _SCORES_AT_ONCE // max(1, len(self))))
        found = [(block @ self._vectors.T).topk(min(count, len(self))) for block in blocks]
        return Neighbours(torch.cat([top.values for top in found]), torch.cat([top.indices for top in found]))

    def vectors(self, rows: Tensor) -> Tensor:
        """[...] to [..., dim]."""
        return self._vectors[rows]

    def _describe(self, row: int) -> tuple[str, str]:
        return self._ids[row], self._sources[row]

    def _all_captions(self) -> Iterable[str | None]:
        return self._captions

    def _own_row(self, image_id: str | None, vector: Tensor) -> int | None:
        """Where an image is itself in the database."""
        if image_id is not None:
            return self._rows_by_id.get(image_id)
        scores, rows = self.nearest(vector[None], 1)
        return int(rows) if len(self) and scores > SAME_IMAGE else None

    def _subset(self, rows: Tensor) -> "Database":
        ids, sources, captions = (
            [column[row] for row in rows.tolist()] for column in (self._ids, self._sources, self._captions)
        )
        return Database(self._vectors[rows], ids, sources, captions)

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return {image_id: row for row, image_id in enumerate(self._ids)}


def load_database(store: "Store") -> Database:
    dimension = store.schema.field("vector").type.list_size
    vectors, ids, captions = [torch.empty(0, dimension, dtype=torch.float16)], [], []
    sources: list[str] = []
    for block in store.scan(["id", "vector", "source", "caption"]):
        vectors.append(torch.tensor(block["vector"].flatten().to_numpy()).reshape(-1, dimension))
        ids += block["id"].to_pylist()
        sources += map(os.fsdecode, block["source"].to_pylist())
        captions += block["caption"].to_pylist()
    return Database(torch.cat(vectors), ids, sources, captions)
