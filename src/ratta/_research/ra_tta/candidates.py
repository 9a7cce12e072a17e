"""RA-TTA's search, done once for a class list.

A prototype is a mean of one class's descriptions. So each description's nearest images are fetched once,
with their cosines to all of that class's descriptions, and a search is a mean over a few columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ratta._research.database import Database, search_depths
from ratta._research.search import Neighbours

_LEAST_DEPTH = 100
_MOST_DEPTH = 1000
_DEPTH_PER_NEIGHBOUR = 5
_IMAGES_PER_CANDIDATE = 200
_MOST_CANDIDATES = 5_000_000
_LIKELY_SHOWN = 30


class ClassCandidates(NamedTuple):
    rows: Tensor
    """[candidates]."""
    cosines: Tensor
    """[the class's descriptions, candidates]."""
    ceilings: Tensor
    """[the class's descriptions]: no image outside `rows` scores more."""

    def search(
        self, descriptions: Tensor, count: int, are_others: Callable[[Tensor], Tensor]
    ) -> tuple[Neighbours, bool]:
        """Find the best images for the plain mean of `descriptions`, and say if none can be better."""
        cosines = self.cosines[descriptions].mean(0)
        for depth in search_depths(count, len(self.rows)):
            scores, places = cosines.topk(depth)
            rows = self.rows[places]
            others = are_others(rows)
            found = Neighbours(scores[others][:count], rows[others][:count])
            if len(found.rows) == count:
                break
        ceiling = self.ceilings[descriptions].mean()
        proved = found.scores[-1] >= ceiling if len(found.rows) == count else ceiling == -torch.inf
        return found, bool(proved)


class Candidates(NamedTuple):
    """The candidates of every class, one after another."""

    rows: np.ndarray
    shown: np.ndarray
    counts: np.ndarray
    """[classes]: how many of `rows` each has."""
    cosines: np.ndarray
    ceilings: np.ndarray

    def by_class(self, sizes: list[int]) -> list[ClassCandidates]:
        """`sizes` counts each class's descriptions."""
        parts = zip(
            torch.from_numpy(self.rows).split(self.counts.tolist()),
            torch.from_numpy(self.cosines).split((self.counts * sizes).tolist()),
            torch.from_numpy(self.ceilings).split(sizes),
            strict=True,
        )
        return [
            ClassCandidates(rows, cosines.view(len(ceilings), len(rows)), ceilings)
            for rows, cosines, ceilings in parts
        ]


def depth_for(images: int, descriptions: int, neighbours: int) -> int:
    """Scores crowd together in a larger index, so the proof needs more candidates."""
    wanted = min(images // _IMAGES_PER_CANDIDATE, _MOST_DEPTH, _MOST_CANDIDATES // descriptions)
    return max(_LEAST_DEPTH, _DEPTH_PER_NEIGHBOUR * neighbours, wanted)


def gather(descriptions: list[Tensor], database: Database, depth: int) -> Candidates:
    """Fetch the candidates for each class's [descriptions, dim], in one pass over the database."""
    scores, found = database.search(torch.cat(descriptions), depth)
    rows = [some.unique() for some in found.split([len(texts) for texts in descriptions])]
    cosines = [texts @ database.vectors(some).T for texts, some in zip(descriptions, rows, strict=True)]
    ceilings = scores[:, -1] if len(database) > depth else torch.full((len(found),), -torch.inf)
    return Candidates(
        rows=torch.cat(rows).numpy(),
        shown=found[:, :_LIKELY_SHOWN].unique().numpy(),
        counts=np.array([len(some) for some in rows]),
        cosines=torch.cat([each.flatten() for each in cosines]).numpy(),
        ceilings=ceilings.numpy(),
    )
