"""Exports that run behind the page, one at a time, and label files that it uploads."""

import logging
import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path, PureWindowsPath

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.work import log
from ratta._project.exports.export import common_folder
from ratta._project.exports.formats import FORMATS
from ratta._project.imports.plan import ImportOptions, Plan, plan_import
from ratta._workflows.review.session import Review

SIDE_CARS = "xmp"
_MOST_NOTES = 20
_LONGEST_SUFFIX = 10


class BusyError(RattaError):
    pass


@dataclass(frozen=True)
class Job:
    number: int
    kind: str
    output: Path
    running: bool = True
    images: int = 0
    failed: int = 0
    error: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_download(self) -> bool:
        return bool(FORMATS[self.kind].suffix)


class Exports:
    def __init__(self, review: Review) -> None:
        self.job: Job | None = None
        """The latest export."""
        self._review = review
        self._project = review.project
        self._lock = threading.Lock()
        self._downloads: tempfile.TemporaryDirectory[str] | None = None

    def archive(self) -> Path | None:
        """The folder that holds every image, as far as is known."""
        snapshot = self._review.snapshot
        with suppress(UsageError):
            return common_folder(snapshot.images.sources) if snapshot else None
        return None

    def command(self, kind: str, archive: Path | None) -> str:
        """Return the command that makes the same export from a terminal."""
        output = (archive or "FOLDER") if kind == SIDE_CARS else self._place(kind)
        words = ["ratta", "project", "export", str(self._project.path), "--format", kind, "-o", str(output)]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def start(self, kind: str, beside_images: bool) -> Job:
        if kind not in FORMATS:
            raise UsageError(f"the format must be one of {', '.join(FORMATS)}")
        if kind == SIDE_CARS and not beside_images:
            raise UsageError("side-cars are written beside the images, which must be confirmed")
        with self._lock:
            if self.job and self.job.running:
                raise BusyError("another export is still running")
            if not len(self._review.latest().images):
                raise UsageError("the index has no images yet")
            job = self.job = Job(self.job.number + 1 if self.job else 1, kind, self._output(kind))
            threading.Thread(target=self._run, args=[job], daemon=True).start()
            return job

    def _output(self, kind: str) -> Path:
        if kind == SIDE_CARS:
            if (archive := self.archive()) is None:
                raise UsageError("the images are not files in one folder of this machine")
            return archive
        place = self._place(kind)
        if not FORMATS[kind].suffix:
            return place
        if self._downloads:
            self._downloads.cleanup()
        self._downloads = tempfile.TemporaryDirectory(prefix="ratta-", ignore_cleanup_errors=True)
        return Path(self._downloads.name, place.name)

    def _place(self, kind: str) -> Path:
        """Return a path beside the project. A folder is brought up to date, and a file is never replaced."""
        project = self._project.path
        if not (suffix := FORMATS[kind].suffix):
            # Hidden, or the next indexing would find the copies among the archive's own images.
            return project.with_name(f".{project.stem}.exports") / kind
        endings = chain([""], (f"-{number}" for number in count(2)))
        places = (project.with_name(f"{project.stem}-export{ending}{suffix}") for ending in endings)
        return next(each for each in places if not os.path.lexists(each))

    def _run(self, job: Job) -> None:
        try:
            with _notes_into(job.notes):
                images = len(self._project.images())
                failed = self._project.export(job.output, job.kind).failed
            self.job = replace(job, running=False, images=images - failed, failed=failed)
        except Exception as error:  # The page must say so, whatever it was.
            log.error("The export failed: %s", first_line(error))
            self.job = replace(job, running=False, error=first_line(error))


def plan_upload(review: Review, name: str, content: bytes, options: ImportOptions) -> Plan:
    """Work out what a file would change. Its `name` gives the format, and stands in every message."""
    suffix = PureWindowsPath(name).suffix
    is_plain = suffix[1:].isalnum() and len(suffix) <= _LONGEST_SUFFIX
    project = review.project
    with tempfile.TemporaryDirectory(prefix="ratta-") as folder:
        path = Path(folder, "upload" + (suffix if is_plain else ""))

        def in_page_words(message: str) -> str:
            return message.replace(str(path), name).replace("add --confirm", "tick the box that says so")

        try:
            path.write_bytes(content)
            plan = plan_import(project.ledger, project.index, project.images(), path, options, name)
        except UsageError as error:
            raise UsageError(in_page_words(str(error))) from None
        return replace(plan, source=name, notes=list(map(in_page_words, plan.notes)))


class _Listener(logging.Handler):
    def __init__(self, notes: list[str]) -> None:
        super().__init__()
        self._notes = notes
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and len(self._notes) < _MOST_NOTES:
            self._notes.append(record.getMessage())


@contextmanager
def _notes_into(notes: list[str]) -> Iterator[None]:
    """Collect the first few messages that this thread gives the terminal."""
    listener = _Listener(notes)
    log.addHandler(listener)
    try:
        yield
    finally:
        log.removeHandler(listener)
