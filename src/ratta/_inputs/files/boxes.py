"""The boxes of a COCO or MegaDetector file, and the images that they belong to."""

import math
import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, ValidationError

from ratta._base import limits
from ratta._base.errors import ImageError, UsageError
from ratta._base.files import read_text
from ratta._base.parts import Region
from ratta._base.work import counted, log
from ratta._inputs.files.folders import existing

# What MegaDetector's authors advise for its fifth version. Its files also list far weaker guesses.
_USUAL_LEAST_SCORE = 0.2
# How far the shape of a resized copy may differ from that of the image on which boxes were drawn.
_ASPECT_TOLERANCE = 0.02
_PIXEL_DECIMALS = 1

Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
"""Left, top, width and height."""
_Name = tuple[str, ...]


class _Detection(BaseModel):
    image_id: int | str | None = None
    bbox: Box | tuple[()] | None = None
    score: float | None = Field(None, validation_alias=AliasChoices("conf", "score"))


class _Image(BaseModel):
    name: str = Field(validation_alias=AliasChoices("file_name", "file"))
    id: int | str | None = None
    width: float | None = None
    height: float | None = None
    detections: list[_Detection] | None = None


class _Detector(BaseModel):
    typical_detection_threshold: float = _USUAL_LEAST_SCORE


class _Info(BaseModel):
    detector_metadata: _Detector = _Detector()


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Detection] | None = None
    info: _Info | list[object] | str | None = None


@dataclass
class Drawn:
    """The boxes of one image."""

    boxes: list[Box] = field(default_factory=list)
    in_pixels: bool = False
    """Or else in shares of the width and the height."""
    size: tuple[float, float] | None = None
    """Of the image on which boxes in pixels were drawn, if the file says."""

    def regions(self, width: int, height: int) -> list[Region]:
        across, down = self._scale(width, height)
        found = []
        for x, y, box_width, box_height in self.boxes:
            left, right = _span(x * across, box_width * across, width)
            top, bottom = _span(y * down, box_height * down, height)
            if right > left and bottom > top:
                found.append(Region(left, top, right - left, bottom - top))
        if not found:
            raise ImageError(f"its boxes are empty or lie outside the image, which is {width} x {height}")
        return list(dict.fromkeys(found))

    def _scale(self, width: int, height: int) -> tuple[float, float]:
        if not self.in_pixels:
            return width, height
        drawn_width, drawn_height = self.size or (width, height)
        across = width / drawn_width
        down = height / drawn_height
        if not math.isclose(across, down, rel_tol=_ASPECT_TOLERANCE):
            raise ImageError(
                f"its boxes were drawn on an image of {drawn_width:g} x {drawn_height:g}, "
                f"and upright it is {width} x {height}"
            )
        return across, down


def boxes_by_path(file: Path, paths: Iterable[str], least_score: float | None) -> dict[str, Drawn]:
    """For those of `paths` that have a box. A listed name must be the end of exactly one of them."""
    listed = _read(Path(existing(file)), least_score)
    claimed: dict[_Name, str] = {}
    found = {}
    unlisted = 0
    empty = 0
    for path in paths:
        own = _folders_and_name(os.path.abspath(path))
        name = next((own[at:] for at in range(len(own)) if own[at:] in listed), None)
        if name is None:
            unlisted += 1
        elif not os.path.samefile(other := claimed.setdefault(name, path), path):
            raise UsageError(
                f"{'/'.join(name)} in {file} could be {other} or {path}; name one folder at a time"
            )
        elif listed[name].boxes:
            found[path] = listed[name]
        else:
            empty += 1
    if not claimed:
        example = f", such as {'/'.join(next(iter(listed)))}," if listed else ""
        raise UsageError(f"none of the images that {file} lists{example} is among the inputs")
    if unlisted:
        log.warning("Passed over %s that %s does not list.", counted(unlisted, "file"), file)
    if empty:
        log.info("Passed over %s with no box.", counted(empty, "image"))
    return found


def _read(file: Path, least_score: float | None) -> dict[_Name, Drawn]:
    limits.CLASS_FILE_MB.check(file.stat().st_size / limits.MEGA, str(file))
    try:
        content = _File.model_validate_json(read_text(file))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(step) for step in fault["loc"][:3]) or "the top"
        raise UsageError(f"{file} is not a COCO or MegaDetector file: at {place}, {fault['msg']}") from None
    if least_score is None:
        info = content.info if isinstance(content.info, _Info) else _Info()
        least_score = info.detector_metadata.typical_detection_threshold
    annotations: dict[str, list[_Detection]] = {}
    for each in content.annotations or ():
        annotations.setdefault(str(each.image_id), []).append(each)
    listed: dict[_Name, Drawn] = {}
    for name, image in zip(_relative([image.name for image in content.images]), content.images, strict=True):
        is_coco = image.detections is None
        size = (image.width, image.height) if image.width and image.height else None
        drawn = listed.setdefault(name, Drawn(in_pixels=is_coco, size=size))
        for each in image.detections or annotations.get(str(image.id)) or ():
            if each.bbox and (each.score is None or each.score >= least_score):
                drawn.boxes.append(each.bbox)
    return listed


def _relative(names: list[str]) -> list[_Name]:
    """Full paths may be another machine's, so the folders that they all share are dropped."""
    split = [_folders_and_name(name) for name in names]
    if not all(PureWindowsPath(name).anchor for name in names):
        return split
    levels = zip(*(name[:-1] for name in split), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [name[shared:] for name in split]


def _folders_and_name(path: str) -> _Name:
    steps = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(step for step in steps if step not in ("", ".", ".."))


def _span(start: float, length: float, limit: int) -> tuple[int, int]:
    """The whole pixels that hold it, within the image."""
    low, high = (round(min(max(edge, 0), limit), _PIXEL_DECIMALS) for edge in (start, start + length))
    return math.floor(low), math.ceil(high)
