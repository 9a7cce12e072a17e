"""The classifier as clients see it: current with its index and project, and silent about local paths."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from PIL import Image

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.prediction import Match, Prediction
from ratta._base.work import counted, log
from ratta._classifier.classifier import Classifier
from ratta._classifier.compiled import CompiledSetup
from ratta._classifier.coverage import Coverage, coverage
from ratta._classifier.drift import DriftWatch
from ratta._outputs.public_names import public_source
from ratta._outputs.reports.evidence import without_paths
from ratta._server.labels import LabelSets
from ratta._setup.methods import RECOMMENDED
from ratta._setup.queries import Encoded

_WARM_UP_SIZE = (64, 64)


class Served:
    """A classifier on one version of its index."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.version = secrets.token_hex()
        """Tells it from any other, even of an earlier run of the server."""
        self.setup = classifier.setup
        self.labels = LabelSets(classifier)
        self.batch_size = self.setup.encoder.batch_size
        self.rendering = self.setup.rendering
        self.drift = DriftWatch(classifier)

    def encode(self, images: Sequence[bytes]) -> Iterator[Encoded | ImageError]:
        for image in self.setup.encode(images, self.classifier.needs, keep=False):
            if isinstance(image, Encoded):
                self.drift.add(image)
            yield image if isinstance(image, Encoded) else ImageError(image.cause)

    def predict(self, image: Encoded) -> Prediction:
        (posterior,) = self.classifier.posteriors([image])
        return without_paths(self.classifier.prediction(image, posterior), None)

    @cached_property
    def coverage(self) -> list[Coverage] | None:
        """None for a file that was compiled without what it takes."""
        setup = self.setup
        if isinstance(setup, CompiledSetup) and RECOMMENDED not in setup.methods:
            return None
        return [replace(each, images=_public(each.images)) for each in coverage(setup, setup.texts())]


class Service:
    def __init__(self, classifier: Classifier) -> None:
        if classifier.transductive:
            raise UsageError("this method mixes the images of a run, so it cannot serve separate clients")
        # The first pass loads and converts the model.
        list(classifier.predict_many([Image.new("RGB", _WARM_UP_SIZE)]))
        self.snapshot = Served(classifier)

    def follow(self, seconds: float, stopped: threading.Event) -> None:
        """Take in changes to the index or the project. Requests go on meanwhile, with the old classifier."""
        while not stopped.wait(seconds):
            try:
                if newer := self.snapshot.setup.refreshed():
                    self.snapshot = Served(self.snapshot.classifier.on(newer))
                    log.info("Reloaded. The index has %s.", counted(newer.index_images, "image"))
            except RattaError as error:
                log.warning("Going on with the classifier as it was: %s", error)


def _public(images: Sequence[Match]) -> tuple[Match, ...]:
    return tuple(replace(image, source=public_source(image.source)) for image in images)
