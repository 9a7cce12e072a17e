"""A project under review. One thread keeps the model up to date, so that no request has to wait for it."""

import time
from collections.abc import Collection
from threading import Condition, Event, Thread

from ratta._base.errors import UsageError, first_line
from ratta._base.samples import Sample
from ratta._base.work import log
from ratta._index.sources import Sources
from ratta._project.project import Project
from ratta._project.snapshot import Snapshot
from ratta._workflows.review.indexing import Indexing
from ratta._workflows.review.visible_answers import with_their_bursts

_LOOK_SECONDS = 1
"""How often to look for what other processes have changed."""
_REST_PER_SURVEY = 8
"""While the index grows, each survey is followed by a rest so many times as long, to leave it the cores."""
_LONGEST_WAIT_SECONDS = 20


class Review:
    def __init__(self, project: Project, sources: Sources | None = None, detail: bool = False) -> None:
        self.project = project
        self.ledger = project.ledger
        self.indexing = Indexing(project, sources, detail)
        self.snapshot: Snapshot | None = None
        """The latest snapshot. It may be behind the ledger, so its own `state` names its outputs."""
        self.version = 0
        """Rises with each new snapshot."""
        self.error: str | None = None
        self.is_whole = False
        """Whether indexing had ended before the snapshot was made."""
        self._refreshes_begun = 0
        self._refreshes_ended = 0
        self._ready = Condition()
        self._wanted = Event()
        self._stopped = False
        self._thread = Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def changed(self) -> None:
        """Wake the model's thread, after a change to the ledger."""
        self._wanted.set()

    def settled(self, afresh: bool = False) -> Snapshot:
        """Return a snapshot that knows every change so far, or the latest if that takes too long.

        Only with `afresh` is it sure to know a new goal, which is no part of the ledger's state.
        """
        state = self.ledger.state()
        begun = self._refreshes_begun

        def is_current() -> bool:
            knows_state = self.snapshot is not None and self.snapshot.state is state
            return self._refreshes_ended > begun or (knows_state and not afresh)

        self.changed()
        with self._ready:
            self._ready.wait_for(is_current, _LONGEST_WAIT_SECONDS)
        if self.snapshot is None:
            raise UsageError(self.error or "the archive is still being surveyed; try again in a moment")
        return self.snapshot

    def latest(self) -> Snapshot:
        """Return the latest snapshot, waiting only for the first."""
        return self.snapshot or self.settled()

    def drawn(self) -> frozenset[str]:
        """Return the images that only an audit may label."""
        drawn = self.ledger.state().drawn
        return with_their_bursts(self.latest(), drawn) if drawn else drawn

    def samples(self, image_ids: Collection[str]) -> list[Sample]:
        """Return the samples of some images, all of which the index must hold."""
        images = self.snapshot.images if self.snapshot else self.project.images()
        if len(images.rows_of(image_ids)) < len(image_ids):
            images = self.project.images()
        rows = images.rows_of(image_ids)
        if len(rows) < len(image_ids):
            raise UsageError("the index does not hold one of these images, so nothing was stored")
        return images.samples(rows.tolist())

    @property
    def is_working(self) -> bool:
        return self._thread.is_alive() or self.indexing.progress.running

    def close(self) -> None:
        self._stopped = True
        self.changed()
        self.indexing.stop()
        self._thread.join(_LONGEST_WAIT_SECONDS)

    def _keep_up(self) -> None:
        while not self._stopped:
            self._wanted.clear()
            self._refreshes_begun += 1
            self._refresh()
            with self._ready:
                self._refreshes_ended += 1
                self._ready.notify_all()
            self._wanted.wait(_LOOK_SECONDS)

    def _refresh(self) -> None:
        is_whole = not self.indexing.progress.running
        has_just_ended = is_whole and not self.is_whole
        if has_just_ended:
            self.project.refresh_seconds = 0
        started = time.monotonic()
        try:
            snapshot = self.project.snapshot()
        except Exception as error:  # Labelling can go on, and the next look may succeed.
            if first_line(error) != self.error:
                log.warning("The model cannot be brought up to date: %s", first_line(error))
            self.error = first_line(error)
            return
        if self.snapshot is None or snapshot.images is not self.snapshot.images:
            # With no image to show yet, or none still to come, a rest would only keep the user waiting.
            rest = _REST_PER_SURVEY if len(snapshot.images) and not has_just_ended else 0
            self.project.refresh_seconds = rest * (time.monotonic() - started)
        is_new = snapshot is not self.snapshot or is_whole != self.is_whole
        self.snapshot = snapshot
        self.error = None
        self.is_whole = is_whole
        self.version += is_new  # Last, so that whoever sees this version finds what it stands for.
