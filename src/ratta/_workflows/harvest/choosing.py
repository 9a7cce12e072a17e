"""Which rows of the lists to download: those that name a class which is still short of its cap."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ratta._base.errors import UsageError
from ratta._base.work import log, progress
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._workflows.harvest import causes
from ratta._workflows.harvest.lists import read_list


class Candidate(NamedTuple):
    url: str
    caption: str
    labels: set[int]


@dataclass
class Tally:
    rows: int = 0
    added: int = 0
    done_before: int = 0
    matches: Counter[int] = field(default_factory=Counter)
    images: Counter[int] = field(default_factory=Counter)
    """The images that the index holds from any harvest, for each class that their caption names."""
    failures: Counter[str] = field(default_factory=Counter)
    broken_lists: int = 0


def candidates(lists: Iterable[str], matcher: NameMatcher, tally: Tally) -> Iterator[Candidate]:
    with progress("Matching captions", None, "row") as bar:
        for name in lists:
            try:
                for block in read_list(name):
                    tally.rows += len(block.captions)
                    bar.update(len(block.captions))
                    for row, labels in matcher.find(block.captions).items():
                        url, unsafe = block.cells(row)
                        if unsafe or not url:
                            tally.failures[causes.UNSAFE if unsafe else causes.BAD_URL] += 1
                            continue
                        for label in labels:
                            tally.matches[label] += 1
                        yield Candidate(url, str(block.captions[row]), labels)
            except UsageError as error:
                log.warning("%s", error)
                tally.broken_lists += 1


def count_matches(lists: Iterable[str], names: Sequence[Sequence[str]]) -> Tally:
    tally = Tally()
    for _ in candidates(lists, NameMatcher(names), tally):
        pass  # Matching fills the tally.
    return tally


def split_by_room(
    waiting: Iterable[Candidate], images: Counter[int], cap: float
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the candidates to download now, and those that are needed only if some of these fail."""
    now = []
    later = []
    promised = Counter(images)
    for candidate in waiting:
        if has_room(candidate, promised, cap):
            now.append(candidate)
            promised.update(candidate.labels)
        elif has_room(candidate, images, cap):
            later.append(candidate)
    return now, later


def has_room(candidate: Candidate, images: Counter[int], cap: float) -> bool:
    return any(images[label] < cap for label in candidate.labels)
