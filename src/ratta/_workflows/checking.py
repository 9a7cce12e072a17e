"""Checking a new batch of images for drift, and saying what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ratta._base.errors import RattaError, UsageError
from ratta._base.work import counted, log, progress
from ratta._classifier.classifier import Classifier
from ratta._classifier.clips import pieces
from ratta._classifier.drift import Drift, judge
from ratta._core.familiarity import FEWEST_REFERENCES, UNFAMILIAR
from ratta._inputs.files.folders import ImageFiles
from ratta._inputs.files.splitting import Splitter
from ratta._inputs.images.pictures import Broken

_SHOWN = 10
_AUDIT = 60
"""Images: with no error among them, the accuracy is above 95%."""


@dataclass(frozen=True)
class Check:
    drift: Drift
    distances: dict[str, float]
    """For each new image, the least familiar first. Above 1 is unfamiliar."""
    indexed: int
    unreadable: dict[str, str]

    @property
    def least_familiar(self) -> dict[str, float]:
        """Every unfamiliar image, and at least the first few."""
        return dict(list(self.distances.items())[: max(_SHOWN, self.drift.unfamiliar)])

    @property
    def verdict(self) -> str:
        drift = self.drift
        if not drift.images:
            return "The archive already holds all these images, so there is nothing to compare."
        counts = f"{drift.unfamiliar:,} of {counted(drift.images, 'new image')}"
        are = "is" if drift.unfamiliar == 1 else "are"
        others = f" The archive already holds the other {self.indexed:,}." if self.indexed else ""
        opening = "The batch has drifted" if drift.drifted else "No drift was found"
        return f"{opening}: {counts} {are} unfamiliar.{others}"

    @property
    def advice(self) -> str:
        drift = self.drift
        if drift.drifted:
            return (
                "The accuracy that was measured on the archive may not hold here. Look at the least familiar "
                "images for a fault of the camera. Then audit the answers for "
                f"{counted(min(_AUDIT, drift.images), 'image')} of the batch, drawn at random, or add it to "
                "the project and go on to its goal."
            )
        if drift.unfamiliar:
            return "Audit the answers for the unfamiliar images. The others are like the archive."
        return "Nothing needs an audit on this account."

    def to_dict(self) -> dict[str, Any]:
        least = self.least_familiar.items()
        return {
            "images": self.drift.images + self.indexed,
            "unfamiliar": self.drift.unfamiliar,
            "drifted": self.drift.drifted,
            "in_index": self.indexed,
            "least_familiar": [
                {"image": name, "distance": distance, "unfamiliar": distance > UNFAMILIAR}
                for name, distance in least
            ],
            "unreadable": self.unreadable,
            "advice": self.advice,
        }


def check(classifier: Classifier, files: ImageFiles, splitter: Splitter) -> Check:
    if classifier.familiarity is None:
        again = "; a file from an earlier release must be compiled again" * classifier.setup.is_compiled
        raise UsageError(
            f"there is nothing to compare with: the classifier needs an archive of {FEWEST_REFERENCES} "
            f"images or more{again}"
        )
    distances: dict[str, float] = {}
    unreadable = {}
    indexed = 0
    parts: Iterable = pieces(files, splitter, announce=lambda role: None)
    with progress("Checking", None if splitter.splitting.gives_parts else len(files)) as bar:
        for image in classifier.setup.encode(parts, classifier.needs, keep=True):
            if isinstance(image, Broken):
                unreadable[str(image.name)] = image.cause
                log.warning("%s: %s", image.name, image.cause)
            elif (distance := classifier.distance(image)) is None:
                indexed += 1
            else:
                distances[str(image.path)] = distance
            bar.update()
    if not (distances or indexed):
        raise RattaError("none of the images can be read")
    ranked = dict(sorted(distances.items(), key=lambda each: -each[1]))
    return Check(judge(classifier, list(distances.values())), ranked, indexed, unreadable)
