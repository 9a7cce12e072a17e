"""Reading the boxes of COCO, MegaDetector and SpeciesNet, and the points of CoralNet."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, ValidationError

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.files import read_text
from ratta._base.text import quoted
from ratta._inputs.tables.csv_files import Table, read_table
from ratta._inputs.tables.workbooks import WORKBOOK_SUFFIXES, read_workbook

# What MegaDetector's authors advise from its fifth version on, and before. Its files list far weaker guesses.
_USUAL_LEAST_SCORE = 0.2
_OLD_LEAST_SCORE = 0.8
_OLD_DETECTOR = re.compile(r"(^|(md|megadetector)[ _-]?)v[234](?![0-9])", re.IGNORECASE)
_DETECTOR_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_NAME_TITLES = ("name", "image name", "image", "file name", "filename", "file", "path")
_COLUMN_TITLES = ("column", "col")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,9})(?:[.,]0{1,2})?")

Edges = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
"""Left, top, width and height."""


class Box(NamedTuple):
    edges: Edges
    in_pixels: bool
    """Or else in shares of the width and the height."""
    score: float | None = None
    category: str | None = None


@dataclass
class ImageMarks:
    """What a file says of one image."""

    boxes: list[Box] = field(default_factory=list)
    points: list[tuple[int, int]] = field(default_factory=list)
    """Row and column, from 0."""
    size: tuple[float, float] | None = None
    """The size of the image on which boxes in pixels were drawn, if the file says."""
    failure: str | None = None


class BoxFile(NamedTuple):
    images: dict[str, ImageMarks]
    least_score: float = _USUAL_LEAST_SCORE
    categories: dict[str, str] | None = None
    """The names, by id. A table of points has None."""


class _JsonBox(BaseModel):
    image_id: int | str | None = None
    bbox: Edges | tuple[()] | None = None
    bbox_relative: Edges | tuple[()] | None = None
    score: FiniteFloat | None = Field(None, validation_alias=AliasChoices("conf", "score"))
    category: int | str | None = Field(None, validation_alias=AliasChoices("category", "category_id"))


class _JsonImage(BaseModel):
    name: str = Field(validation_alias=AliasChoices("file_name", "file", "filepath"))
    id: int | str | None = None
    width: float | None = None
    height: float | None = None
    detections: list[_JsonBox] | None = None
    failure: str | None = None
    failures: list[str] | None = None
    """SpeciesNet's steps that failed, of which only the detector gives boxes."""


class _JsonCategory(BaseModel):
    id: int | str
    name: str


class _JsonDetector(BaseModel):
    typical_detection_threshold: float | None = None


class _JsonInfo(BaseModel):
    detector: str | None = None
    detector_metadata: _JsonDetector | None = None


class _JsonFile(BaseModel):
    images: list[_JsonImage] = Field(validation_alias=AliasChoices("images", "predictions"))
    annotations: list[_JsonBox] | None = None
    info: _JsonInfo | object = Field(None, union_mode="left_to_right")
    categories: list[_JsonCategory] | object = Field(None, union_mode="left_to_right")
    detection_categories: dict[str, str] | None = None


def read_box_file(file: Path) -> BoxFile:
    limits.CLASS_FILE_MB.check(file.stat().st_size / limits.MEGA, str(file))
    titles = ("row", *_COLUMN_TITLES)
    if file.suffix.lower() in WORKBOOK_SUFFIXES:
        return _points(read_workbook(file, titles, lambda table: "row" in (table.header or ()))[0], file)
    text = read_text(file)
    if file.suffix.lower() == ".json" or re.match(r"\s*[{[]", text):
        return _boxes(text, file)
    return _points(read_table(text, str(file), titles), file)


def _boxes(text: str, file: Path) -> BoxFile:
    try:
        content = _JsonFile.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(step) for step in fault["loc"][:3]) or "the top"
        raise UsageError(
            f"{file} is not a COCO, MegaDetector or SpeciesNet file: at {place}, {fault['msg']}"
        ) from None
    categories = _categories(content)
    annotations: dict[str, list[_JsonBox]] = {}
    for each in content.annotations or ():
        annotations.setdefault(str(each.image_id), []).append(each)
    images: dict[str, ImageMarks] = {}
    for image in content.images:
        size = (image.width, image.height) if image.width and image.height else None
        marks = images.setdefault(image.name, ImageMarks(size=size))
        marks.failure = _failure(image, is_coco=content.annotations is not None)
        for each in image.detections or annotations.get(str(image.id)) or ():
            if edges := each.bbox or each.bbox_relative:
                in_pixels = image.detections is None and bool(each.bbox)
                key = None if each.category is None else str(each.category)
                marks.boxes.append(Box(edges, in_pixels, each.score, key and categories.setdefault(key, key)))
    return BoxFile(images, _advised_score(content.info), categories)


def _categories(content: _JsonFile) -> dict[str, str]:
    if content.annotations is None:
        return dict(content.detection_categories or _DETECTOR_CATEGORIES)
    listed = content.categories if isinstance(content.categories, list) else []
    return {str(each.id): each.name for each in listed if isinstance(each, _JsonCategory)}


def _failure(image: _JsonImage, is_coco: bool) -> str | None:
    """Return why the detector did not look at an image, which is not the same as finding nothing."""
    if image.detections:
        return None
    if image.failure:
        return f"the detector failed on it ({quoted(image.failure)})"
    is_unseen = image.detections is None and not is_coco
    return "the detector failed on it" if is_unseen or "DETECTOR" in (image.failures or ()) else None


def _advised_score(info: object) -> float:
    if not isinstance(info, _JsonInfo):
        return _USUAL_LEAST_SCORE
    if info.detector_metadata and info.detector_metadata.typical_detection_threshold is not None:
        return info.detector_metadata.typical_detection_threshold
    return _OLD_LEAST_SCORE if _OLD_DETECTOR.search(info.detector or "") else _USUAL_LEAST_SCORE


def _points(table: Table, file: Path) -> BoxFile:
    columns = [table.column(titles) for titles in (_NAME_TITLES, ("row",), _COLUMN_TITLES)]
    if None in columns:
        raise UsageError(
            f"{file} is neither a JSON file of boxes nor a table with the columns Name, Row and Column"
        )
    table.check_widths(str(file))
    images: dict[str, ImageMarks] = {}
    cells = [table.cells(column) for column in columns if column is not None]
    for number, name, row, column in zip(table.numbers, *cells, strict=True):
        if not (
            name and (down := _WHOLE_NUMBER.fullmatch(row)) and (across := _WHOLE_NUMBER.fullmatch(column))
        ):
            raise UsageError(
                f"{file}: row {number} needs a name and two whole numbers of pixels, "
                f"not {quoted(name)}, {quoted(row)} and {quoted(column)}"
            )
        images.setdefault(name, ImageMarks()).points.append((int(down[1]), int(across[1])))
    return BoxFile(images)
