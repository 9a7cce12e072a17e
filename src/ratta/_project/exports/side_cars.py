"""XMP side-cars, beside the images or in a mirror of their folders."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ratta._base.errors import RattaError, UsageError
from ratta._base.files import write_bytes
from ratta._base.parts import split_name
from ratta._base.work import progress
from ratta._inputs.files.folders import IMAGE_SUFFIXES
from ratta._inputs.images.raw import RAW_SUFFIXES
from ratta._inputs.images.video import VIDEO_SUFFIXES
from ratta._outputs.copies import is_member
from ratta._outputs.embedded_xmp import embedded_packet
from ratta._outputs.xmp import keyword_for, with_keywords
from ratta._project.answers import ImageAnswer
from ratta._project.exports.export import Export, check_folder, classes_of

_SUFFIXES = (".xmp", ".XMP")
_DEVELOPED_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif", ".hif")
"""What a camera writes beside a RAW file, of the same exposure."""
_MEDIA_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES
_LONGEST_NAME_BYTES = 255
_FOLDERS_HELD = 64


class SideCar(NamedTuple):
    name: str
    picture: Path
    """The file whose own metadata a new side-car must repeat, since programs read it in place of those."""
    rivals: Sequence[str] = ()
    """The side-cars that a new one would hide, and so starts from."""


def to_side_cars(export: Export) -> None:
    output = export.output
    mirrored = _mirrored_folder(export)
    if mirrored:
        check_folder(output)
    media_in = lru_cache(_FOLDERS_HELD)(_media_by_stem)

    def write(answers: Sequence[ImageAnswer]) -> None:
        export.check_unchanged(answers[0])
        image = Path(split_name(answers[0].image)[0])
        if is_member(str(image)):
            raise RattaError("it lies in a zip file, where no side-car can")
        folder = output / image.parent.relative_to(mirrored) if mirrored else image.parent
        namesakes = [path for path in media_in(image.parent)[image.stem.casefold()] if path != image]
        keywords = [keyword_for(name) for each in answers for name in classes_of(each)] + [
            f"ratta: by {each.by}" for each in answers
        ]
        for side_car in list(_side_cars(image, namesakes, folder)):
            _write(side_car, folder, list(dict.fromkeys(keywords)))

    with progress("Writing side-cars", len(export.snapshot.images)) as bar:
        for answers in export.answers_by_file():
            export.attempt(partial(write, answers), *answers)
            bar.update(len(answers))


def _mirrored_folder(export: Export) -> Path | None:
    """Return the folder that the output stands for, or None if it holds the images itself."""
    archive = export.archive
    place = export.output.resolve()
    if archive is None or archive.resolve().is_relative_to(place):
        check_folder(archive or place)
        return None
    folders = {os.path.dirname(name) for name in export.names() if os.path.isabs(name)}
    if any(Path(folder).resolve().is_relative_to(place) for folder in folders):
        raise UsageError(f"{export.output} holds only some of the images; name {archive}, or a new folder")
    return archive


def _media_by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _MEDIA_SUFFIXES:
            found[path.stem.casefold()].append(path)
    return found


def _side_cars(image: Path, namesakes: Sequence[Path], folder: Path) -> Iterator[SideCar]:
    """darktable and digiKam read `a.jpg.xmp`. Lightroom reads `a.xmp`, and only for a RAW file."""

    def present(base: str) -> list[str]:
        names = (base + suffix for suffix in _SUFFIXES)
        return [name for name in names if any(os.path.exists(each / name) for each in (folder, image.parent))]

    suffix = image.suffix.lower()
    # The clip of a Live Photo, and the RAW file of a JPEG, are the same photo.
    if suffix not in VIDEO_SUFFIXES:
        namesakes = [path for path in namesakes if path.suffix.lower() not in VIDEO_SUFFIXES]
    twins = [
        path for path in namesakes if path.suffix.lower() in RAW_SUFFIXES and suffix in _DEVELOPED_SUFFIXES
    ]
    owns_stem = len(twins) == len(namesakes)
    raw = image if suffix in RAW_SUFFIXES else next(iter(twins), None)

    own = present(image.name)
    adobes = present(image.stem) if owns_stem and image.stem != image.name else []
    is_too_long = len(os.fsencode(image.name + _SUFFIXES[0])) > _LONGEST_NAME_BYTES
    yield from (SideCar(name, image) for name in own + adobes)
    yield from (SideCar(name, twin) for twin in twins for name in present(twin.name))
    if not own and (twins or not adobes) and not (is_too_long and owns_stem):
        yield SideCar(image.name + _SUFFIXES[0], image, adobes)
    if owns_stem and not adobes and (raw or is_too_long):
        yield SideCar(image.stem + _SUFFIXES[0], raw or image, present((raw or image).name))


def _write(side_car: SideCar, folder: Path, keywords: list[str]) -> None:
    target = folder / side_car.name
    homes = (folder, side_car.picture.parent)
    own = next((home / side_car.name for home in homes if (home / side_car.name).exists()), None)
    rivals = (home / name for name in side_car.rivals for home in homes)
    start = own or next(filter(Path.exists, rivals), None)
    try:
        if start and not start.is_file():
            raise RattaError("it is not a file")
        old = start.read_bytes() if start else None
        new = with_keywords(
            old if own and old is not None else embedded_packet(side_car.picture, old), keywords
        )
        if start == target and new == old:
            return
        if start == target and not os.access(target, os.W_OK):
            raise RattaError("it is read-only")
    except RattaError as error:
        raise RattaError(f"{start} was left as it is, because {error}") from None
    write_bytes(target, new)
