"""A project under review. One thread keeps the model up to date, so that no request has to wait for it."""

import time
from threading import Condition, Event, Thread

from ratta._base.errors import UsageError, first_line
from ratta._base.samples import Sample
from ratta._base.work import log
from ratta._index.sources import Sources
from ratta._project.project import Project
from ratta._project.snapshot import Snapshot
from ratta._workflows.review.indexing import Indexing

_LOOK_SECONDS = 1
"""How often to look for what other processes have changed."""
_REST_PER_SURVEY = 8
"""While the index grows, each survey is followed by a rest so many times as long, to leave it the cores."""
_LONGEST_WAIT_SECONDS = 20


class Review:
    def __init__(self, project: Project, sources: Sources | None = None) -> None:
        self.project = project
        self.ledger = project.ledger
        self.indexing = Indexing(project.index, sources)
        self.snapshot: Snapshot | None = None
        """The latest that is ready. It may be behind the ledger, so its own `state` names its outputs."""
        self.version = 0
        """Rises with each new snapshot."""
        self.error: str | None = None
        self.is_whole = False
        """Whether indexing had ended before the snapshot was made."""
        self._ready = Condition()
        self._wanted = Event()
        self._stopped = False
        self._thread = Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def changed(self) -> None:
        """Call it after a change to the ledger."""
        self._wanted.set()

    def settled(self) -> Snapshot:
        """One that knows every change so far, or the latest if that takes too long."""
        revision = self.ledger.state().revision

        def is_current() -> bool:
            return self.error is not None or bool(self.snapshot and self.snapshot.state.revision >= revision)

        self.changed()
        with self._ready:
            self._ready.wait_for(is_current, _LONGEST_WAIT_SECONDS)
        if self.snapshot is None:
            raise UsageError(self.error or "the archive is still being surveyed; try again in a moment")
        return self.snapshot

    def latest(self) -> Snapshot:
        """It waits only if there has not been one yet."""
        return self.snapshot or self.settled()

    def sample(self, image_id: str) -> Sample | None:
        images = self.snapshot.images if self.snapshot else self.project.images()
        if image_id not in images.rows:
            images = self.project.images()
        return images.samples([images.rows[image_id]])[0] if image_id in images.rows else None

    def close(self) -> None:
        self._stopped = True
        self.changed()
        self.indexing.stop()
        self._thread.join(_LONGEST_WAIT_SECONDS)

    def _keep_up(self) -> None:
        while not self._stopped:
            self._wanted.clear()
            self._refresh()
            self._wanted.wait(_LOOK_SECONDS)

    def _refresh(self) -> None:
        is_whole = not self.indexing.progress.running
        if is_whole and not self.is_whole:
            self.project.refresh_seconds = 0
        started = time.monotonic()
        try:
            snapshot = self.project.snapshot()
        except Exception as error:  # Labelling can go on, and the next look may succeed.
            if first_line(error) != self.error:
                log.warning("The model cannot be brought up to date: %s", first_line(error))
            with self._ready:
                self.error = first_line(error)
                self._ready.notify_all()
            return
        if self.snapshot is None or snapshot.images is not self.snapshot.images:
            self.project.refresh_seconds = _REST_PER_SURVEY * (time.monotonic() - started)
        with self._ready:
            self.version += snapshot is not self.snapshot
            self.snapshot = snapshot
            self.error = None
            self.is_whole = is_whole
            self._ready.notify_all()
