"""The vectors of what the user searches for. One thread makes them, as the model may first have to load."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Lock

from ratta._core.arrays import Array
from ratta._index.index import Index

_PATIENCE_SECONDS = 0.5
_TEXTS_KEPT = 64


class Meanings:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._lock = Lock()
        self._known: dict[tuple[str, str], Future[Array]] = {}

    def of(self, text: str, index: Index) -> Array | None:
        """[dim], or None if it is not ready: ask again."""
        key = (index.identity.fingerprint, text)
        with self._lock:
            future = self._known.pop(key, None) or self._worker.submit(_embed, text, index)
            self._known[key] = future
            if len(self._known) > _TEXTS_KEPT:
                del self._known[next(iter(self._known))]
        if not wait([future], _PATIENCE_SECONDS).done:
            return None
        if future.exception():
            with self._lock:
                self._known.pop(key, None)  # The next try may succeed.
        return future.result()


def _embed(text: str, index: Index) -> Array:
    vectors, _ = index.encoder().embed_texts([text], keep=False)
    return vectors[0]
