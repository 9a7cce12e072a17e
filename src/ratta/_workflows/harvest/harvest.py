"""The harvest itself: rounds of choosing, downloading and committing, which a later run takes up."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, takewhile

import pyarrow as pa

from ratta._base.work import batched, progress
from ratta._index.adding import commit_rows, commits
from ratta._index.cluster import Cluster
from ratta._index.index import Index
from ratta._index.rows import TOO_SMALL, Row
from ratta._index.sources.captions import tidy
from ratta._index.store import Store
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._workflows.harvest import causes
from ratta._workflows.harvest.choosing import Candidate, Tally, candidates, has_room, split_by_room
from ratta._workflows.harvest.client import DownloadRules
from ratta._workflows.harvest.downloading import download_and_embed

_URLS_PER_ROUND = 4096
_URLS_PER_LOOKUP = 512
_JOBS_PER_WORKER = 16
# The hash of each URL that needs no second visit, unless the least size falls below `least_side`.
_VISITS = pa.schema({"id": pa.string(), "least_side": pa.int64()})


class Harvest:
    def __init__(
        self, index: Index, names: Sequence[Sequence[str]], rules: DownloadRules, cap: float, least_side: int
    ) -> None:
        self.tally = Tally()
        self._index = index
        self._cap = cap
        self._least_side = least_side
        self._classes = len(names)
        self._matcher = NameMatcher(names)
        self._work = partial(download_and_embed, rules=rules, least_side=least_side)
        self._visits = Store(index.store.place, "visits", _VISITS)

    def run(self, lists: Sequence[str], cluster: Cluster | None = None) -> Tally:
        tally = self.tally
        size = _URLS_PER_ROUND * (cluster.size if cluster else 1)
        with self._index.writing(), progress("Harvesting", None, "URL") as bar:
            self._count_earlier()
            stream = self._unvisited(candidates(lists, self._matcher, tally))
            waiting: list[Candidate] = []
            while waiting := [*waiting, *islice(stream, size - len(waiting))]:
                now, waiting = split_by_room(self._distinct(waiting), tally.images, self._cap)
                jobs = _by_host(now, _JOBS_PER_WORKER * cluster.size if cluster else 1)
                for rows in commits(self._index.embed(self._work, jobs, cluster)):
                    self._commit(rows)
                    bar.update(len(rows))
        return tally

    def _count_earlier(self) -> None:
        for block in self._index.store.scan(["source", "caption"]):
            for row, labels in self._matcher.find(block["caption"].to_pylist()).items():
                if block["source"][row].as_py().lower().startswith((b"http://", b"https://")):
                    self.tally.images.update(labels)

    def _unvisited(self, found: Iterable[Candidate]) -> Iterator[Candidate]:
        images = self.tally.images
        cap = self._cap
        for some in takewhile(
            lambda _: any(images[at] < cap for at in range(self._classes)), batched(found, _URLS_PER_LOOKUP)
        ):
            wanted = [(_key(each.url), each) for each in some if has_room(each, images, cap)]
            visits = self._visits.find([key for key, _ in wanted], "least_side")
            for key, candidate in wanted:
                if key in visits and visits[key] <= self._least_side:
                    self.tally.done_before += 1
                else:
                    yield candidate

    def _distinct(self, waiting: list[Candidate]) -> list[Candidate]:
        first: dict[str, Candidate] = {}
        for candidate in waiting:
            first.setdefault(candidate.url, candidate)
        self.tally.failures[causes.DUPLICATE] += len(waiting) - len(first)
        return list(first.values())

    def _commit(self, rows: list[Row]) -> None:
        """Commit the images first. A kill between the two commits then costs only a second download."""
        tally = self.tally
        whole = [row._replace(caption=tidy(row.caption)) for row in rows if not row.fault]
        added = commit_rows(self._index.store, whole).new
        tally.added += len(added)
        tally.failures[causes.DUPLICATE] += len(whole) - len(added)
        tally.images.update(label for row in added for label in self._matcher(row.caption))
        outcomes = [
            (os.fsdecode(row.source), causes.category(row.fault) if row.fault else "") for row in rows
        ]
        tally.failures.update(cause for _, cause in outcomes if cause)
        final = {
            _key(url): self._least_side * (cause == TOO_SMALL)
            for url, cause in outcomes
            if causes.is_final(cause)
        }
        if again := self._visits.find(list(final), "least_side"):
            self._visits.update("least_side", {key: final.pop(key) for key in again})
        if final:
            self._visits.append(pa.table([list(final), list(final.values())], schema=_VISITS))
            self._visits.tidy()


def _by_host(chosen: list[Candidate], count: int) -> list[list[tuple[str, str]]]:
    """Make jobs that keep each host within one, so that a cluster keeps to the limit for each host too."""
    jobs: list[list[tuple[str, str]]] = [[] for _ in range(count)]
    for url, caption, _ in chosen:
        host = url.partition("://")[2].partition("/")[0].lower()
        jobs[zlib.crc32(host.encode()) % count].append((url, caption))
    return list(filter(None, jobs))


def _key(url: str) -> str:
    return hashlib.sha256(os.fsencode(url)).hexdigest()
