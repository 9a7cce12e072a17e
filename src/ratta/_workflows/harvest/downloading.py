"""Many downloads at once, on a thread of their own, so that they go on while the model works."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice

from anyio.from_thread import start_blocking_portal

from ratta._index.rows import Embedder, Item, Row
from ratta._workflows.harvest.client import Downloader, DownloadRules

_AT_ONCE = 128
# Downloads may trickle in, and should not wait long for each other.
_PER_LOOKUP = 16


def download_and_embed(
    entries: Iterable[tuple[str, str]], embedder: Embedder, rules: DownloadRules, least_side: int
) -> Iterator[Row]:
    """Download and embed the entries, each a URL and its caption."""
    return embedder.rows(_download(iter(entries), rules), least_side, _PER_LOOKUP)


def _download(entries: Iterator[tuple[str, str]], rules: DownloadRules) -> Iterator[Item]:
    """Yield downloads in the order in which they end, so that a slow host holds up no other."""
    with start_blocking_portal() as portal:
        client = portal.call(Downloader, rules)
        running: dict[Future, tuple[str, str]] = {}
        try:
            while True:
                for url, caption in islice(entries, _AT_ONCE - len(running)):
                    future = portal.start_task_soon(client.fetch, url)
                    running[future] = (url, caption)
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    url, caption = running.pop(future)
                    yield Item(url, future.result(), caption)
        finally:
            for future in running:
                future.cancel()
            portal.call(client.session.close)
