"""Hidden folders for files that are being written. The next writer clears those of one that was killed."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ratta._base.holds import hold, unheld

_NAME = re.compile(r"\.ratta-[0-9a-f]{12}\.partial")
_MARKER = "in-use"
_ABANDONED_SECONDS = 24 * 3600
# Writing a file beside each image of a large folder must not list that folder each time.
_MOST_NAMES_LISTED_AGAIN = 200
_cleared_for_good: set[Path] = set()


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """Give a whole folder, since a library may write a temporary file of its own beside the one named."""
    with suppress(OSError):
        _clear(parent)
    folder = parent / f".ratta-{secrets.token_hex(6)}.partial"
    try:
        folder.mkdir()
        (folder / _MARKER).touch()
        with hold(folder / _MARKER):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_scratch(path: Path) -> bool:
    return any(map(_NAME.fullmatch, path.parts))


def _clear(parent: Path) -> None:
    if parent in _cleared_for_good:
        return
    names = os.listdir(parent)
    if len(names) > _MOST_NAMES_LISTED_AGAIN:
        _cleared_for_good.add(parent)
    for name in filter(_NAME.fullmatch, names):
        with suppress(OSError):
            _remove_if_abandoned(parent / name)


def _remove_if_abandoned(path: Path) -> None:
    is_old = time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS
    # A writer takes its hold before it writes, so one with nothing written may be about to take it.
    has_begun = len(os.listdir(path)) > 1
    with unheld(path / _MARKER) as is_free:
        is_abandoned = is_free and has_begun
    if is_abandoned or (is_old and not has_begun):
        shutil.rmtree(path)
