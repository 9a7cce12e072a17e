"""Putting each image into the folder for its label. Only ratta's own unchanged copies are ever moved."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from ratta._base.errors import ImageError, RattaError, UsageError, first_line
from ratta._base.parts import WHOLE, split_name
from ratta._base.prediction import Prediction
from ratta._base.work import counted, log
from ratta._inputs.classes.folder_names import folder_name, folder_names, numbered
from ratta._inputs.files.zips import open_bytes
from ratta._inputs.images.identities import sample_checksum, sample_id
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._inputs.labels.class_folders import Placements, digest
from ratta._outputs.copies import copy_name, is_disk_fault, is_member, write_copy
from ratta._outputs.part_fields import name_of
from ratta._outputs.sorted_folder import Copies

_NUMBER = re.compile(r"(?: \([0-9]+\))+\Z")
_LONGEST_NAME_BYTES = 240
_LEFT = (
    "Left %s outside the answer's folder, such as %s: ratta moves only the copies that it recorded, and not "
    "what a person or an earlier release put there. For the answers alone, sort into a new folder."
)


class Sorter:
    """Puts images into class folders. Leaving it as a context says what was moved, and what was not."""

    def __init__(self, root: Path, labels: Iterable[str], link: bool, for_export: bool = False) -> None:
        """For an export, equal files get one copy, whose name any system accepts."""
        nearest = next(folder for folder in (root, *root.absolute().parents) if folder.exists())
        if not nearest.is_dir():
            raise UsageError(f"cannot sort into {root}: it is a file, or under one")
        self._root = root
        self._link = link
        self._for_export = for_export
        self._moved = 0
        self._vacated: set[Path] = set()
        self._left: dict[str, Path] = {}
        """For an image, a file outside its answer's folder that may not be moved."""
        self.folders = {label: root / name for label, name in folder_names(labels).items()}
        self.record = Placements(root)

    def __enter__(self) -> "Sorter":
        return self

    def __exit__(self, *error: object) -> None:
        for folder in self._vacated - set(self.folders.values()):
            with suppress(OSError):  # It is not empty.
                folder.rmdir()
        with suppress(OSError):  # The record is whole without this.
            self.record.tidy()
        if self._moved:
            log.info("Moved %s to another class's folder in %s.", counted(self._moved, "image"), self._root)
        if self._left:
            log.warning(_LEFT, counted(len(self._left), "image"), next(iter(self._left.values())))

    def place_answer(self, prediction: Prediction, rendering: Rendering = AUTOMATIC) -> None:
        """A clip or stack is placed once, by the answer for all its frames."""
        is_frame = prediction.region is None and (prediction.time, prediction.page) != (None, None)
        if not is_frame:
            self.place(name_of(prediction), prediction.label, rendering)

    def place(
        self,
        image: str,
        label: str | None,
        rendering: Rendering = AUTOMATIC,
        image_id: str | None = None,
        copies: list[Path] | None = None,
    ) -> None:
        """Where a person has put an image, it stays, and it gets no second home.

        An export knows its images' ids and their `copies`, whose bytes may differ by their tags.
        """
        folder = self.folder_for(label)
        try:
            copies = copies or self.copies_of(image)
            theirs = [path for path in copies if not self.record.holds(path) or _is_source(path, image)]
            homes = [self.folder_of(path) for path in theirs]
            if elsewhere := [path for path, home in zip(theirs, homes, strict=True) if home != folder]:
                self._left[image] = elsewhere[0]
            if homes and folder not in homes:
                folder = homes[0]
            for path in [each for each in copies if each not in theirs and each.parent != folder]:
                self._move(path, folder, copies)
            if not (theirs or (self._for_export and copies) or _has_namesake(self._name(image), copies)):
                copies.append(self._write(image, image_id, folder, rendering))
        except (OSError, ImageError) as error:
            if is_disk_fault(error):
                raise
            raise RattaError(f"cannot put {image} into {folder}: {first_line(error)}") from None

    def folder_for(self, label: str | None) -> Path:
        """A group, or a set of classes, gets its folder when it is first met."""
        return self.folders.get(label) or self._root / folder_name(str(label))

    def copies_of(self, image: str) -> list[Path]:
        """Return every file of the class folders that shows it, whoever put it there."""
        if split_name(image)[1] != WHOLE:  # An earlier release knew a part by its file's checksum.
            return self._copies.of_part(sample_checksum(image)) or self._copies.of_part(sample_id(image))
        with open_bytes(image) as file:
            return self._copies.of_file(digest(image), file.seek(0, os.SEEK_END))

    def folder_of(self, path: Path) -> Path:
        """Return the class folder that holds a file, at any depth."""
        return self._root / path.relative_to(self._root).parts[0]

    @cached_property
    def _copies(self) -> Copies:
        return Copies([*self.folders.values(), *sorted(self.record.folders())])

    def _name(self, image: str) -> Path:
        """A long name is cut, to leave room for a number."""
        name = copy_name(image)
        if self._for_export or len(os.fsencode(name)) > _LONGEST_NAME_BYTES:
            return Path(folder_name(os.fsencode(name.stem).decode(errors="replace")) + name.suffix)
        return name

    def _write(self, image: str, image_id: str | None, folder: Path, rendering: Rendering) -> Path:
        target = _free_path(folder, self._name(image))
        if self._link and split_name(image)[1] == WHOLE and not is_member(image):
            target.symlink_to(Path(image).resolve())
        else:
            is_part = split_name(image)[1] != WHOLE
            write_copy(image, image_id or (sample_id(image) if is_part else ""), target, rendering)
        self.record.add(target)
        return target

    def _move(self, path: Path, folder: Path, copies: list[Path]) -> None:
        if _has_namesake(path, [each for each in copies if self.folder_of(each) == folder]):
            path.unlink()
        else:
            target = path.rename(_free_path(folder, Path(path.name)))
            copies.append(target)
            self.record.add(target)
        copies.remove(path)
        self.record.drop(path)
        self._vacated.add(path.parent)
        self._moved += 1


def _is_source(path: Path, image: str) -> bool:
    """A copy that is given as the input may be the only one that is left."""
    source = Path(split_name(image)[0])
    place = path.parent.resolve() / path.name
    return place in (source.resolve(), source.parent.resolve() / source.name)


def _has_namesake(name: Path, copies: Iterable[Path]) -> bool:
    return _unnumbered(name) in map(_unnumbered, copies)


def _unnumbered(path: Path) -> str:
    return _NUMBER.sub("", path.stem) + path.suffix


def _free_path(folder: Path, name: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / (numbered(name.stem, number) + name.suffix) for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))
