"""Whether a run of new images has drifted from the archive."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratta._classifier.classifier import Classifier
from ratta._core.familiarity import UNFAMILIAR, has_drifted
from ratta._setup.queries import Encoded

_RECENT = 200
"""Images: the window of a server's metric."""


class Drift(NamedTuple):
    images: int
    unfamiliar: int
    drifted: bool


def judge(classifier: Classifier, distances: Sequence[float]) -> Drift:
    found = np.array(distances)
    familiarity = classifier.familiarity
    with_layers = bool(classifier.needs.columns_if_new)
    drifted = familiarity is not None and has_drifted(found, familiarity.usual(with_layers))
    return Drift(len(found), int((found > UNFAMILIAR).sum()), drifted)


class DriftWatch:
    """It keeps one number for each of the latest new images."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._distances: deque[float] = deque(maxlen=_RECENT)

    def add(self, image: Encoded) -> None:
        if (distance := self._classifier.distance(image)) is not None:
            self._distances.append(distance)

    def verdict(self) -> Drift:
        return judge(self._classifier, list(self._distances))
