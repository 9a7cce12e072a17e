"""What `index add` reads: image files, tar shards and parquet files, from folders and from URLs."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.parts import part_name, split_name
from ratta._base.work import batched
from ratta._index.rows import Embedder, Item, Row
from ratta._index.sources import captions, parquet, shards
from ratta._inputs.files import urls
from ratta._inputs.files.folders import IMAGE_SUFFIXES, ImageFiles, PathInput, is_hidden
from ratta._inputs.files.splitting import WHOLE_FILES, Splitter, Splitting

_ARCHIVES = (*shards.SUFFIXES, ".parquet")
_FILES_PER_JOB = 64

Entry = str | dict[str, str]
"""A name, or a file that could not be split, with the cause. A cluster sends it as JSON."""


class Sources:
    """Building one checks that they exist."""

    def __init__(
        self,
        sources: Iterable[PathInput],
        exclude: Iterable[PathInput] = (),
        splitting: Splitting = WHOLE_FILES,
    ) -> None:
        self._named = [os.fspath(source) for source in sources]
        self._remote = [name for url in filter(urls.is_url, self._named) for name in _listed(url)]
        local = [name for name in self._named if not urls.is_url(name)]
        self.files = ImageFiles(local, exclude, archives=_ARCHIVES, kinds=splitting.kinds)
        if splitting.gives_parts and (self._remote or self.files.archives):
            raise UsageError(
                "frames, pages, tiles and boxes are read from local files, not from archives or URLs"
            )
        self._splitter = Splitter(splitting, self.files)
        self._has_parts = splitting.gives_parts or self.files.videos > 0

    def __len__(self) -> int:
        return len(self.files) + len(self._remote)

    def __iter__(self) -> Iterator[Entry]:
        for name in self.files:
            # img2dataset leaves a parquet file of notes beside each shard.
            if name in self._named or not parquet.is_imageless(name):
                yield from self._parts(name)
        yield from self._remote

    def _parts(self, path: str) -> list[Entry]:
        try:
            return [part_name(path, part) for part in self._splitter.parts(path)]
        except ImageError as error:
            return [{"name": path, "fault": str(error)}]

    @property
    def images(self) -> int | None:
        """How many there are, if that is known without reading them."""
        has_archives = self.files.archives or any(map(_is_archive, self._remote))
        return None if has_archives or self._has_parts else len(self)

    def jobs(self) -> Iterator[list[Entry]]:
        """Shares of the work for a cluster: an archive, or a few files."""
        for archives, names in groupby(self, _is_archive):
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


def _is_archive(name: Entry) -> bool:
    return isinstance(name, str) and urls.shown(name).lower().endswith(_ARCHIVES)
