"""XMP side-cars, beside the images or in a mirror of their folders."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ratta._base.errors import RattaError, UsageError
from ratta._base.files import write_bytes
from ratta._base.parts import group_of, split_name
from ratta._inputs.files.folders import IMAGE_SUFFIXES, RAW_AND_VIDEO_SUFFIXES
from ratta._outputs.records import legible
from ratta._outputs.xmp import EMPTY_PACKET, with_keywords
from ratta._project.exports.answers import check_folder, common_folder, for_each_file
from ratta._project.project import Project
from ratta._project.snapshot import Answer

_SUFFIXES = (".xmp", ".XMP")
_MEDIA_SUFFIXES = IMAGE_SUFFIXES | RAW_AND_VIDEO_SUFFIXES


def to_side_cars(project: Project, output: Path) -> int:
    check_folder(output)
    snapshot = project.snapshot()
    answers = list(snapshot.answers())
    mirrored = _mirrored_folder(output, answers)
    stems_in = cache(_count_stems)
    by_file = defaultdict(list)
    for answer in answers:
        by_file[_file_of(answer)].append(answer)

    def write(answer: Answer) -> None:
        image = Path(split_name(answer.image)[0])
        folder = output / image.parent.relative_to(mirrored) if mirrored else image.parent
        keywords = _keywords(by_file[_file_of(answer)])
        owns_stem = stems_in(image.parent)[image.stem.casefold()] <= 1
        for name in _names(image, folder, owns_stem):
            _write(folder / name, image.with_name(name), keywords)

    done = for_each_file("Writing side-cars", snapshot, [parts[0] for parts in by_file.values()], write)
    return len(answers) - sum(len(by_file[_file_of(answer)]) for answer in done)


def _file_of(answer: Answer) -> tuple[str, str]:
    """With the id's share, since the index may hold an older picture of the same path."""
    return split_name(answer.image)[0], group_of(answer.id)


def _keywords(parts: Sequence[Answer]) -> list[str]:
    labels = [legible(each.label) for each in parts]
    authors = [f"ratta: by {each.by}" for each in parts]
    return list(dict.fromkeys(labels + authors))


def _mirrored_folder(output: Path, answers: Sequence[Answer]) -> Path | None:
    """The folder that `output` stands for. None if it holds the images itself."""
    archive = common_folder(answers)
    place = output.resolve()
    if archive is None or archive.resolve().is_relative_to(place):
        return None
    folders = {os.path.dirname(answer.image) for answer in answers if os.path.isabs(answer.image)}
    if any(Path(folder).resolve().is_relative_to(place) for folder in folders):
        raise UsageError(f"{output} holds only some of the images; name {archive}, or a new folder")
    return archive


def _count_stems(folder: Path) -> Counter[str]:
    return Counter(
        path.stem.casefold() for path in folder.iterdir() if path.suffix.lower() in _MEDIA_SUFFIXES
    )


def _names(image: Path, folder: Path, owns_stem: bool) -> list[str]:
    """The side-cars that it has, or else a new a.jpg.xmp. Adobe's a.xmp may be that of a.cr2 or a.png."""
    present = []
    for base in dict.fromkeys([image.name, image.stem] if owns_stem else [image.name]):
        spellings = (base + suffix for suffix in _SUFFIXES)
        present += [name for name in spellings if (folder / name).exists() or image.with_name(name).exists()]
    return present or [image.name + _SUFFIXES[0]]


def _write(target: Path, beside_image: Path, keywords: list[str]) -> None:
    start = next(filter(Path.exists, (target, beside_image)), None)
    try:
        if start and not start.is_file():
            raise RattaError("it is not a file")
        old = start.read_bytes() if start else EMPTY_PACKET
        new = with_keywords(old, keywords)
        if start == target and new == old:
            return
        if start == target and not os.access(target, os.W_OK):
            raise RattaError("it is read-only")
    except RattaError as error:
        raise RattaError(f"{start} was left as it is, because {error}") from None
    write_bytes(target, new)
