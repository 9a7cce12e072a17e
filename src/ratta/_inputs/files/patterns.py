"""Wildcards and braces in the names of local files, for shells that leave them, as Windows' do."""

import glob
import os
from collections.abc import Iterable, Iterator

from braceexpand import braceexpand

from ratta._base.errors import UsageError
from ratta._base.parts import split_name
from ratta._inputs.files.zips import file_on_disk


def expanded(names: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """Yield the files and folders that are meant. A name that exists is never taken for a pattern."""
    for name in map(os.path.expanduser, names):
        if os.path.exists(file_on_disk(split_name(name)[0])):
            yield name
            continue
        try:
            for pattern in braceexpand(name, escape=False):
                yield from _matches(pattern)
        except ValueError:  # The braces are not in pairs.
            yield from _matches(name)


def _matches(pattern: str) -> list[str]:
    # Brackets are far more often part of a folder's name than a set of characters.
    if found := sorted(filter(os.path.exists, glob.glob(pattern.replace("[", "[[]"), recursive=True))):
        return found
    raise UsageError(f"no such file or folder: {pattern}")
