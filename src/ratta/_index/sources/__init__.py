"""What `index add` reads: image files, tar shards and parquet files, from folders and from URLs."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.parts import split_name
from ratta._base.work import batched, log
from ratta._index.folders import Flags, Folders, common_folder, flags_of, is_within, merged_flags
from ratta._index.rows import Embedder, Item, Row
from ratta._index.sources import captions, parquet, shards
from ratta._inputs.files import urls
from ratta._inputs.files.folders import IMAGE_SUFFIXES, ImageFiles, PathInput, is_hidden
from ratta._inputs.files.patterns import expanded
from ratta._inputs.files.splitting import WHOLE_FILES, Splitter, Splitting
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

_ARCHIVES = (*shards.SUFFIXES, ".parquet")
_FILES_PER_JOB = 64

Entry = str | dict[str, str]
"""A name, or a file that could not be split, with the cause. A cluster sends it as JSON."""


class SourceGroup(NamedTuple):
    """Local files that are split in one way."""

    files: ImageFiles
    splitter: Splitter
    signature: str
    """A text that changes with anything that changes how a file is cut."""
    cuts: bool
    is_asked: bool
    """Whether the user said how to cut them this time, and not only on an earlier run."""


class Sources:
    """Building one checks that they exist."""

    def __init__(
        self,
        sources: Iterable[PathInput],
        exclude: Iterable[PathInput] = (),
        splitting: Splitting = WHOLE_FILES,
        remembered: Folders | None = None,
        rendering: Rendering = AUTOMATIC,
    ) -> None:
        """A folder is split as `remembered` says, but for what `splitting` asks."""
        named = [os.fspath(source) for source in sources]
        self._rendering = rendering
        self._named = set(named)
        self._remote = [name for url in filter(urls.is_url, named) for name in _listed(url)]
        self._asked = flags_of(splitting)
        self._is_asked = splitting.gives_parts or splitting.tiles == 0
        paths = list(expanded(name for name in named if not urls.is_url(name)))
        self.local = [os.path.abspath(split_name(path)[0]) for path in paths]
        self.folders = list(filter(os.path.isdir, self.local))
        self.groups = list(self._grouped(paths, list(exclude), remembered or Folders()))
        if splitting.gives_parts and (self._remote or any(each.files.archives for each in self.groups)):
            raise UsageError(
                "frames, pages, tiles and boxes are read from local files, not from archives or URLs"
            )

    def __len__(self) -> int:
        return sum(len(group.files) for group in self.groups) + len(self._remote)

    def names(self) -> Iterator[tuple[str, SourceGroup | None]]:
        """Give each file and URL, with its group if it is a local image."""
        for group in self.groups:
            for name in group.files:
                if not is_archive(name):
                    yield name, group
                # img2dataset leaves a parquet file of notes beside each shard.
                elif name in self._named or not parquet.is_imageless(name):
                    yield name, None
        yield from ((url, None) for url in self._remote)

    @property
    def images(self) -> int | None:
        """How many there are, if that is known without reading them."""
        is_unknown = any(each.cuts or each.files.archives or each.files.videos for each in self.groups)
        return None if is_unknown or any(map(is_archive, self._remote)) else len(self)

    def remembered_in(self, folders: Folders) -> Folders:
        for folder in self.folders:
            flags = merged_flags(folders.flags_of(folder), self._asked)
            folders = folders.with_folder(folder, flags, self._is_asked)
        files = set(self.local).difference(self.folders)
        around = common_folder(map(os.path.dirname, files))
        return folders.with_files_in(around) if around else folders

    def _grouped(
        self, paths: list[str], exclude: list[PathInput], remembered: Folders
    ) -> Iterator[SourceGroup]:
        inner = [
            each.path
            for each in (() if self._is_asked else remembered.folders)
            if each.path not in self.folders and os.path.isdir(each.path)
            if any(
                is_within(each.path, top) and each.flags not in ({}, remembered.flags_of(top))
                for top in self.folders
            )
        ]
        by_flags: dict[str, list[str]] = defaultdict(list)
        for path in (*paths, *inner):
            flags = merged_flags(remembered.flags_of(os.path.abspath(path)), self._asked)
            by_flags[json.dumps(flags, sort_keys=True)].append(path)
        for text, some in by_flags.items():
            flags = json.loads(text)
            if "boxes" in flags.keys() - self._asked.keys() and not os.path.isfile(flags["boxes"]):
                log.warning(
                    "Passed over %s, which was indexed with boxes; name their file with --boxes.", some[0]
                )
                continue
            splitting = Splitting(**flags)
            files = ImageFiles(some, [*exclude, *inner], archives=_ARCHIVES, kinds=splitting.kinds)
            yield SourceGroup(
                files,
                Splitter(splitting, files, self._rendering),
                _signature(flags),
                splitting.gives_parts,
                self._is_asked,
            )


def check_sources(names: Iterable[str]) -> None:
    """Refuse a local source that does not exist."""
    list(expanded(name for name in names if not urls.is_url(name)))


def _signature(flags: Flags) -> str:
    cutting = {name: value for name, value in flags.items() if name != "raw"}
    if "boxes" in cutting:
        cutting["boxes"] = os.path.getmtime(cutting["boxes"]), os.path.getsize(cutting["boxes"])
    return json.dumps(cutting, sort_keys=True)


def jobs_of(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Share out the work for a cluster: an archive, or a few files."""
    for archives, names in groupby(entries, is_archive):
        yield from batched(map(_absolute, names), 1 if archives else _FILES_PER_JOB)


def embed_sources(names: Iterable[Entry], embedder: Embedder) -> Iterator[Row]:
    return embedder.rows(item for name in names for item in _items(name))


def _absolute(entry: Entry) -> Entry:
    return os.path.abspath(entry) if isinstance(entry, str) and not urls.is_url(entry) else entry


def _items(name: Entry) -> Iterator[Item]:
    if isinstance(name, dict):
        yield Item(name["name"], ImageError(name["fault"]))
        return
    source = urls.shown(name)
    try:
        if source.lower().endswith(shards.SUFFIXES):
            yield from shards.items(name)
        elif source.lower().endswith(".parquet"):
            yield from parquet.items(name)
        elif urls.is_url(name):
            with urls.opened(name) as file:
                yield Item(source, shards.read_image(file), captions.beside(name))
        else:
            yield Item(name, name, captions.beside(split_name(name)[0]))
    except RattaError as error:
        yield Item(source, ImageError(str(error)))
    except Exception as error:  # Each file system and each format has errors of its own.
        yield Item(source, ImageError(f"cannot be read ({urls.cause(error, name)})"))


def _listed(url: str) -> list[str]:
    names = urls.expand(url)
    if len(names) == 1:
        return names
    return [
        name
        for name in names
        if not is_hidden(os.path.basename(name))
        and urls.shown(name).lower().endswith((*_ARCHIVES, *IMAGE_SUFFIXES))
        and not parquet.is_imageless(name)
    ]


def is_archive(name: Entry) -> bool:
    return isinstance(name, str) and urls.shown(name).lower().endswith(_ARCHIVES)
