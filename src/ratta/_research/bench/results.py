"""What a run of the bench found."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratta._research.bench import metrics


@dataclass(frozen=True)
class Outcome:
    """One method's answers for the readable images."""

    labels: np.ndarray
    """[images]: the truth."""
    top: np.ndarray
    """[images, up to 5] classes, best first."""
    scores: np.ndarray
    """[images]: the probability of the first."""
    seconds: dict[str, float]
    """To prepare, to encode the images and to answer."""
    transductive: bool
    notes: tuple[str, ...]

    @property
    def hits(self) -> np.ndarray:
        return self.top[:, 0] == self.labels

    def figures(self, reference: "Outcome") -> dict[str, Any]:
        hits = self.hits
        near = (self.top == self.labels[:, None]).any(1)
        count = len(self.labels)
        gains = hits.astype(int) - reference.hits
        return {
            "top1": metrics.percent(hits),
            "top5": metrics.percent(near),
            "mean_class_recall": metrics.mean_class_recall(hits, self.labels),
            "ece": metrics.calibration_error(hits, self.scores),
            "difference": metrics.percent(gains),
            "intervals": {
                "top1": list(metrics.wilson(hits)),
                "top5": list(metrics.wilson(near)),
                "mean_class_recall": list(metrics.bootstrap(metrics.mean_class_recall, hits, self.labels)),
                "ece": list(metrics.bootstrap(metrics.calibration_error, hits, self.scores)),
                "difference": [0.0, 0.0] if reference is self else list(metrics.paired_interval(gains)),
            },
            "ms_per_image": 1000 * self.seconds["answer"] / count,
            "encoding_ms_per_image": 1000 * self.seconds["encode"] / count,
            "preparation_seconds": self.seconds["prepare"],
            "transductive": self.transductive,
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Comparison:
    summary: dict[str, Any]
    outcomes: dict[str, Outcome]
    classes: tuple[str, ...]
    images: list[str]

    def predictions(self) -> Iterator[dict[str, Any]]:
        for method, outcome in self.outcomes.items():
            for at, image in enumerate(self.images):
                yield {
                    "image": image,
                    "truth": self.classes[outcome.labels[at]],
                    "method": method,
                    "label": self.classes[outcome.top[at, 0]],
                    "score": float(outcome.scores[at]),
                }


class Evaluation:
    """The result of `ratta.evaluate`."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    def __repr__(self) -> str:
        return f"Evaluation({self.to_dict()!r})"

    def to_dict(self) -> dict[str, Any]:
        """Return what `ratta eval --json` prints."""
        return self._comparison.summary

    def predictions(self) -> Iterator[dict[str, Any]]:
        """Give `image`, `truth`, `method`, `label` and `score`, for each method and image."""
        return self._comparison.predictions()
