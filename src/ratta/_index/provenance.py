"""Where and when the images of an index were taken: their sites, times and bursts."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratta._core.arrays import Array
from ratta._core.bursts import MOST_IN_A_BURST, burst_numbers
from ratta._index.file_table import FileTable
from ratta._index.manifest import read_manifest
from ratta._index.store import Store

_SLASH = r"/\\" if os.name == "nt" else "/"
_FILE_NAME = rf"[{_SLASH}]?[^{_SLASH}]*$"
# A memory card's own folders say nothing of the place.
_CARD_FOLDERS = re.compile(r"/DCIM(/[^/]*)?$", re.IGNORECASE)
_FRAME = r"#t=(?P<seconds>\d+(?:\.\d+)?)$"
_PAGE_OR_REGION = r"[#&](page=\d+|xywh=[\d,]+)$"
_SITES = pa.schema({"id": pa.string(), "site": pa.string()})
_SHARE_IN_BURSTS = 0.3
_LEAST_BURSTS = 3


class Facts(NamedTuple):
    site: str | None
    taken: datetime | None
    """By the camera's clock, with no time zone."""
    burst: str | None
    """The site and the file's name of the burst's first image. None unless the index groups bursts."""


class Sites(NamedTuple):
    names: tuple[str, ...]
    """In alphabetical order."""
    numbers: Array
    """[images]: each one's place among `names`."""


