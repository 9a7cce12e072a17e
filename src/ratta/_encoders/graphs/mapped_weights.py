"""A file of weights that is read in place, and does not stay in this process's memory."""

import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

_SECONDS_BETWEEN_RELEASES = 0.05


class MappedWeights:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            # OpenVINO shares only an array that it could write to, though it never does.
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        self.content = np.frombuffer(self._map, np.uint8)

    @contextmanager
    def passing_through(self) -> Iterator[None]:
        """Around work that copies the weights, which would otherwise leave the process holding them twice.

        Pages go back to the system as the work goes on. One that is needed again is read again.
        """
        done = threading.Event()

        def release_until_done() -> None:
            while not done.wait(_SECONDS_BETWEEN_RELEASES):
                self._release()

        releasing = threading.Thread(target=release_until_done, daemon=True)
        releasing.start()
        try:
            yield
        finally:
            done.set()
            releasing.join()
            self._release()

    def _release(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):  # Windows has no such call.
            with suppress(OSError):
                self._map.madvise(mmap.MADV_DONTNEED)
