"""Making a project's present snapshot, from as much of the last one as still holds."""

from collections.abc import Callable
from threading import Lock

import numpy as np

from ratta._core.learning.survey import TextWeights
from ratta._index.index import Index
from ratta._index.view import IndexView
from ratta._ledger.ledger import Ledger
from ratta._ledger.rounds import Audits, read_audits
from ratta._ledger.settings import (
    ProjectSettings,
)
from ratta._ledger.state import State
from ratta._model.examples import Examples
from ratta._model.features import ArchiveFeatures
from ratta._model.fitting import Fit
from ratta._model.prior import Prior
from ratta._project import text_weights
from ratta._project.asking import Asker
from ratta._project.events import Events, bursts_of
from ratta._project.grading import TaughtLabels, labelled
from ratta._project.snapshot import Snapshot


class Snapshots:
    """Several threads may share one."""

    def __init__(
        self,
        ledger: Ledger,
        settings: ProjectSettings,
        asker: Asker,
        images: Callable[[], IndexView],
        index: Callable[[], Index],
    ) -> None:
        self._ledger = ledger
        self._settings = settings
        self._asker = asker
        self._images = images
        self._index = index
        self._lock = Lock()
        self._snapshot: Snapshot | None = None
        self._texts_key = ""

    def present(self) -> Snapshot:
        with self._lock:
            snapshot = self._latest()
            if snapshot.fit and snapshot.state.drawn and not snapshot.audits.rounds:
                self._asker.adopt_old_audit(
                    snapshot, lambda state: self._at(state, snapshot.audits, snapshot.events)
                )
                snapshot = self._latest()
            return snapshot

    def embed_texts(self, index: Index) -> None:
        with self._lock:
            self._names(index, self._ledger.state())

    def _latest(self) -> Snapshot:
        last = self._snapshot
        images = self._images()  # First, since a new view may move labels to other ids.
        bursts = bursts_of(images)
        is_same = last and last.images is images and last.events.bursts is bursts
        events = last.events if last and is_same else Events(images, bursts)
        with self._ledger.reading() as (connection, state):
            audits = read_audits(connection, state, last.audits if last else None)
        if last is None or last.state is not state or last.audits is not audits or last.events is not events:
            self._snapshot = last = self._at(state, audits, events)
        return last

    def _at(self, state: State, audits: Audits, events: Events) -> Snapshot:
        images = events.images
        taught = labelled(images, events.on_telling_frames(audits.teaching(state), state), state)
        fit = self._fit(state, images, taught, self._snapshot) if len(images) else None
        return Snapshot(state, self._index(), events, taught, fit, self._settings.salt, audits)

    def _fit(self, state: State, images: IndexView, taught: TaughtLabels, last: Snapshot | None) -> Fit:
        """Each stage of the last fit is kept unless its own inputs have changed."""
        key = text_weights.key_of(self._index(), state.class_list(), self._settings.templates)
        if last and last.fit and last.images is images and key == self._texts_key:
            if state.several == last.state.several and all(map(np.array_equal, taught, last.taught)):
                return last.fit
            features = last.fit.features
        else:
            features = ArchiveFeatures(images, Prior.fit(images, self._names(self._index(), state)))
        features.sample(np.union1d(taught.rows, images.rows_of(state.audited)))
        seen = features.at(taught.rows)
        samples = tuple(images.samples(taught.rows.tolist()))
        fit = Fit(
            features, Examples(samples, taught.labels, seen.vectors, alone=True, several=state.several), seen
        )
        self._texts_key = key
        return fit

    def _names(self, index: Index, state: State) -> TextWeights:
        key = text_weights.key_of(index, state.class_list(), self._settings.templates)
        with self._ledger.file.reading() as connection:
            names = text_weights.read(connection, key)
        if names is None:
            names = text_weights.embed(index, state.class_list(), self._settings.templates)
            with self._ledger.file.writing() as connection:
                text_weights.write(connection, key, names)
        return names
