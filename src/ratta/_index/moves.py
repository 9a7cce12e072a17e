"""Reading stored paths after a folder was moved or copied together with its index."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class Move(NamedTuple):
    old: str
    new: str


def rebased(sources: pa.Array, moves: Sequence[Move]) -> pa.Array:
    """Return the paths where they now lie. Doing so twice changes nothing more."""
    result = sources
    for move in sorted(moves, key=lambda move: len(move.old)):  # The innermost folder decides.
        old, new = map(_prefix, move)
        has_moved = pc.starts_with(sources, old)
        if new.startswith(old):
            has_moved = pc.and_not(has_moved, pc.starts_with(sources, new))
        result = pc.if_else(has_moved, pc.binary_replace_slice(sources, 0, len(old), new), result)
    return result


def rebased_path(path: str, moves: Sequence[Move]) -> str:
    """Return where one file or folder now lies."""
    (inside,) = rebased(pa.array([_prefix(path)]), moves).to_pylist()
    return os.path.normpath(os.fsdecode(inside))


def _prefix(folder: str) -> bytes:
    return os.fsencode(os.path.join(folder, ""))
