"""A bound on the pixels that are being decoded at once, so that more threads need little more memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

# Four photos of 12 megapixels at their full size.
ALL_THE_ROOM = 50_000_000
# Such an image never waits for a large one.
_FEW_PIXELS = 4_000_000
# However large they are. Each may take a gigabyte.
_ALWAYS_ADMITTED = 2

_held: list[int] = []
_changed = Condition()


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Wait until there is room. A thread that holds room must not ask for more."""
    if pixels <= _FEW_PIXELS:
        yield
        return
    with _changed:
        _changed.wait_for(lambda: len(_held) < _ALWAYS_ADMITTED or sum(_held) + pixels <= ALL_THE_ROOM)
        _held.append(pixels)
    try:
        yield
    finally:
        with _changed:
            _held.remove(pixels)
            _changed.notify_all()
