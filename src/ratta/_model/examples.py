"""The user's own labelled images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ratta._base.samples import Sample
from ratta._core.arrays import Array
from ratta._index.view import ArrayView


@dataclass(frozen=True)
class Examples:
    """A label is a class's position, or the number of classes for *none of these*."""

    samples: tuple[Sample, ...]
    labels: Array
    """[examples]."""
    embeddings: Array
    """[examples, dim]."""
    audited: Mapping[str, int] = field(default_factory=dict)
    """Labels by image id, which those images keep, and which teach nothing."""
    alone: bool = False
    """Whether one class means that against everything else, even with no example."""

    @classmethod
    def none(cls, dimension: int) -> "Examples":
        return cls((), np.empty(0, np.int64), np.empty((0, dimension), np.float32))

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def view(self) -> ArrayView:
        return ArrayView(self.embeddings, self.samples)

    @cached_property
    def by_id(self) -> dict[str, int]:
        """Every label that an image must keep."""
        taught = zip((sample.id for sample in self.samples), self.labels.tolist(), strict=True)
        return {**self.audited, **dict(taught)}

    def renumbered(self, labels: Mapping[int, int]) -> "Examples":
        """Return the same for another class list. An image whose label is not in `labels` is dropped."""
        kept = [at for at, label in enumerate(self.labels.tolist()) if label in labels]
        return Examples(
            samples=tuple(self.samples[at] for at in kept),
            labels=np.array([labels[label] for label in self.labels[kept].tolist()], np.int64),
            embeddings=self.embeddings[kept],
            audited={key: labels[label] for key, label in self.audited.items() if label in labels},
        )
