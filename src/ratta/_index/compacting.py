"""Compacting an index on request, or to finish a removal."""

from dataclasses import dataclass

from ratta._index.tables import Tables

ERASING_FILE = "erasing"
"""It is there while removed images are still on the disk, for the sake of a reader."""


@dataclass(frozen=True)
class CompactResult:
    """What `Index.compact` did."""

    bytes_before: int
    bytes_after: int
    in_use: bool
    """Whether a running reader holds an older version, whose files were therefore kept."""


def compact(tables: Tables) -> CompactResult:
    place = tables.images.place
    before = sum(table.bytes_stored() for table in tables.each())
    in_use = tables.compact()
    if not in_use:
        place.delete(ERASING_FILE)
    return CompactResult(before, sum(table.bytes_stored() for table in tables.each()), in_use)


def tidy(tables: Tables) -> None:
    """End a run of changes. Even one that changed nothing: a reader may have kept the last from tidying."""
    if tables.images.place.read(ERASING_FILE) is not None:
        compact(tables)
    for table in tables.each():
        table.tidy()
