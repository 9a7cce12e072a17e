"""The release, and the code itself, which changes more often."""

import hashlib
from functools import cache
from pathlib import Path

VERSION = "0.3.0"


@cache
def code_digest() -> str:
    """Part of the key of every cached result that ratta's own code works out, so none outlives that code."""
    digest = hashlib.sha256(VERSION.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
