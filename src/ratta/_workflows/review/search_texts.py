"""The embeddings of the texts searched for. One thread makes them, as the model may have to load."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Lock

from cachetools import LRUCache

from ratta._core.arrays import Array
from ratta._index.index import Index

_PATIENCE_SECONDS = 0.5
_TEXTS_KEPT = 64


class SearchTexts:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._lock = Lock()
        self._known: LRUCache[tuple[str, str], Future[Array]] = LRUCache(_TEXTS_KEPT)

    def embedding(self, text: str, index: Index) -> Array | None:
        """Return the text's embedding [dim], or None if it is not ready yet."""
        key = (index.identity.fingerprint, text)
        with self._lock:
            if key not in self._known:
                self._known[key] = self._worker.submit(_embed, text, index)
            future = self._known[key]
        if not wait([future], _PATIENCE_SECONDS).done:
            return None
        if future.exception():
            with self._lock:
                self._known.pop(key, None)  # The next try may succeed.
        return future.result()


def _embed(text: str, index: Index) -> Array:
    vectors, _ = index.encoder().embed_texts([text], keep=False)
    return vectors[0]
