"""What a file or a folder says of one image, before that is matched to any class or index."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

ID_KEY = "ratta_id"
"""The name of an image's id in a table whose `id` is another tool's."""
MODEL_LABEL = "model_label"
"""A column that repeats the model's answer, so that a correction shows after the model has moved on."""
NO_ANSWER = "(no answer)"
"""It stands in that column where the model was too unsure to give a label."""
STAMP = "ratta_export"
"""A column that says which moment of which project a row was exported from."""
PERSON = "person"
SEPARATOR = ";"
"""Joins the names of an image's classes in one cell."""


class Author(Enum):
    PERSON = auto()
    RATTA = auto()
    """The label is ratta's own answer, and nobody changed it."""
    OTHER_MODEL = auto()
    UNKNOWN = auto()
    """A model may have given the label, and nothing shows whether a person changed or checked it."""


class LabelEntry(NamedTuple):
    path: str
    label: str
    """It is empty if the image has none."""
    row: int | None = None
    """The image's place in a parquet file."""
    failed: bool = False
    """Whether ratta could not read the image when it wrote the row."""
    number: int | None = None
    """The row's number in a label file, as a spreadsheet shows it."""
    unit: str = "row"
    """What `number` counts."""
    id: str = ""
    author: Author = Author.PERSON
    guess: str = ""
    """The model's answer, if ratta wrote the row with no person's label."""
    stamp: str | None = None
    """The moment of a project that ratta wrote the row at: empty if unknown, and None for a user's row."""
    from_classify: bool = False
    other_paths: tuple[str, ...] = ()
    """Names to try in turn if `path` leads to no image."""
    place: str = ""
    """The station or root folder that the row gives, which tells namesakes apart."""
    point: tuple[int, int] | None = None
    """The x and y of the labelled point, in pixels."""
    is_remote: bool = False
    """Whether the image is on the web, and so need not be in the index."""
    split: str = ""

    @property
    def where(self) -> str:
        return f"{self.unit} {self.number}" if self.number else self.path


@dataclass(frozen=True)
class FoundLabels:
    entries: list[LabelEntry]
    notes: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """The names of the class folders, if the data is such, the empty ones included."""
    doubt: str = ""
    """Why the author of some labels is unknown."""


def names_in(label: str) -> list[str]:
    return [name for each in label.split(SEPARATOR) if (name := each.strip())]


def two_answers(first: LabelEntry, second: LabelEntry) -> str:
    """Word the fault of two entries that disagree about one image."""
    answers = f"{first.label!r} and {second.label!r}"
    if first.number is None:
        return f"{first.path} and {second.path} are one image with two answers, {answers}"
    if first.number == second.number:
        return f"{first.where} gives {first.path} two answers, {answers}"
    return f"{first.unit}s {first.number} and {second.number} give {first.path} two answers, {answers}"


def splits_in_words(entries: Iterable[LabelEntry]) -> str:
    """List the splits with their sizes, if there are several."""
    sizes = Counter(entry.split or "none" for entry in entries if entry.label)
    return ", ".join(f"{name} ({size:,})" for name, size in sizes.items()) if len(sizes) > 1 else ""
