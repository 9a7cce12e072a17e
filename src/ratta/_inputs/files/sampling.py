"""A sample of more inputs than fit in memory."""

import random
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def even_sample(items: Iterable[Item], count: int) -> list[Item]:
    """Return up to `count` of the items, in their order. The same items give the same sample."""
    draws = random.Random(0)
    kept: list[tuple[int, Item]] = []
    for seen, item in enumerate(items):
        if seen < count:
            kept.append((seen, item))
        elif (place := draws.randrange(seen + 1)) < count:
            kept[place] = (seen, item)
    return [item for _, item in sorted(kept, key=lambda each: each[0])]
