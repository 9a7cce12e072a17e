"""Camtrap DP, the camera trap data package: observations, joined to the media that they are of."""

import json
import posixpath
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from ratta._base.errors import UsageError, first_line
from ratta._base.text import quoted
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.files.urls import is_url
from ratta._inputs.labels.entries import ID_KEY, SEPARATOR, STAMP, Author, FoundLabels, LabelEntry
from ratta._inputs.labels.field_tables import first_known
from ratta._inputs.labels.label_tables import keyword
from ratta._inputs.tables.csv_files import Record, Table
from ratta._inputs.tables.table_files import AnyPath, read_csv, table_text

DESCRIPTOR = "datapackage.json"
TYPE_WORDS = {
    "blank": ("blank", "empty", "nothing", "no animal"),
    "human": ("human", "person", "people", "Homo sapiens"),
    "vehicle": ("vehicle", "car"),
}
"""The observation types that are labels, each with the class names that mean it."""
_MISSING = ("NA", "NaN", "nan")
_AUTHORS = {"human": Author.PERSON, "machine": Author.OTHER_MODEL}


class Package:
    def __init__(self, folder: AnyPath) -> None:
        self.folder = folder

    @cached_property
    def descriptor(self) -> dict[str, Any]:
        """The content of `datapackage.json`, which the tables can be read without."""
        path = self.folder / DESCRIPTOR
        try:
            content = json.loads(table_text(path)) if path.is_file() else {}
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not valid JSON: {first_line(error)}") from None
        if not isinstance(content, dict):
            raise UsageError(f"{path} does not describe a data package")
        return content

    def path_of(self, resource: str) -> AnyPath:
        stated = (each.get("path") for each in self._listed("resources") if each.get("name") == resource)
        name = next(stated, f"{resource}.csv")
        if not isinstance(name, str) or is_url(name) or posixpath.isabs(name) or ".." in name:
            raise UsageError(
                f"{self.folder / DESCRIPTOR} must name one file in its folder for the {resource}"
            )
        return self.folder / name

    def table(self, resource: str) -> Table:
        path = self.path_of(resource)
        if not path.is_file():
            raise UsageError(
                f"{path} is missing. Camtrap DP has its labels in the observations and its images in the "
                "media, so give the whole package"
            )
        return read_csv(path, ["deploymentid", "deployment id"])

    def common_names(self) -> dict[str, list[str]]:
        """Return the vernacular names of each scientific name."""
        return {
            str(taxon.get("scientificName")): list(map(str, names.values()))
            for taxon in self._listed("taxonomic")
            if isinstance(names := taxon.get("vernacularNames"), dict)
        }

    def _listed(self, key: str) -> list[dict[str, Any]]:
        items = self.descriptor.get(key)
        return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def rows_of(table: Table) -> Iterator[tuple[int, Record]]:
    for number, row in table.records():
        yield (
            number,
            defaultdict(
                str, {key.replace(" ", ""): cell for key, cell in row.items() if cell not in _MISSING}
            ),
        )


def read_package(package: Package, names: Collection[str], observations: Table | None = None) -> FoundLabels:
    """A person's observation of one photo counts before their observation of its whole event."""
    observed = list(rows_of(observations or package.table("observations")))
    media = _Media(package)
    common_names = package.common_names()

    @cache
    def label_of(kind: str, species: str) -> str:
        if kind in TYPE_WORDS:
            words = [*filter(None, [species]), *TYPE_WORDS[kind], NO_LABEL]
            return first_known(words, [*names, NO_LABEL] if names else [kind])
        if species:
            return first_known([species, *common_names.get(species, [])], names)
        return first_known(["", kind], names)  # An animal that nobody named, or `unknown`.

    def entry(number: int, row: Record, medium: Record) -> LabelEntry:
        tags = {key.strip(): value.strip() for key, _, value in _tags(row)}
        is_scored = bool(row["classificationprobability"])
        unstated = Author.OTHER_MODEL if is_scored else Author.UNKNOWN
        is_remote = is_url(medium["filepath"])
        return LabelEntry(
            medium["filepath"] or medium["filename"],
            label_of(keyword(row["observationtype"]), row["scientificname"]),
            number=number,
            id=tags.get(ID_KEY, ""),
            author=_AUTHORS.get(keyword(row["classificationmethod"]), unstated),
            stamp=tags.get(STAMP),
            other_paths=(medium["filename"],) if is_remote and medium["filename"] else (),
            place=medium["deploymentid"],
            is_remote=is_remote,
        )

    pairs = [
        (row, medium, entry(number, row, medium))
        for number, row in observed
        for medium in media.of(number, row)
    ]
    settled = {row["mediaid"] for row, _, each in pairs if each.label and each.author is Author.PERSON}
    entries: dict[tuple[str, str, Author], LabelEntry] = {}
    for row, medium, each in pairs:
        if row["mediaid"] or medium["mediaid"] not in settled:
            key = (medium["mediaid"], each.id, each.author)
            first = entries.get(key, each)
            # A photo has an observation for each species in it.
            labels = filter(
                None, dict.fromkeys([*first.label.split(SEPARATOR), *each.label.split(SEPARATOR)])
            )
            entries[key] = first._replace(label=SEPARATOR.join(labels))
    return FoundLabels(
        list(entries.values()), doubt="classificationMethod does not say that a human gave them"
    )


def _tags(row: Record) -> Iterator[tuple[str, str, str]]:
    return (tag.partition(":") for tag in row["observationtags"].split("|"))


class _Media:
    def __init__(self, package: Package) -> None:
        self._path = package.path_of("media")
        self._observations = package.path_of("observations")
        self._rows = list(rows_of(package.table("media")))
        self._by_id = {row["mediaid"]: row for _, row in self._rows}
        if len(self._by_id) < len(self._rows):
            raise UsageError(f"{self._path}: each row needs a mediaID of its own")

    def of(self, number: int, observation: Record) -> list[Record]:
        """Return the one medium of an observation, or all those of its event."""
        where = f"{self._observations}: row {number}"
        if media_id := observation["mediaid"]:
            if media_id not in self._by_id:
                raise UsageError(f"{where}: {self._path} has no mediaID {quoted(media_id)}")
            return [self._by_id[media_id]]
        start, end = (_time(observation[key], where) for key in ("eventstart", "eventend"))
        timed = self._in_order.get(observation["deploymentid"], [])
        first = bisect_left(timed, start, key=lambda each: each[0])
        return [row for _, row in timed[first : bisect_right(timed, end, key=lambda each: each[0])]]

    @cached_property
    def _in_order(self) -> dict[str, list[tuple[datetime, Record]]]:
        timed = defaultdict(list)
        for number, row in self._rows:
            timed[row["deploymentid"]].append((_time(row["timestamp"], f"{self._path}: row {number}"), row))
        return {key: sorted(media, key=lambda each: each[0]) for key, media in timed.items()}


def parse_time(cell: str) -> datetime | None:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        return None


def _time(cell: str, where: str) -> datetime:
    time = parse_time(cell)
    if time is None or time.tzinfo is None:
        raise UsageError(f"{where}: {quoted(cell)} is not a time with its zone, such as 2025-05-02T12:10:00Z")
    return time
