"""What ratta knows an image by."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ratta._base.parts import group_of
from ratta._base.prediction import Match

ID = re.compile("[0-9a-f]{64}")
"""The form of every id in an index."""


@dataclass(frozen=True, slots=True)
class Sample:
    id: str
    """The digest of its picture or, in an index of format 1, the checksum that its file had then."""
    source: str
    caption: str | None = None
    imported: bool = False
    """Whether it came as a vector alone, so that its id says nothing of the file."""

    def match(self, score: float, labelled: bool = False) -> Match:
        return Match(self.id, self.source, score, self.caption, labelled)


def group_key(sample_id: str) -> str:
    """Return what a file and all its parts share. An id that is no hash, such as a number, stands alone."""
    return group_of(sample_id) if ID.fullmatch(sample_id) else sample_id


def group_numbers(sample_ids: Iterable[str]) -> list[int]:
    """Number the groups from 0, in the order in which they first appear."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in map(group_key, sample_ids)]
