"""The 17 benchmarks of the RA-TTA paper, by name."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ratta._base.errors import UsageError, first_line
from ratta._base.work import counted
from ratta._inputs.classes.reader import Classes
from ratta._inputs.labels.labelled import Labelled
from ratta._inputs.settings import DEFAULT_TEMPLATE
from ratta._research.bench import layouts

_COOP = "DATASETS.md in github.com/KaiyangZhou/CoOp"
_SUS_X = "data/DATA.md in github.com/vishaal27/SuS-X"
_TRANSFER_PERCENTILE = 0.75
"""The paper's p, in Eq. 2."""
_IMAGENET_PERCENTILE = 0.9


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    test_images: int | None
    folder: str
    images: str
    split: str
    template: str = DEFAULT_TEMPLATE
    layout: layouts.Layout = layouts.split_json
    source: str = _COOP
    regime: Literal["transfer", "imagenet", "shift"] = "transfer"
    nested: tuple[str, ...] = ()
    """Where CoOp's instructions, or the archive, put the class folders if they are not in `images`."""
    authors_name: str | None = None
    """In the names of the authors' files, if it is not `name`."""

    @property
    def file_names(self) -> list[str]:
        return [self.authors_name, self.name] if self.authors_name else [self.name]

    @property
    def percentile(self) -> float:
        return _TRANSFER_PERCENTILE if self.regime == "transfer" else _IMAGENET_PERCENTILE

    def listings(self, root: Path) -> list[Path]:
        """List the files of splits and names that `read` may open."""
        folder = root / self.folder
        return [folder / self.split, root / "imagenet" / self.split, *folder.glob("*.txt")]

    def read(self, root: Path, described: Classes | None) -> Labelled:
        folder = root / self.folder
        nested = (folder / name for name in self.nested)
        images = next(filter(Path.is_dir, nested), folder / self.images)
        place = layouts.DataFolders(root, folder, images, self.split, self.source)
        try:
            names, items = self.layout(place)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise UsageError(f"{folder} is not laid out as {self.title} usually is ({cause})") from None
        if not items or not all(0 <= item.label < len(names) for item in items):
            raise UsageError(f"{folder} has no test images of {self.title}, or labels with no class")
        notes = []
        if self.test_images not in (None, len(items)):
            notes.append(f"This {self.title} has {len(items):,} test images, not {self.test_images:,}.")
        if described is None:
            classes = Classes(tuple(names), descriptions=((),) * len(names))
        else:
            classes = _described(names, described, notes)
        return Labelled(classes, items, notes)


def _kind(word: str) -> str:
    return f"a photo of a {{}}, a type of {word}."


_THE = "a photo of the {}."
_WORDNET = layouts.wordnet_folders
_NAMES = "classnames.txt"
# fmt: off
BENCHMARKS = (
    Benchmark("imagenet", "ImageNet", 50_000, "imagenet", "images/val", _NAMES, _THE, _WORDNET,
              regime="imagenet", authors_name="imagenet_1k"),
    Benchmark("flowers102", "Flowers102", 2463, "oxford_flowers", "jpg", "split_zhou_OxfordFlowers.json",
              _kind("flower")),
    Benchmark("dtd", "DTD", 1692, "dtd", "images", "split_zhou_DescribableTextures.json",
              "a photo of a {}, which is a type of texture, or a type of pattern."),
    Benchmark("oxford_pets", "Pets", 3669, "oxford_pets", "images", "split_zhou_OxfordPets.json",
              _kind("pet")),
    Benchmark("stanford_cars", "Cars", 8041, "stanford_cars", "", "split_zhou_StanfordCars.json"),
    Benchmark("ucf101", "UCF101", 3783, "ucf101", "UCF-101-midframes", "split_zhou_UCF101.json",
              "a photo of a person doing {}."),
    Benchmark("caltech101", "Caltech101", 2465, "caltech-101", "101_ObjectCategories",
              "split_zhou_Caltech101.json"),
    Benchmark("food101", "Food101", 30_300, "food-101", "images", "split_zhou_Food101.json", _kind("food")),
    Benchmark("sun397", "SUN397", 19_850, "sun397", "SUN397", "split_zhou_SUN397.json"),
    Benchmark("fgvc_aircraft", "Aircraft", 3333, "fgvc_aircraft", "images", "images_variant_test.txt",
              "a photo of a {} from Fine-Grained Visual Classification of Aircraft.", layouts.aircraft,
              "the data folder of the FGVC-Aircraft archive"),
    Benchmark("resisc45", "RESISC45", 6300, "resisc45", "images", "test_splits.txt",
              "a satellite photo of the {}.", layouts.resisc45,
              "remote_sensing_representations in github.com/google-research/google-research"),
    # The paper's count for Caltech256 repeats that of Caltech101, so it is not checked.
    Benchmark("caltech256", "Caltech256", None, "caltech-256", "256_ObjectCategories",
              "split_Caltech256.json", layout=layouts.caltech256, source=_SUS_X),
    Benchmark("cub200", "CUB200", 5794, "CUB_200_2011", "images", "train_test_split.txt", _kind("bird"),
              layouts.cub200, "the CUB-200-2011 archive"),
    Benchmark("imagenet_adversarial", "ImageNet-A", 7500, "imagenet-adversarial", "", _NAMES, _THE, _WORDNET,
              regime="shift", nested=("imagenet-a",)),
    Benchmark("imagenet_v2", "ImageNet-V2", 10_000, "imagenetv2", "", _NAMES, _THE, layouts.numbered_folders,
              regime="shift",
              nested=("imagenetv2-matched-frequency-format-val", "imagenetv2-matched-frequency")),
    Benchmark("imagenet_rendition", "ImageNet-R", 30_000, "imagenet-rendition", "", _NAMES,
              "a rendition photo of the {}.", _WORDNET, regime="shift", nested=("imagenet-r",)),
    Benchmark("imagenet_sketch", "ImageNet-Sketch", 50_889, "imagenet-sketch", "", _NAMES,
              "a sketch photo of a {}.", _WORDNET, regime="shift",
              nested=("images", "sketch", "imagenet-sketch/sketch")),
)
# fmt: on


def find_benchmark(name: str) -> Benchmark:
    for benchmark in BENCHMARKS:
        if _letters(name) in map(_letters, [benchmark.title, *benchmark.file_names]):
            return benchmark
    titles = ", ".join(benchmark.title for benchmark in BENCHMARKS)
    raise UsageError(f"unknown benchmark {name!r}; choose from {titles}")


def _described(names: list[str], described: Classes, notes: list[str]) -> Classes:
    """Return the data set's classes, in its order, with the names and descriptions of the class file."""
    by_name = {_letters(name): at for at, name in enumerate(described.names)}
    places = [by_name.get(_letters(name)) for name in names]
    if missing := [name for name, place in zip(names, places, strict=True) if place is None]:
        same_size = len(described) == len(names)
        in_order = all(place in (None, at) for at, place in enumerate(places))
        mostly_named = len(missing) <= len(names) / 2
        if not (same_size and in_order and mostly_named):
            raise UsageError(f"the class file lacks {counted(len(missing), 'name')}, such as {missing[0]!r}")
        notes.append(f"Matched {counted(len(missing), 'name')}, such as {missing[0]!r}, by position.")
    chosen = [at if place is None else place for at, place in enumerate(places)]
    return Classes(
        names=tuple(described.names[at] for at in chosen),
        descriptions=tuple(described.descriptions[at] for at in chosen),
    )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
