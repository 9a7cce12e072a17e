"""Taking each image's site from a table of metadata."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ratta._base.errors import UsageError
from ratta._base.text import check_length
from ratta._index import origins
from ratta._index.provenance import site_table
from ratta._index.tables import Tables
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.labels.label_tables import IMAGE_TITLES
from ratta._inputs.tables.csv_files import Table, title, unguarded
from ratta._inputs.tables.table_files import not_utf8, read_csv
from ratta._inputs.tables.workbooks import WORKBOOK_SUFFIXES, read_workbook

_FOLDER_TITLES = ("relativepath", "relative path", "folder", "directory")
Steps = tuple[str, ...]


@dataclass(frozen=True)
class JoinResult:
    """What `Index.join` did."""

    images: int
    """How many images were given a site."""
    sites: int
    unmatched: int
    """How many rows of the table name nothing that the index holds."""


def read_sites(source: PathInput, site: str, by: str | None) -> list[tuple[str, str, str]]:
    """Return where each row is, the file or folder that it names, and its site."""
    path = Path(existing(source))
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        table, _ = read_workbook(path, [title(site)], lambda each: title(site) in (each.header or ()))
    else:
        table = read_csv(path, [title(site)])
    sites = _cells(table, site, path)
    if by:
        names = _cells(table, by, path)
    else:
        columns = [
            at for titles in (_FOLDER_TITLES, IMAGE_TITLES) if (at := table.column(titles)) is not None
        ]
        if not columns:
            raise UsageError(f"{path} has no column of files or folders; name one with --by")
        # A whole path stands, and a bare name is looked for in the row's folder.
        cells = zip(*map(table.cells, columns), strict=True)
        names = [row[-1] if len(_steps(row[-1])) > 1 else "/".join(filter(None, row)) for row in cells]
    rows = []
    for number, name, value in zip(table.numbers, names, sites, strict=True):
        check_length(max(name, value, key=len), f"{path}: row {number}: a cell")
        if value.encode(errors="replace").decode() != value:
            raise not_utf8(path)
        if name and value:
            # A pasted no-break space must not make a second site that looks like the first.
            rows.append((f"{path}: row {number}", unguarded(name), " ".join(unguarded(value).split())))
    return rows


def join(tables: Tables, rows: list[tuple[str, str, str]]) -> JoinResult:
    """Store the site of every image that the rows name, or of none. The caller holds the index's lock."""
    places = _Places(tables)
    found: dict[str, tuple[int, str, str]] = {}
    unmatched = 0
    for where, name, site in rows:
        images = places.images_at(name, where)
        unmatched += not images
        for image, depth in images:
            # A file's row counts for more than its folder's, and an inner folder's than an outer one's.
            earlier = found.get(image, (-1, site, where))
            if earlier[0] == depth and earlier[1] != site:
                raise UsageError(
                    f"{where} gives {name} the site {site!r}, but {earlier[2]} gave it {earlier[1]!r}"
                )
            found[image] = max(earlier, (depth, site, where))
    if not found:
        example = f", such as {rows[0][1]!r}" if rows else ""
        raise UsageError(f"no row of the table names a file or folder of the index{example}; see --by")
    sites = [site for _, site, _ in found.values()]
    store = site_table(tables.images)
    store.put(pa.table([list(found), sites], schema=store.schema))
    store.tidy()
    return JoinResult(len(found), len(set(sites)), unmatched)


class _Places:
    """The files and folders of an index, and the ids of its images, each with the images that it holds."""

    def __init__(self, tables: Tables) -> None:
        self._images: dict[Steps, list[tuple[str, int]]] = defaultdict(list)
        for block in tables.images.scan(["id", "source"]):
            for image, source in zip(*block.to_pydict().values(), strict=True):
                steps = _steps(origins.file_of(os.fsdecode(source)))
                self._images[image,].append((image, len(steps) + 1))
                for depth in range(1, len(steps) + 1):
                    self._images[steps[:depth]].append((image, depth))
        for paths in tables.files.paths_of_copies().values():
            for copy in paths:  # It is known, though the site is that of the image's first path.
                self._images.setdefault(_steps(origins.file_of(copy)), [])
        self._by_ending: dict[int, dict[Steps, list[Steps]]] = {}

    def images_at(self, name: str, where: str) -> list[tuple[str, int]]:
        """Match as much of the name's end as the index has, so that a table from another computer serves."""
        for ending in _endings(_steps(name)):
            if places := self._ending_in(ending):
                if len(places) > 1:
                    first, second = ("/".join(each) for each in places[:2])
                    raise UsageError(f"{where}: {name} is ambiguous, since it fits both {first} and {second}")
                return self._images[places[0]]
        return []

    def _ending_in(self, ending: Steps) -> list[Steps]:
        if len(ending) not in self._by_ending:
            endings = self._by_ending[len(ending)] = defaultdict(list)
            for place in self._images:
                endings[place[-len(ending) :]].append(place)
        return self._by_ending[len(ending)].get(ending, [])


def _cells(table: Table, column: str, path: Path) -> list[str]:
    if (at := table.column([title(column)])) is None:
        others = f"; it has {', '.join(table.header)}" if table.header else ""
        raise UsageError(f"{path} has no column {column!r}{others}")
    return table.cells(at)


def _endings(steps: Steps) -> Iterator[Steps]:
    """A name with a folder is never matched by its last step alone, which another station may have too."""
    return (steps[start:] for start in range(max(1, len(steps) - 1)) if steps)


def _steps(path: str) -> Steps:
    steps = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(step for step in steps if step not in ("", "."))
