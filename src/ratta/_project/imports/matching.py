"""Finding the image of an index that an entry of a label file means."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, group_of, part_name, split_name
from ratta._base.samples import ID, Sample, group_key
from ratta._index.index import Index
from ratta._index.view import IndexView
from ratta._inputs.files.points import region_of_point
from ratta._inputs.images.part_images import part_id_in
from ratta._inputs.labels.class_folders import ids_of_copy
from ratta._inputs.labels.entries import LabelEntry
from ratta._inputs.labels.label_files import places
from ratta._project.images import held_in_parts

_RIVALS_LISTED = 2

Steps = tuple[str, ...]
Key = TypeVar("Key")


class NoSuchImageError(Exception):
    """An entry does not lead to one image of the index."""


class NotIndexedError(NoSuchImageError):
    """An entry leads to no image at all."""


class ImageFinder:
    """Finds the image that an entry means, by the surest sign that it has."""

    def __init__(
        self, index: Index, images: IndexView, aliases: Mapping[str, str | None], source: Path
    ) -> None:
        """Relative paths start beside `source`, or else in the working folder."""
        self._index = index
        self._view = images
        self._aliases = {former: present for former, present in aliases.items() if present}
        self._folder = os.path.abspath(source if source.is_dir() else source.parent)
        self._by_ending: dict[int, dict[Steps, list[Sample]]] = {}
        self._identify = cache(self._identified)
        self._ids_of_file = cache(lambda file: list(ids_of_copy(file)))  # A clip has many frames.
        self._places: dict[str, str] = {}
        self._places_are_folders = False
        self.matched_by_name = 0

    def prepare(self, entries: Sequence[LabelEntry]) -> None:
        """Look up at once what `entries` will ask for."""
        self._resolve(name for entry in entries for name in (entry.id, entry.path))
        if named := {entry.place.casefold() for entry in entries if entry.place and not entry.id}:
            folders = {os.path.dirname(image.source) for image in self._images}
            self._places_are_folders = any(named.intersection(_steps(each.casefold())) for each in folders)

    def present_id(self, stated: str) -> str:
        """Return the id that an image has now, given one that it had in an export."""
        stated = stated.lower() if ID.fullmatch(stated.lower()) else stated
        return self._aliases.get(stated, stated)

    def id_shown_in(self, path: str) -> str | None:
        with suppress(NoSuchImageError):
            return found if (found := self._identify(path)) in self._by_id else None
        return None

    def ids_of_copy(self, path: str) -> Iterator[str | None]:
        yield self.id_shown_in(path)
        yield from ids_of_copy(path)

    def find(self, entry: LabelEntry) -> Sample:
        for name in (entry.path, *entry.other_paths):
            with suppress(NotIndexedError):
                return self._at_point(entry) if entry.point else self._find(entry._replace(path=name))
        raise NotIndexedError(f"{entry.path} is not in the index")

    def _find(self, entry: LabelEntry) -> Sample:
        stated = self._by_id.get(self.present_id(entry.id))
        if stated and stated.source == entry.path:
            return stated
        named = self._named(entry.path)
        if stated:
            if named and not any(_fits(stated.id, image) for image in named):
                raise NoSuchImageError(
                    f"the id and the path disagree: the id is {stated.source}, not {entry.path}"
                )
            return stated
        if not named:
            if parts := self._parts_of(entry.path):
                raise NoSuchImageError(held_in_parts(entry.path, [image.source for image in parts]))
            raise NotIndexedError
        if ID.fullmatch(entry.id.lower()):  # Any other id is the user's own numbering.
            raise NoSuchImageError(f"the id and the path disagree: {entry.path} has another id in the index")
        return self._by_id[self._one_of(named, entry, lambda image: image.id)[0].id]

    def _one_of(self, named: list[Sample], entry: LabelEntry, key: Callable[[Sample], str]) -> list[Sample]:
        """Narrow some namesakes down to those of one picture or file, which `key` tells apart."""
        is_beside = os.path.isfile(split_name(self._paths(entry.path)[0])[0])
        is_whole_path = os.path.isabs(entry.path) or any(
            entry.path in (each.id, each.source) for each in named
        )
        if entry.place and not is_whole_path:
            named = self._at_place(named, entry, is_beside)
        rivals = {key(image): image.source for image in named}
        if len(rivals) > 1:
            raise NoSuchImageError(
                f"{entry.path} is ambiguous: it fits {len(rivals):,} images of the index, such as "
                f"{', '.join(list(rivals.values())[:_RIVALS_LISTED])}; give the whole path or the id"
            )
        self.matched_by_name += len(_steps(entry.path)) == 1 and not (is_beside or is_whole_path)
        return named

    def _at_place(self, named: list[Sample], entry: LabelEntry, is_beside: bool) -> list[Sample]:
        """Cameras all count from IMG_0001, so a namesake in another station's folder is another photo."""
        place = entry.place.casefold()
        if there := [image for image in named if place in _steps(image.source.casefold())[:-1]]:
            return there
        if is_beside and len(_steps(entry.path)) > 1:
            return named
        parents = () if is_beside else Path(named[0].source).parents
        is_folder = self._places_are_folders or any(os.path.isdir(each / entry.place) for each in parents)
        if is_folder and entry.is_remote:
            raise NotIndexedError
        if is_folder:
            raise NoSuchImageError(f"{entry.place}/{entry.path} is not in the index")
        if (other := self._places.setdefault(named[0].source, entry.place)) != entry.place:
            raise NoSuchImageError(
                f"{entry.path} is ambiguous: both {other!r} and {entry.place!r} have a file of that name"
            )
        return named

    def _at_point(self, entry: LabelEntry) -> Sample:
        """Find the region that was cut around a point."""
        parts = self._parts_of(entry.path)
        if not parts and not self._named(entry.path):
            raise NotIndexedError
        x, y = entry.point or (0, 0)
        parts = self._one_of(parts, entry, lambda image: group_key(image.id)) if parts else []
        ids = {region: image.id for image in parts if (region := split_name(image.source)[1].region)}
        if (region := region_of_point(y, x, ids)) is None:
            raise NoSuchImageError(
                f"the index holds no region of {entry.path} around row {y}, column {x}; "
                "index the images with this table as --boxes"
            )
        return self._by_id[ids[region]]

    def _named(self, name: str) -> list[Sample]:
        """Return every image that a cell may mean. No file is read while its path settles the matter."""
        if image := self._by_id.get(self.present_id(name)):
            return [replace(image, source=name)]
        if len(as_indexed := self._by_source.get(name, [])) == 1:
            return as_indexed
        path, part = split_name(name)
        if part != WHOLE and any(map(os.path.isfile, self._paths(name))):
            path, part = name, WHOLE
        name = part_name(path, part)
        paths = self._paths(name)
        at_paths = _distinct(
            image for path in (name, *paths) for image in self._by_source.get(_composed(path), ())
        )
        # A file beside the label file comes before an indexed one in the working folder.
        if len(at_paths) == 1 and _composed(paths[0]) in self._by_source:
            return at_paths
        files = list(filter(os.path.isfile, self._paths(path)))
        if not files:
            return at_paths or self._ending_in(_steps(name)) or self._by_stem.get(name, [])
        shown = {self._identify(part_name(file, part)): file for file in files}
        if copies := [
            replace(self._by_id[key], source=part_name(file, part))
            for key, file in shown.items()
            if key and key in self._by_id
        ]:
            return copies
        # The file is another picture than its namesakes, unless the index never saw their bytes.
        return at_paths or [image for image in self._ending_in(_steps(name)[-1:]) if image.imported]

    def _identified(self, name: str) -> str | None:
        """Return the id of the picture in a file. An exported part is a PNG that holds its id."""
        if part_id := part_id_in(name):
            self._resolve([part_id])
            if (present := self.present_id(part_id)) in self._by_id:
                return present
        try:
            return self._index.identify(name)
        except ImageError as error:
            raise NoSuchImageError(f"{name}: {error}") from None

    def _resolve(self, stated: Iterable[str]) -> None:
        if former := {
            each for each in map(str.lower, stated) if ID.fullmatch(each) and each not in self._by_id
        }:
            self._aliases |= self._index.resolve(former)

    def _paths(self, name: str) -> list[str]:
        return list(dict.fromkeys(map(os.path.abspath, places(name, self._folder))))

    def _parts_of(self, name: str) -> list[Sample]:
        """Return the frames, tiles or boxes of the file that a cell means."""
        ending = _steps(name)
        namesakes = self._parts_by_file_name.get(ending[-1:], [])
        if files := list(filter(os.path.isfile, self._paths(name))):
            groups = {group_of(each) for file in files for each in self._ids_of_file(file) if each}
            paths = set(map(_steps, files))
            return [image for steps, image in namesakes if steps in paths or group_of(image.id) in groups]
        return [image for steps, image in namesakes if steps[-len(ending) :] == ending]

    def _ending_in(self, ending: Steps) -> list[Sample]:
        depth = len(ending)
        if depth not in self._by_ending:
            self._by_ending[depth] = _grouped(self._images, lambda image: _steps(image.source)[-depth:])
        return self._by_ending[depth].get(ending, [])

    @cached_property
    def _by_id(self) -> dict[str, Sample]:
        return {image.id: image for image in self._view.all_samples()}

    @cached_property
    def _images(self) -> list[Sample]:
        return [*self._by_id.values(), *self._copies()]

    def _copies(self) -> Iterator[Sample]:
        for image_id, (_, *names) in self._index.copies().items():
            yield from (Sample(image_id, name) for name in names if image_id in self._by_id)

    @cached_property
    def _by_source(self) -> dict[str, list[Sample]]:
        return _grouped(self._images, lambda image: _composed(image.source))

    @cached_property
    def _by_stem(self) -> dict[str, list[Sample]]:
        return _grouped(self._images, lambda image: os.path.splitext(_steps(image.source)[-1])[0])

    @cached_property
    def _parts_by_file_name(self) -> dict[Steps, list[tuple[Steps, Sample]]]:
        """The parts of files, each with the steps of its file's path."""
        found = defaultdict(list)
        for image in self._images:
            path, part = split_name(image.source)
            if part != WHOLE:
                steps = _steps(path)
                found[steps[-1:]].append((steps, image))
        return found


def _grouped(images: Iterable[Sample], key: Callable[[Sample], Key]) -> dict[Key, list[Sample]]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image)].append(image)
    return groups


def _fits(image_id: str, named: Sample) -> bool:
    """A row may give a part's id beside the path of its whole file."""
    is_of_that_file = group_key(image_id) == group_key(named.id)
    return image_id == named.id or (is_of_that_file and split_name(named.source)[1] == WHOLE)


def _distinct(images: Iterable[Sample]) -> list[Sample]:
    return list({image.id: image for image in images}.values())


def _composed(path: str) -> str:
    """macOS stores an accent apart from its letter, and a keyboard types them as one."""
    return unicodedata.normalize("NFC", path)


def _steps(path: str) -> Steps:
    """Cut a path into its folders and its name. A zip counts as a folder."""
    path = _composed(path).replace("\\", "/").replace(".zip#", ".zip/")
    return tuple(part for part in path.split("/") if part != ".")
