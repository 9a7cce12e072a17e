"""Computing the features that some rows lack, as those of an older index do."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from ratta._base.work import log, progress
from ratta._index import origins
from ratta._index.adding import commits, stored_ids
from ratta._index.columns import FEATURE_BITS, FILLED, filled_of
from ratta._index.rows import Embedder, Row
from ratta._index.sources import embed_sources
from ratta._index.store import Store
from ratta._index.tables import held_ids
from ratta._inputs.files.urls import is_url

_FAILURES_NAMED = 3


@dataclass
class FillResult:
    """What `Index.fill` did."""

    filled: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by path, for each image that still lacks features."""


def fill(store: Store, columns: Iterable[str], embedder: Callable[[tuple[str, ...]], Embedder]) -> FillResult:
    """Read each image that lacks any of `columns` again. The caller holds the index's lock."""
    result = FillResult()
    wanted = {name: FEATURE_BITS[name] for name in columns}
    lacking: dict[int, dict[str, str]] = {}
    for block in store.scan(["id", "source", FILLED]):
        for image, source, filled in zip(*block.to_pydict().values(), strict=True):
            if ~(filled or 0) & sum(wanted.values()):
                lacking.setdefault(filled or 0, {})[image] = os.fsdecode(source)
    with progress("Filling", sum(map(len, lacking.values()))) as bar:
        for filled, sources in lacking.items():
            names = tuple(name for name, bit in wanted.items() if not filled & bit)
            faults: dict[str, str] = {}
            for rows in commits(_rows(store, sources, embedder(names), faults, bar.update)):
                result.filled += _commit(store, rows, names, filled, sources)
            for source in sources.values():
                result.failed[source] = faults.get(source, "its picture is not there to be read")
    for source, cause in list(result.failed.items())[:_FAILURES_NAMED]:
        log.warning("%s: %s", source, cause)
    return result


def _rows(
    store: Store,
    sources: dict[str, str],
    embedder: Embedder,
    faults: dict[str, str],
    advance: Callable[[], object],
) -> Iterator[Row]:
    def needless(ids: list[str]) -> set[str]:
        return {each for each, image in held_ids(store, ids).items() if image not in sources}

    # A shard is read through once. Nothing is fetched again from the web, whose rules are the harvest's.
    names = dict.fromkeys(
        each if origins.is_file(each) else origins.container_of(each) for each in sources.values()
    )
    at_hand = [name for name in names if not (is_url(name) and name.lower().startswith("http"))]
    for row in embed_sources(at_hand, embedder._replace(held=needless)):
        if row.fault:
            faults[os.fsdecode(row.source)] = row.fault
        elif filled_of(row):
            advance()
            yield row


def _commit(
    store: Store, rows: list[Row], names: tuple[str, ...], filled: int, sources: dict[str, str]
) -> int:
    """Store the rows' features, and strike them off `sources`."""
    ids = stored_ids(store, rows)
    found = {image: row for row in rows if sources.pop(image := ids[str(row.id)], None)}
    columns = {name: [getattr(row, name) for row in found.values()] for name in names}
    columns |= {"id": list(found), FILLED: [filled | filled_of(row) for row in found.values()]}
    if found:
        store.update_rows(pa.table(columns, schema=pa.schema(map(store.schema.field, columns))))
        store.tidy()
    return len(found)
