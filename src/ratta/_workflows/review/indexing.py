"""Indexing a folder while the page is already in use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Event, Thread

from ratta._base.errors import first_line
from ratta._base.work import counted, log
from ratta._index.adding import add_rows
from ratta._index.index import Index
from ratta._index.rows import Row
from ratta._index.sources import Sources, embed_sources

_STOPPING_SECONDS = 20
"""Enough for a batch. It may be waiting for another writer, which must not hold up the exit."""


@dataclass(frozen=True)
class IndexingProgress:
    running: bool = False
    done: int = 0
    total: int | None = None
    failed: int = 0
    error: str | None = None
    notes: tuple[str, ...] = ()
    """What has become of the folder since it was last opened."""


class Indexing:
    def __init__(self, index: Index, sources: Sources | None) -> None:
        self.progress = (
            IndexingProgress(running=True, total=sources.images) if sources else IndexingProgress()
        )
        self._stopped = Event()
        self._thread = Thread(target=self._run, args=(index, sources), daemon=True) if sources else None
        if self._thread:
            self._thread.start()

    def stop(self) -> None:
        """What is done is committed, so the next run resumes."""
        self._stopped.set()
        if self._thread:
            self._thread.join(_STOPPING_SECONDS)

    def _run(self, index: Index, sources: Sources) -> None:
        error = None
        try:
            rows = self._counted(index.embed(embed_sources, [sources], None))
            result = add_rows(index.store, rows, sources.images)
            if result.added:
                log.info("Indexed %s.", counted(result.added, "new image"))
        except Exception as cause:  # The page must say so, whatever it was.
            error = first_line(cause)
            log.error("Indexing stopped: %s", error)
        self.progress = replace(self.progress, running=False, error=error)

    def _counted(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            failed = self.progress.failed + bool(row.fault)
            self.progress = replace(self.progress, done=self.progress.done + 1, failed=failed)
            yield row
            if self._stopped.is_set():
                return
