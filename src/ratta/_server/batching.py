"""One thread owns the model. It takes whatever images are waiting, and runs them together."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from starlette.exceptions import HTTPException

from ratta._base.errors import ImageError
from ratta._server.errors import busy
from ratta._server.metrics import Metrics
from ratta._server.service import Served, Service
from ratta._setup.queries import Encoded

Result = TypeVar("Result")
# Within a turn, decoding overlaps inference. Between turns it cannot.
_BATCHES_PER_TURN = 4


class _Job(NamedTuple):
    image: bytes
    finish: Callable[[Served, bytes, Encoded], Any]
    future: Future


class Batcher:
    def __init__(self, service: Service, capacity: int, metrics: Metrics) -> None:
        self._service = service
        self._capacity = capacity
        self._metrics = metrics
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._held = 0
        metrics.queued.set_function(lambda: self._held)
        threading.Thread(target=self._work, daemon=True).start()

    async def run(
        self, images: Sequence[bytes], finish: Callable[[Served, bytes, Encoded], Result]
    ) -> list[Result | ImageError]:
        """`finish` turns an image's embeddings into its answer, on the model's thread."""
        if len(images) > self._capacity:
            raise HTTPException(
                413, f"a request holds at most {self._capacity} images; --max-queue raises that"
            )
        if self._held + len(images) > self._capacity:
            raise busy()
        jobs = [_Job(image, finish, Future()) for image in images]
        self._held += len(jobs)
        try:
            for job in jobs:
                job.future.set_running_or_notify_cancel()
                self._jobs.put(job)
            return await asyncio.gather(*(asyncio.wrap_future(job.future) for job in jobs))
        finally:
            self._held -= len(jobs)

    def _work(self) -> None:
        while True:
            self._take_turn()

    def _take_turn(self) -> None:
        jobs = [self._jobs.get()]
        served = self._service.snapshot
        while len(jobs) < _BATCHES_PER_TURN * served.batch_size and not self._jobs.empty():
            jobs.append(self._jobs.get())
        self._metrics.batches.observe(len(jobs))
        try:
            for job, outcome in zip(jobs, served.encode([job.image for job in jobs]), strict=True):
                try:
                    result = (
                        job.finish(served, job.image, outcome) if isinstance(outcome, Encoded) else outcome
                    )
                    job.future.set_result(result)
                except Exception as error:  # One request's trouble is not another's.
                    job.future.set_exception(error)
        except Exception as error:
            for job in jobs:
                if not job.future.done():
                    job.future.set_exception(error)
