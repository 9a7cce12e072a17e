"""Why a URL gave no image."""

import math

from ratta._base.errors import ImageError
from ratta._index.rows import TOO_SMALL

UNSAFE = "flagged as unsafe"
BAD_URL = "not an http or https URL"
PRIVATE = "private address"
ROBOTS = "forbidden by robots.txt"
OPTED_OUT = "opted out by X-Robots-Tag"
REDIRECTS = "too many redirects"
TOO_LARGE = "too large"
NOT_AN_IMAGE = "not an image"
DUPLICATE = "duplicate"
TIMEOUT = "timed out"
DNS = "host not found"
CONNECTION = "connection failed"
NO_ROBOTS = "robots.txt unavailable"
HOST_DOWN = "host keeps failing"

_TRANSIENT = (TIMEOUT, DNS, CONNECTION, NO_ROBOTS, HOST_DOWN, "HTTP 408", "HTTP 429", "HTTP 5")
# These are quick to find again, or follow from a setting or a file that may change.
_PROVISIONAL = (BAD_URL, PRIVATE, ROBOTS, REDIRECTS, TOO_LARGE)


class Failure(ImageError):
    def __init__(self, cause: str, retry_after: float = math.inf) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        """The seconds after which another attempt is worth making."""


def category(fault: str) -> str:
    """Return the cause to count a fault under. A decoder has many ways to say that bytes are no image."""
    known = (*_TRANSIENT, *_PROVISIONAL, OPTED_OUT, TOO_SMALL, "HTTP ")
    if fault.startswith(known):
        return fault
    return TOO_LARGE if "over the limit" in fault else NOT_AN_IMAGE


def is_transient(cause: str) -> bool:
    return cause.startswith(_TRANSIENT)


def is_final(cause: str) -> bool:
    """Return whether no later run should try the URL again."""
    return not cause.startswith((*_TRANSIENT, *_PROVISIONAL))
