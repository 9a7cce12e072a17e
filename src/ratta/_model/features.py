"""The features of an index's images, which labels are learnt on. No label goes into them.

Questions are chosen from a working sample of bounded size, so the time from a label to the next question
does not grow with the archive. Only a call that wants every image makes a pass over all of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from threading import Lock

import numpy as np

from ratta._base.array_files import Arrays
from ratta._base.work import counted, log
from ratta._core.agreement import names_disagree
from ratta._core.arrays import Array, Columns, blocks
from ratta._core.learning.recipe import TUNING, Tuning
from ratta._core.learning.survey import ImageFeatures, Survey, SurveyedArchive, anchor_rows, survey
from ratta._index.view import BLOCK, IndexView
from ratta._model.examples import Examples
from ratta._model.prior import Prior, cached_for

_SAMPLE_SCORES = 1_500_000
"""Images times classes: what one label costs to apply to the working sample."""
_SAMPLE_SIZES = (8192, 32_768)
"""Images: the least and the most."""
_MOST_BYTES_HELD = 3.3e9
"""The features of a larger archive are made again in each pass."""
_SLOW_SURVEY = 5_000
"""Images, from which the wait is worth a message."""


class ArchiveFeatures:
    """The view must hold an image, unless some are `joining`. Several threads may share one."""

    def __init__(
        self, view: IndexView, prior: Prior, joining: Examples | None = None, tuning: Tuning = TUNING
    ) -> None:
        """`joining` are examples from outside the index, which shape the features too."""
        self.view = view
        self.prior = prior
        self.classes = len(prior.names.weights)
        self.anchor_rows = anchor_rows(len(view), prior.rows)
        joining = joining or Examples.none(view.dimension)
        held = view.columns if len(view) else tuple(joining.columns)
        columns = [name for name in held if name in joining.columns or not len(joining)]
        self._inputs = (
            *prior.names,
            joining.embeddings,
            *(joining.columns.get(name, prior.rows) for name in columns),
        )
        self._tuning = tuning

        def build() -> Arrays:
            if len(view) >= _SLOW_SURVEY:
                log.info("Surveying %s, once for these classes.", counted(len(view), "image"))
            anchors = np.concatenate([view.embeddings(self.anchor_rows), joining.embeddings])
            parts = [view.features(self.anchor_rows) if columns and len(view) else {}, joining.columns]
            of_anchors = {
                name: np.concatenate([part[name] for part in parts if name in part]) for name in columns
            }
            return replace(
                survey(prior.names, prior.pool, anchors, tuning, of_anchors), pool=None
            ).to_arrays()

        found = Survey.from_arrays(cached_for(view, build, self._inputs, "survey", tuning))
        self.survey = replace(found, pool=prior.pool)
        self.sample_size = int(np.clip(_SAMPLE_SCORES // self.classes, *_SAMPLE_SIZES))
        self._sample: tuple[int, Array, SurveyedArchive] | None = None
        self._lock = Lock()

    @property
    def fits_in_memory(self) -> bool:
        return (
            len(self.view) * (self.view.dimension + self.classes + sum(self.survey.space.columns.widths)) * 4
            <= _MOST_BYTES_HELD
        )

    @cached_property
    def names_disagree(self) -> bool:
        return names_disagree(SurveyedArchive(self.survey, self.at(self.anchor_rows)))

    def of(self, embeddings: Array, image_ids: Sequence[str], columns: Columns) -> ImageFeatures:
        """Return the features of some images, for which their own files are no evidence."""
        return self.survey.see(embeddings, self.prior.left_out(image_ids), columns)

    def at(self, rows: Array) -> ImageFeatures:
        """Return the features of some rows."""
        if self._sample and len(rows):
            _, held, sample = self._sample
            places = np.searchsorted(held, rows).clip(max=len(held) - 1)
            if (held[places] == rows).all():
                return sample.seen.take(places)
        if "_whole" in vars(self):
            return self._whole.take(rows)
        return self._read(rows)

    def sample(self, labelled: Array) -> tuple[Array, SurveyedArchive]:
        """Return the working sample's rows, in rising order, and its features. It holds the rows `labelled`.

        It is all of a small archive. Of a large one it is drawn again whenever labels may have used it up.
        """
        draw = 0 if len(self.view) <= self.sample_size else len(labelled) // (self.sample_size // 4)
        with self._lock:
            if self._sample is None or self._sample[0] != draw:
                self._sample = (draw, *self._drawn(labelled if draw else labelled[:0]))
            _, rows, sample = self._sample
            if len(new := np.setdiff1d(labelled, rows)):
                joined = np.concatenate([rows, new])
                seen = ImageFeatures.joined([sample.seen, self._read(new)]).take(joined.argsort())
                self._sample = (draw, np.sort(joined), SurveyedArchive(self.survey, seen))
            return self._sample[1:]

    def blocks(self) -> Iterator[tuple[slice, ImageFeatures]]:
        """Give the features of every row, in order."""
        if not self.fits_in_memory:
            return self._streamed()
        return ((rows, self._whole.take(rows)) for rows in blocks(len(self.view), BLOCK))

    @cached_property
    def _whole(self) -> ImageFeatures:
        if len(self.view) <= self.sample_size:
            return self.sample(np.empty(0, np.int64))[1].seen
        embeddings = np.empty((len(self.view), self.view.dimension), np.float32)
        for block in self.view.blocks():
            embeddings[block.rows] = block.embeddings

        def build() -> Arrays:
            return ImageFeatures.joined(
                [seen._replace(vectors=seen.vectors[:0].copy()) for _, seen in self._streamed()]
            ).to_arrays()

        return ImageFeatures.from_arrays(
            cached_for(self.view, build, self._inputs, "all", self._tuning), embeddings
        )

    def _streamed(self) -> Iterator[tuple[slice, ImageFeatures]]:
        for block in self.view.blocks(features=self._reads_columns):
            yield block.rows, self.of(block.embeddings, block.ids, block.columns)

    def _drawn(self, labelled: Array) -> tuple[Array, SurveyedArchive]:
        """Draw among the other rows. The anchors are always taken, since they hold even a rare class."""
        others = np.delete(np.arange(len(self.view)), labelled)
        drawn = np.random.default_rng(1).choice(others, min(len(others), self.sample_size), replace=False)
        rows = np.union1d(self.anchor_rows, drawn)
        inputs = [*self._inputs, rows]
        arrays = cached_for(self.view, lambda: self._read(rows).to_arrays(), inputs, "sample", self._tuning)
        return rows, SurveyedArchive(
            self.survey, ImageFeatures.from_arrays(arrays, self.view.embeddings(rows))
        )

    def _read(self, rows: Array) -> ImageFeatures:
        view = self.view
        parts = []
        for some in np.array_split(rows, 1 + len(rows) // BLOCK):
            columns = view.features(some) if self._reads_columns else {}
            parts.append(
                self.of(view.embeddings(some), [each.id for each in view.samples(some.tolist())], columns)
            )
        return ImageFeatures.joined(parts)

    @property
    def _reads_columns(self) -> bool:
        return bool(self.survey.space.columns.names) and len(self.view) > 0
