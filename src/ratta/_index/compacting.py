"""Compacting an index on request."""

from dataclasses import dataclass

from ratta._index.store import Store


@dataclass(frozen=True)
class CompactResult:
    """What `Index.compact` did."""

    bytes_before: int
    bytes_after: int
    in_use: bool
    """Whether a running reader holds an older version, whose files were therefore kept."""


def compact(store: Store) -> CompactResult:
    with store.place.sole_writer():
        before = store.bytes_stored()
        in_use = store.compact()
        return CompactResult(before, store.bytes_stored(), in_use)
