"""Small facts that are slow to find out, kept as JSON in the cache."""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ratta._base.cache_folder import cache_folder
from ratta._base.files import write_bytes


def remembered(name: str, find_out: Callable[[], Any]) -> Any:
    """Return what `find_out` gave, after a trip through JSON. It is called again if its file is damaged."""
    if (fact := recalled(name)) is None:
        fact = json.loads(json.dumps(find_out()))
        remember(name, fact)
    return fact


def recalled(name: str) -> Any:
    """Return a fact, or None."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        checksum, fact = json.loads((cache_folder() / f"{name}.json").read_bytes())
        if checksum == _checksum(name, fact):
            return fact
    return None


def remember(name: str, fact: Any) -> None:
    with suppress(OSError):  # A cache that cannot be written costs time alone.
        write_bytes(cache_folder() / f"{name}.json", json.dumps([_checksum(name, fact), fact]).encode())


def _checksum(name: str, fact: Any) -> int:
    return zlib.crc32(json.dumps([name, fact]).encode())
