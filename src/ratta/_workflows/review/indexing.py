"""Indexing a folder while the page is already in use."""

import os
from dataclasses import dataclass, replace
from threading import Event, Thread

from ratta._base.errors import first_line
from ratta._base.work import counted, log
from ratta._index.adding import AddResult
from ratta._index.rows import Row
from ratta._index.sources import Sources
from ratta._project.following import edited_since, follow
from ratta._project.project import Project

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
    def __init__(self, project: Project, sources: Sources | None, detail: bool) -> None:
        self.progress = IndexingProgress(sources is not None, total=sources.images if sources else None)
        self._stopped = Event()
        self._thread = Thread(target=self._run, args=(project, sources, detail), daemon=True)
        if sources is not None:
            self._thread.start()

    def stop(self) -> None:
        """Stop after the batch in hand. What is done is committed, so the next run resumes."""
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(_STOPPING_SECONDS)

    def _run(self, project: Project, sources: Sources, detail: bool) -> None:
        try:
            index = project.index
            is_reopened = len(index) > 0
            result = index.add_sources(sources, watch=self._count, detail=detail)
            follow(index, project.ledger)
            notes = _notes(project, result) if is_reopened else ()
            for note in notes or ([f"Indexed {counted(result.added, 'image')}."] if result.added else []):
                log.info("%s", note)
            self.progress = replace(self.progress, running=False, failed=len(result.failed), notes=notes)
        except Exception as cause:  # The page must say so, whatever it was.
            log.error("Indexing stopped: %s", first_line(cause))
            self.progress = replace(self.progress, running=False, error=first_line(cause))

    def _count(self, row: Row) -> bool:
        failed = self.progress.failed + bool(row.fault)
        self.progress = replace(self.progress, done=self.progress.done + 1, failed=failed)
        return not self._stopped.is_set()


def _notes(project: Project, result: AddResult) -> tuple[str, ...]:
    """Say what has changed in the folder, and what became of the labels."""
    counts = {"new": result.added - result.edited, "edited": result.edited, "deleted": result.deleted}
    changes = ", ".join(counted(count, f"{how} image") for how, count in counts.items() if count > 0)
    notes = [f"Since it was last opened, the folder has {changes}."] if changes else []
    if not (result.edited or result.deleted):
        return tuple(notes)
    state = project.ledger.state()
    labelled = {*state.taught, *state.audited}
    absent = labelled - set(project.index.resolve(labelled))
    successors = edited_since(project.index, absent)
    if edited := [old for old, new in successors.items() if new not in labelled]:
        example = os.path.basename(project.ledger.labelled_sources()[edited[0]])
        notes.append(
            f"{counted(len(edited), 'labelled image was', 'labelled images were')} edited, "
            f"such as {example}. "
            "An edited image has no label until you give it one, or restore its file."
        )
    if gone := len(absent) - len(successors):
        notes.append(
            f"{counted(gone, 'label is', 'labels are')} kept for deleted images, in case they come back."
        )
    return tuple(notes)