class Provenance:
    """The facts of each row of a view. Each is worked out when it is first needed."""

    def __init__(
        self,
        sources: pa.Array,
        taken: Array | None = None,
        joined: pa.Array | None = None,
        gap: float | None = None,
    ) -> None:
        """`joined` are the sites that a table gave. With a `gap` in seconds, bursts are grouped."""
        self._sources = sources
        self._joined = pa.nulls(len(sources), pa.string()) if joined is None else joined
        self._gap = gap
        self.taken = np.full(len(sources), "NaT", "datetime64[ms]") if taken is None else taken
        """[images], with NaT where the file gives no time."""

    @cached_property
    def sites(self) -> Sites:
        """An image's site is that of the joined table, or else its folder's."""
        joined = self._joined.dictionary_encode()
        candidates = [*self._folder_sites.values(), *joined.dictionary.to_pylist()]
        own = joined.indices.fill_null(-1).to_numpy()
        chosen = np.where(own >= 0, own + len(self._folder_sites), self._folders[1])
        names = sorted({candidates[at] for at in np.unique(chosen).tolist()})
        places = {name: at for at, name in enumerate(names)}
        return Sites(tuple(names), np.array([places.get(name, -1) for name in candidates], np.int64)[chosen])

    @cached_property
    def bursts(self) -> Array | None:
        """[images]: the number of each one's burst, or None unless the index groups them."""
        return None if self._gap is None else burst_numbers(*self._cameras_and_seconds(), self._gap)

    @cached_property
    def seems_to_hold_bursts(self) -> bool:
        """Whether much of an archive that is not grouped comes in short runs of photos."""
        if self._gap is not None or np.isnat(self.taken).all():
            return False
        cameras, seconds = self._cameras_and_seconds()
        sizes = np.bincount(burst_numbers(cameras, np.where(np.isnan(self._frame_times), seconds, np.nan)))
        runs = sizes[(sizes > 1) & (sizes < MOST_IN_A_BURST)]
        return len(runs) >= _LEAST_BURSTS and bool(runs.sum() >= _SHARE_IN_BURSTS * sizes.sum())

    def facts(self, row: int, copy: str | None = None) -> Facts:
        """Return an image's facts. Give the path of a `copy` of it for the site of that copy's folder."""
        site = self.sites.names[self.sites.numbers[row]]
        if copy and not self._joined[row].is_valid:
            folder = re.sub(_FILE_NAME, "", copy, count=1)
            site = self._folder_sites.get(folder) or _site_names([*self._folders[0], folder])[-1]
        burst = None
        if self.bursts is not None:
            first = int(self._firsts[self.bursts[row]])
            burst = _legible(os.fsdecode(self._sources[first].as_py())[len(self._top) :].lstrip("/\\"))
        return Facts(site or None, self.taken[row].item(), burst)

    @cached_property
    def _folders(self) -> tuple[list[str], Array]:
        """The distinct folders, and [images] the number of each one's."""
        folders = pc.replace_substring_regex(self._sources, _FILE_NAME, "", max_replacements=1)
        encoded = folders.dictionary_encode()
        return list(map(os.fsdecode, encoded.dictionary.to_pylist())), encoded.indices.to_numpy().astype(
            np.int64
        )

    @cached_property
    def _top(self) -> str:
        return _common_folder([each.replace(os.sep, "/") for each in self._folders[0]])

    @cached_property
    def _folder_sites(self) -> dict[str, str]:
        """A folder's name, or the site that the table gave to all those of its images that it lists."""
        folders, numbers = self._folders
        names = _site_names(folders)
        pairs = pa.table({"folder": numbers, "site": self._joined}).drop_null()
        for each in pairs.group_by("folder").aggregate([("site", "distinct")]).to_pylist():
            if len(each["site_distinct"]) == 1:
                names[each["folder"]] = each["site_distinct"][0]
        return dict(zip(folders, names, strict=True))

    @cached_property
    def _frame_times(self) -> Array:
        return _frame_times(self._sources)

    @cached_property
    def _firsts(self) -> Array:
        """[bursts]: the row of each one's earliest image."""
        assert self.bursts is not None
        order = np.lexsort((pc.rank(self._sources).to_numpy(), self.taken, self.bursts))
        return order[np.unique(self.bursts[order], return_index=True)[1]]

    def _cameras_and_seconds(self) -> tuple[Array, Array]:
        """A camera is one folder of one site, or one video. Tiles, boxes and pages are in no burst."""
        seconds = (self.taken - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
        cameras = self._folders[1] * len(self.sites.names) + self.sites.numbers
        if (is_frame := ~np.isnan(self._frame_times)).any():
            videos = pc.replace_substring_regex(self._sources, _FRAME, "").dictionary_encode().indices
            cameras = np.where(is_frame, -1 - videos.to_numpy(), cameras)
            seconds = np.where(is_frame, self._frame_times, seconds)
        is_apart = pc.match_substring_regex(self._sources, _PAGE_OR_REGION).to_numpy(zero_copy_only=False)
        return cameras, np.where(is_apart, np.nan, seconds)


def site_table(images: Store) -> Store:
    return Store(images.place, "sites", _SITES)


def provenance_version(images: Store) -> tuple:
    """Return what changes with the facts, which retagging does without changing the images."""
    tables = (FileTable(images.place), site_table(images))
    return read_manifest(images.place).burst_gap, *(table.newest_version() for table in tables)


def read_provenance(images: Store, ids: pa.Array, sources: pa.Array) -> Provenance:
    """Look up the facts of some rows. A copy's clock may differ, so the time is that of the row's path."""
    files = FileTable(images.place, images.moves)
    taken = None
    if blocks := [each for each in files.scan(["source", "taken"], where="taken IS NOT NULL") if len(each)]:
        # While a changed file is being read it has two records, and the later one holds.
        known = pa.Table.from_batches(blocks)[::-1]
        places = pc.index_in(sources, known["source"].cast(sources.type).combine_chunks())
        taken = known["taken"].take(places).to_numpy()
        taken = taken + (np.nan_to_num(_frame_times(sources)) * 1000).astype("timedelta64[ms]")
    joined = pa.Table.from_batches(site_table(images).scan(_SITES.names), _SITES)
    sites = (
        joined["site"].take(pc.index_in(ids, joined["id"].cast(ids.type).combine_chunks())).combine_chunks()
    )
    return Provenance(sources, taken, sites, read_manifest(images.place).burst_gap)


def _frame_times(sources: pa.Array) -> Array:
    """Return [images]: the seconds from its video's start of each frame, and NaN for any other image."""
    texts = pc.struct_field(pc.extract_regex(sources, _FRAME), "seconds")
    return texts.cast(pa.large_string()).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _site_names(folders: Sequence[str]) -> list[str]:
    """Name each folder by the way to it from the deepest one that holds them all, or by its own name."""
    paths = [_CARD_FOLDERS.sub("", each.replace(os.sep, "/")) for each in folders]
    top = _common_folder(paths)
    return [_legible(path[len(top) :].strip("/") or top.rpartition("/")[2]) for path in paths]


def _common_folder(folders: Sequence[str]) -> str:
    """Unlike `os.path.commonpath`, this takes URLs and any mix of drives."""
    levels = zip(*(each.split("/") for each in folders), strict=False)
    return "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _legible(name: str) -> str:
    return name.replace(os.sep, "/").encode(errors="replace").decode()
