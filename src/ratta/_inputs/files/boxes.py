"""The regions that a file of boxes or points marks in each input."""

import filecmp
import math
import os
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from ratta._base import limits
from ratta._base.errors import ImageError, UsageError
from ratta._base.parts import Region
from ratta._base.text import quoted
from ratta._base.work import counted, log
from ratta._inputs.files import points
from ratta._inputs.files.box_files import Box, BoxFile, ImageMarks, read_box_file
from ratta._inputs.files.folders import existing
from ratta._inputs.files.zips import split_member
from ratta._inputs.images.decoder import upright_size

# How far the shape of a resized copy may differ from that of the image on which boxes were drawn.
_ASPECT_TOLERANCE = 0.02
_PIXEL_DECIMALS = 1
# SpeciesNet's word, and MegaDetector's.
_SAME_CATEGORY = {"human": "person"}
_CATEGORIES_LISTED = 20

_Steps = tuple[str, ...]
"""A path's folders and name."""


class Boxes:
    """A file of boxes or points, matched with the inputs."""

    def __init__(
        self,
        file: Path,
        paths: Iterable[str],
        least_score: float | None = None,
        categories: Sequence[str] = (),
        point_size: int | None = None,
    ) -> None:
        listed = read_box_file(Path(existing(file)))
        has_points = listed.categories is None
        if has_points and (categories or least_score is not None):
            raise UsageError(f"{file} holds points, which have no score and no category to choose by")
        if point_size and not has_points:
            raise UsageError(f"--point-size is for a table of points, and {file} holds boxes")
        self._point_size = point_size or points.POINT_SIZE
        self._marks = _matched(listed.images, list(paths), file)
        self._categories: dict[str, dict[Region, str | None]] = {}
        self._with_lost_marks: set[str] = set()
        _choose(self._marks.values(), listed, least_score, _wanted(categories, listed, file))

    def regions(self, path: str) -> list[Region]:
        """Return the regions of one input, in the file's order. Raises `ImageError`."""
        marks = self._marks.get(path, ImageMarks())
        if marks.failure:
            raise ImageError(marks.failure)
        if not (count := len(marks.boxes) + len(marks.points)):
            return []
        limits.PARTS.check(count, "the number of its boxes", ImageError)
        width, height = upright_size(path)
        found = [(_region(box, marks.size, width, height), box.category) for box in marks.boxes]
        found += [
            (points.around(row, column, self._point_size, width, height), None)
            for row, column in marks.points
            if 0 <= row < height and 0 <= column < width
        ]
        found = [(region, category) for region, category in found if region.width and region.height]
        noun = ("box", "boxes") if marks.boxes else ("point", "points")
        cause = f"{'empty or ' if marks.boxes else ''}outside the image, which is {width} x {height}"
        if not found:
            raise ImageError(f"its {noun[1]} are {cause}")
        if len(found) < count and path not in self._with_lost_marks:
            self._with_lost_marks.add(path)
            log.warning("%s: passed over %s, %s.", path, counted(count - len(found), *noun), cause)
        self._categories[path] = {}
        for region, category in found:
            self._categories[path].setdefault(region, category)
        return list(self._categories[path])

    def category(self, path: str, region: Region) -> str | None:
        """Return the category of one of the regions that `regions` gave."""
        return self._categories.get(path, {}).get(region)


def _wanted(asked: Sequence[str], listed: BoxFile, file: Path) -> set[str]:
    """Return the categories that the user asked for, by name or by id, as the file names them."""

    def key(name: str) -> str:
        return _SAME_CATEGORY.get(name.casefold(), name.casefold())

    known = listed.categories or {}
    wanted = set()
    for each in asked:
        if not (names := {name for number, name in known.items() if key(each) in (key(name), number)}):
            names_known = ", ".join(map(quoted, list(known.values())[:_CATEGORIES_LISTED])) or "none"
            raise UsageError(f"{file} has no category {quoted(each)}; it has {names_known}")
        wanted |= names
    return wanted


def _choose(
    images: Iterable[ImageMarks], listed: BoxFile, least_score: float | None, wanted: set[str]
) -> None:
    """Keep the boxes that score enough and are of a wanted category, and count what that leaves out."""
    least_score = listed.least_score if least_score is None else least_score
    blank = others = 0
    for marks in {id(marks): marks for marks in images}.values():
        sure = [box for box in marks.boxes if box.score is None or box.score >= least_score]
        marks.boxes = [box for box in sure if not wanted or box.category in wanted]
        others += len(sure) - len(marks.boxes)
        blank += not (sure or marks.points or marks.failure)
    if blank:
        log.info("Passed over %s with no box.", counted(blank, "image"))
    if others:
        log.info("Passed over %s of another category.", counted(others, "box", "boxes"))


