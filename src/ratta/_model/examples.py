"""The user's own labelled images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ratta._base.samples import Sample
from ratta._core.arrays import Array, Columns
from ratta._core.learning.learner import members_of
from ratta._index.view import ArrayView

Label = int | Sequence[int]
"""The position of a class, or those of a set. *None of these* is the number of classes, or the empty set."""


@dataclass(frozen=True)
class Examples:
    """Images that teach, and labels that do not."""

    samples: tuple[Sample, ...]
    labels: Array
    """[examples]: positions of classes, or their number for *none of these*. Or sets [examples, classes]."""
    embeddings: Array
    """[examples, dim]."""
    audited: Mapping[str, Label] = field(default_factory=dict)
    """Labels by image id, which those images keep, and which teach nothing."""
    alone: bool = False
    """Whether one class means that against everything else, even with no example."""
    several: bool = False
    """Whether a set means all of its classes. If not, it means one of them, as a group of a tree does."""
    columns: Columns = field(default_factory=dict)
    """The examples' other features. Those of indexed examples need not be given."""

    @classmethod
    def none(cls, dimension: int) -> "Examples":
        return cls((), np.empty(0, np.int64), np.empty((0, dimension), np.float32))

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def view(self) -> ArrayView:
        return ArrayView(self.embeddings, self.samples)

    @cached_property
    def by_id(self) -> dict[str, Label]:
        """Every label that an image must keep."""
        labels = (
            self.labels.tolist()
            if self.labels.ndim == 1
            else [each.nonzero()[0].tolist() for each in self.labels]
        )
        return {**self.audited, **dict(zip((sample.id for sample in self.samples), labels, strict=True))}

    def members(self, classes: int) -> Array:
        """[examples, classes]: whether each class is in the label."""
        return self.labels if self.labels.ndim == 2 else members_of(self.labels, classes)

    def take(self, places: Array) -> "Examples":
        return replace(
            self,
            samples=tuple(self.samples[at] for at in places.tolist()),
            labels=self.labels[places],
            embeddings=self.embeddings[places],
            columns={name: each[places] for name, each in self.columns.items()},
        )

    def renumbered(self, labels: Mapping[int, int], classes: int = 0) -> "Examples":
        """Return the same for a list of so many `classes`. A label not wholly in `labels` is dropped."""

        def kept(label: Label) -> bool:
            return labels.keys() >= set(np.ravel(label).tolist())

        def moved(label: Label) -> Label:
            return labels[label] if isinstance(label, int) else [labels[each] for each in label]

        some = self.take(np.flatnonzero([kept(self.by_id[sample.id]) for sample in self.samples]))
        if some.labels.ndim == 1:
            new = np.array([labels[label] for label in some.labels.tolist()], np.int64)
        else:
            pairs = [(old, place) for old, place in labels.items() if old < some.labels.shape[1]]
            new = np.zeros((len(some), classes), bool)
            for old, place in pairs:
                new[:, place] |= some.labels[:, old]
        audited = {key: moved(label) for key, label in self.audited.items() if kept(label)}
        return replace(some, labels=new, audited=audited, alone=False)
