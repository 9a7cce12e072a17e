"""How the benchmarks lie on disk. Each reader gives the class names in label order, and the test images."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._base.files import read_text
from ratta._inputs.files.folders import ImageFiles
from ratta._inputs.labels.labelled import LabelledItem

_FACES_EASY = 252
"""The label of the class that is left out of Caltech256."""


@dataclass(frozen=True)
class DataFolders:
    root: Path
    folder: Path
    images: Path
    split: str
    source: str
    """Where the split file comes from."""

    def text(self, name: str | Path) -> str:
        if not (path := self.folder / name).is_file():
            raise UsageError(f"{path} is missing; get it from {self.source}")
        return read_text(path)

    def lines(self, name: str | Path) -> list[str]:
        return [line.strip() for line in self.text(name).splitlines() if line.strip()]

    def pairs(self, name: str | Path) -> dict[str, str]:
        return dict(line.split(maxsplit=1) for line in self.lines(name))


Split = tuple[list[str], list[LabelledItem]]
Layout = Callable[[DataFolders], Split]


def split_json(place: DataFolders) -> Split:
    parts = json.loads(place.text(place.split))
    names = {label: name for rows in parts.values() for _, label, name in rows}
    items = [LabelledItem(str(place.images / path), label) for path, label, _ in parts["test"]]
    return [names[label] for label in range(len(names))], items


def caltech256(place: DataFolders) -> Split:
    names, items = split_json(place)
    del names[_FACES_EASY : _FACES_EASY + 1]
    names = [re.sub(r"^\d+\.|-101$", "", name) for name in names]
    kept = []
    for item in items:
        if item.label < _FACES_EASY:
            kept.append(item)
        elif item.label > _FACES_EASY:
            kept.append(LabelledItem(item.path, item.label - 1))
    return names, kept


def aircraft(place: DataFolders) -> Split:
    variants = place.pairs(place.split)
    names = place.lines("variants.txt")
    items = [
        LabelledItem(str(place.images / f"{key}.jpg"), names.index(name)) for key, name in variants.items()
    ]
    return names, items


def resisc45(place: DataFolders) -> Split:
    classes = {file: file.rpartition("_")[0] for file in place.lines(place.split)}
    names = sorted(set(classes.values()))
    items = [
        LabelledItem(str(place.images / name / file), names.index(name)) for file, name in classes.items()
    ]
    return names, items


def cub200(place: DataFolders) -> Split:
    tested = [key for key, trains in place.pairs(place.split).items() if trains == "0"]
    files = place.pairs("images.txt")
    labels = {key: int(number) - 1 for key, number in place.pairs("image_class_labels.txt").items()}
    names = {labels[key]: _species(file) for key, file in files.items()}
    items = [LabelledItem(str(place.images / files[key]), labels[key]) for key in tested]
    return [names[label] for label in range(len(names))], items


def wordnet_folders(place: DataFolders) -> Split:
    """Only the classes that have a folder are scored: ImageNet-A and -R have 200."""
    names = _imagenet_names(place)
    folders = sorted(folder for folder in _folders(place) if re.fullmatch(r"n\d+", folder.name))
    return [names[folder.name] for folder in folders], _items(dict(enumerate(folders)))


def numbered_folders(place: DataFolders) -> Split:
    names = _imagenet_names(place)
    folders = {int(folder.name): folder for folder in _folders(place) if folder.name.isdecimal()}
    return [names[key] for key in sorted(names)], _items(folders)


def _species(file: str) -> str:
    """Read the species from a path such as `001.Black_footed_Albatross/image.jpg`."""
    folder = file.partition("/")[0]
    return folder.partition(".")[2]


def _imagenet_names(place: DataFolders) -> dict[str, str]:
    """ImageNet's own list, or the copy of it that CoOp puts beside each shift."""
    lists = [place.root.absolute() / "imagenet" / place.split, place.folder.absolute() / place.split]
    return place.pairs(next(filter(Path.is_file, lists), lists[0]))


def _folders(place: DataFolders) -> list[Path]:
    if not place.images.is_dir():
        raise UsageError(f"no such folder of images: {place.images}")
    return [folder for folder in place.images.iterdir() if folder.is_dir()]


def _items(folders: dict[int, Path]) -> list[LabelledItem]:
    return [LabelledItem(file, label) for label, folder in folders.items() for file in ImageFiles([folder])]