def _matched(images: dict[str, ImageMarks], paths: list[str], file: Path) -> dict[str, ImageMarks]:
    """Return the marks of each input that the file lists. A name must be the end of exactly one input.

    Full paths may be another machine's, so the folders that they all share are dropped, as few as will do.
    """
    names = {_steps(name): marks for name, marks in images.items()}
    inputs = {path: _steps_of_input(path) for path in paths}
    shared = _shared_folders(list(images))
    for dropped in range(len(shared) + 1):
        listed = {name[dropped:]: marks for name, marks in names.items()}
        endings = {
            path: ending
            for path, steps in inputs.items()
            if (ending := next((steps[at:] for at in range(len(steps)) if steps[at:] in listed), None))
        }
        if endings:
            break
    else:
        example = f", such as {next(iter(images))}," if images else ""
        raise UsageError(f"none of the images that {file} lists{example} is among the inputs")
    claimed: dict[_Steps, str] = {}
    for path, ending in endings.items():
        if (other := claimed.setdefault(ending, path)) != path and not _is_same_file(other, path):
            raise UsageError(
                f"{'/'.join(ending)} in {file} could be {other} or {path}; name one folder at a time"
            )
    if dropped > 1:
        _check_folder(shared[:dropped], dropped == len(shared), *next(iter(endings.items())), file)
    if unlisted := len(inputs) - len(endings):
        log.warning("Passed over %s that %s does not list.", counted(unlisted, "file"), file)
    return {path: listed[ending] for path, ending in endings.items()}


def _check_folder(listed: _Steps, is_last: bool, path: str, ending: _Steps, file: Path) -> None:
    """Refuse to take one camera's folder for its neighbour's, since all count from IMG_0001.JPG."""
    folder = Path(os.path.abspath(path)).parents[len(ending) - 1]
    neighbour = folder.parent.joinpath(listed[-1], *ending)
    if neighbour.is_file() and os.path.isfile(path):
        is_another = not filecmp.cmp(neighbour, path, shallow=False)
    else:
        is_another = is_last and folder.parent.name == listed[-2]
    if is_another:
        raise UsageError(
            f"{file} lists images in {'/'.join(listed)}, and {folder} is another folder; "
            "if it holds the same images, write the paths in the file relative to it"
        )
    if is_last:
        log.warning("Took the folder %s in %s to be %s.", "/".join(listed), file, folder)


def _shared_folders(names: list[str]) -> _Steps:
    if not all(PureWindowsPath(name).anchor for name in names):
        return ()
    levels = zip(*(_steps(name)[:-1] for name in names), strict=False)
    return tuple(folders[0] for folders in takewhile(lambda folders: len(set(folders)) == 1, levels))


def _is_same_file(one: str, other: str) -> bool:
    (file, member), (other_file, other_member) = split_member(one), split_member(other)
    return member == other_member and os.path.samefile(file, other_file)


def _steps_of_input(path: str) -> _Steps:
    file, member = split_member(path)
    return _steps(os.path.abspath(file)) + _steps(member or "")


def _steps(path: str) -> _Steps:
    steps = unicodedata.normalize("NFC", path).replace("\xa0", " ").replace("\\", "/").split("/")
    return tuple(step for step in steps if step not in ("", ".", ".."))


def _region(box: Box, drawn_on: tuple[float, float] | None, width: int, height: int) -> Region:
    across, down = _scale(drawn_on or (width, height), width, height) if box.in_pixels else (width, height)
    x, y, box_width, box_height = box.edges
    left, right = _span(x * across, box_width * across, width)
    top, bottom = _span(y * down, box_height * down, height)
    return Region(left, top, right - left, bottom - top)


def _scale(drawn_on: tuple[float, float], width: int, height: int) -> tuple[float, float]:
    across = width / drawn_on[0]
    down = height / drawn_on[1]
    if not math.isclose(across, down, rel_tol=_ASPECT_TOLERANCE):
        raise ImageError(
            f"its boxes were drawn on an image of {drawn_on[0]:g} x {drawn_on[1]:g}, "
            f"and upright it is {width} x {height}"
        )
    return across, down


def _span(start: float, length: float, limit: int) -> tuple[int, int]:
    """Return the whole pixels that hold a span, within the image. One of no length has none."""
    low, high = (round(min(max(edge, 0), limit), _PIXEL_DECIMALS) for edge in (start, start + length))
    return (math.floor(low), math.ceil(high)) if high > low else (0, 0)
