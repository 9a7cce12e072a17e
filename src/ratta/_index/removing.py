"""Dropping images from an index."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ratta._base.errors import ImageError, RattaError, UsageError
from ratta._base.parts import group_of, split_name
from ratta._base.work import batched, counted, log, progress
from ratta._index import origins
from ratta._index.store import ID, Store
from ratta._inputs.files.folders import IMAGE_SUFFIXES, is_hidden
from ratta._inputs.images.decoder import file_id

_THUMBNAILS_AT_ONCE = 4096


def remove(
    store: Store,
    names: Sequence[str],
    missing: bool,
    approve: Callable[[int, int], None] | None = None,
) -> int:
    """`names` are ids, files and folders. Gives how many images were dropped.

    `approve` is told how many are about to go, and of how many. It may raise, and then none does.
    """
    if not all(names):
        raise UsageError("an empty text names nothing to remove")
    wanted = {
        name if ID.fullmatch(name) else origins.absolute(os.path.expanduser(name)): name for name in names
    }
    with store.place.sole_writer():
        search = _Search(store, set(wanted))
        doomed = search.by_name()
        copies = search.by_content() - doomed
        if unmatched := [name for key, name in wanted.items() if key not in search.matched]:
            raise UsageError(f"nothing in the index matches {unmatched[0]}, so nothing was removed")
        if copies:
            log.info("Found %s by content, indexed under another path.", counted(len(copies), "image"))
        doomed |= copies
        if missing:
            doomed |= _without_file(store)
        if approve:
            approve(len(doomed), store.count())
        if doomed:
            _erase(store, sorted(doomed))
    return len(doomed)


class _Search:
    """For the images that some ids and absolute paths stand for."""

    def __init__(self, store: Store, wanted: set[str]) -> None:
        self.matched: set[str] = set()
        self._store = store
        self._wanted = wanted
        self._files_found: set[str] = set()
        self._suffixes = set(IMAGE_SUFFIXES)

    def by_name(self) -> set[str]:
        found = set()
        for image_id, source in _rows(self._store) if self._wanted else ():
            file, _ = split_name(source)
            self._suffixes.add(_suffix(file))
            container = origins.container_of(file)
            if hits := self._wanted & {image_id, source, container, *map(str, Path(container).parents)}:
                found.add(image_id)
                self.matched |= hits
                self._files_found.add(container)
        return found

    def by_content(self) -> set[str]:
        """After `by_name`, so that only the files which the index does not know by their path are read."""
        files = [(name, file) for name in self._wanted for file in self._files_under(name)]
        names_by_group: dict[str, set[str]] = {}
        with progress("Looking for copies", len(files), "file") as bar:
            for name, file in files:
                if file not in self._files_found:
                    with suppress(ImageError):
                        names_by_group.setdefault(group_of(file_id(file)), set()).add(name)
                bar.update()
        found = set()
        for image_id, _ in _rows(self._store) if names_by_group else ():
            if hits := names_by_group.get(group_of(image_id)):
                found.add(image_id)
                self.matched |= hits
        return found

    def _files_under(self, name: str) -> Iterator[str]:
        if ID.fullmatch(name):
            return
        if os.path.isfile(name):
            yield name
        for folder, folders, files in os.walk(name):
            folders[:] = [each for each in folders if not is_hidden(each)]
            likely = (each for each in files if _suffix(each) in self._suffixes and not is_hidden(each))
            yield from filter(os.path.isfile, (os.path.join(folder, each) for each in likely))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _rows(store: Store) -> Iterator[tuple[str, str]]:
    with progress("Checking", store.count()) as bar:
        for block in store.scan(["id", "source"]):
            for image_id, source in zip(*block.to_pydict().values(), strict=True):
                yield image_id, os.fsdecode(source)
                bar.update()


def _without_file(store: Store) -> set[str]:
    lost = [image_id for image_id, source in _rows(store) if not origins.holds(source, image_id)]
    # An imported vector has no thumbnail, and never had a file here.
    return {
        image_id
        for some in batched(lost, _THUMBNAILS_AT_ONCE)
        for image_id, jpeg in store.find(some, "thumbnail").items()
        if jpeg
    }


def _erase(store: Store, ids: list[str]) -> None:
    store.delete(ids)
    try:
        store.erase()
    except RattaError as error:
        raise RattaError(f"{error}; the images are removed, and `ratta index compact` erases them") from None
