"""The answer with no labels: descriptions fetch a pool of images, to compare the image with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratta._base.array_files import Arrays, cached, digest
from ratta._base.samples import group_numbers
from ratta._base.version import code_digest
from ratta._core import scoring
from ratta._core.arrays import Array
from ratta._core.learning.survey import TextWeights
from ratta._core.pool import Pool, fit_pool, retrieve
from ratta._core.recipe import Recipe
from ratta._index.view import ArrayView, IndexView

USUAL_RECIPE = Recipe()


def cached_for(
    view: IndexView, build: Callable[[], Arrays], arrays: Iterable[Array], *others: object
) -> Arrays:
    """Return the result of `build`, which depends on the view, `arrays` and `others` alone."""
    return cached(digest(arrays, code_digest(), view.version, *others), build) if view.version else build()


@dataclass(frozen=True)
class Prior:
    names: TextWeights
    pool: Pool | None
    """None if the index has too few images."""
    rows: Array
    """[members]: where the pool's images lie in the index."""
    members: ArrayView
    recipe: Recipe = USUAL_RECIPE

    @classmethod
    def fit(cls, view: IndexView, names: TextWeights, recipe: Recipe = USUAL_RECIPE) -> Self:
        """With zeros as weights, names play no part, and there is no pool."""

        def build() -> Arrays:
            rows = np.empty(0, np.int64)
            if names.weights.any():
                rows = retrieve(view, names.weights, recipe, view.columns)
            groups = view.subset(rows).groups
            pool = fit_pool(view.embeddings(rows), names.weights, recipe, groups, view.lazy_features(rows))
            return {"rows": rows} | pool.to_arrays() if pool else {"rows": rows[:0]}

        return cls.from_arrays(cached_for(view, build, [names.weights], "prior", recipe), view, names, recipe)

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], view: IndexView, names: TextWeights, recipe: Recipe = USUAL_RECIPE
    ) -> Self:
        pool = Pool.from_arrays(arrays) if "images" in arrays else None
        return cls(names, pool, arrays["rows"], view.subset(arrays["rows"]), recipe)

    def to_arrays(self) -> Arrays:
        return {"rows": self.rows} | (self.pool.to_arrays() if self.pool else {})

    def scores(self, embeddings: Array, own: scoring.LeftOut = scoring.NOBODY) -> scoring.Scores:
        return scoring.score(self.pool, embeddings, self.names.weights, self.recipe, own)

    def left_out(self, image_ids: Sequence[str]) -> scoring.LeftOut:
        """Pair some images with the members of the pool that are of their own files."""
        groups = np.array(group_numbers([*image_ids, *self.members.ids]), np.int64)
        return scoring.left_out_by_group(groups[: len(image_ids)], groups[len(image_ids) :])
