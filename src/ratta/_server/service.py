"""The classifier as clients see it: current with its index and project, and silent about local paths."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from PIL import Image

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.prediction import Match, Prediction
from ratta._base.work import counted, log
from ratta._classifier.choices import Choices
from ratta._classifier.coverage import Coverage, coverage
from ratta._classifier.predictor import Predictor
from ratta._methods.native import NativeQuery
from ratta._outputs.public_names import public_source
from ratta._outputs.reports.evidence import without_paths
from ratta._project.project import Project
from ratta._project.setup import ProjectSetup
from ratta._server.labels import LabelSets

_WARM_UP_SIZE = (64, 64)


class Snapshot:
    """A classifier on one version of its index."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.version = secrets.token_hex()
        """Tells it from any other, even of an earlier run of the server."""
        self.setup = predictor.setup
        self.labels = LabelSets(predictor)
        self.batch_size = predictor.setup.encoder.batch_size
        self.rendering = predictor.setup.encoder.identity.preprocessing.rendering

    def encode(self, images: Sequence[bytes]) -> Iterator[NativeQuery | ImageError]:
        return (outcome for _, outcome in self.setup.encode(images, self.predictor.method.views, keep=False))

    def predict(self, query: NativeQuery) -> Prediction:
        prediction = self.predictor.predict_query(None, query, self.predictor.method.answer(query))
        return without_paths(prediction, None)

    @cached_property
    def facts(self) -> dict[str, str]:
        return self.predictor.facts()

    @cached_property
    def coverage(self) -> list[Coverage] | None:
        """None for a file that was compiled without what it takes."""
        task = self.setup.task(self.predictor.choices.settings)  # Its notes are not the classifier's.
        if not task.pile.searchable and not task.states.is_stored("ratta-plus"):
            return None
        return [replace(each, images=_public(each.images)) for each in coverage(task)]


class Service:
    def __init__(
        self, predictor: Predictor, refreshed: Callable[[Predictor], Predictor | None] = Predictor.refreshed
    ) -> None:
        """`refreshed` gives a newer classifier, or None if nothing has changed."""
        self._refreshed = refreshed
        if predictor.method.transductive:
            raise UsageError("this method mixes the images of a run, so it cannot serve separate clients")
        # The first pass loads and converts the model.
        list(predictor.predict_many([Image.new("RGB", _WARM_UP_SIZE)]))
        self.snapshot = Snapshot(predictor)

    def follow(self, seconds: float, stopped: threading.Event) -> None:
        """Requests go on with the old snapshot until the new one is ready."""
        while not stopped.wait(seconds):
            try:
                if newer := self._refreshed(self.snapshot.predictor):
                    self.snapshot = Snapshot(newer)
                    log.info("Reloaded. The index has %s.", counted(len(newer.setup.pile), "image"))
            except RattaError as error:
                log.warning("Going on with the classifier as it was: %s", error)


def project_service(project: Project, method: str, choices: Choices) -> Service:
    """One that also takes in the project's new labels and classes."""
    # Read before the classifier is built, so that a label given meanwhile is not missed.
    served_revision = project.ledger.state().revision

    def refreshed(predictor: Predictor) -> Predictor | None:
        nonlocal served_revision
        revision = project.ledger.state().revision
        if revision == served_revision:
            return predictor.refreshed()
        newer = Predictor(ProjectSetup(project), method, choices)
        served_revision = revision
        return newer

    return Service(Predictor(ProjectSetup(project), method, choices), refreshed)


def _public(images: Sequence[Match]) -> tuple[Match, ...]:
    return tuple(replace(image, source=public_source(image.source)) for image in images)
