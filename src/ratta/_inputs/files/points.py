"""The square around an annotated point, as coral surveys use, and the way back from the point to it."""

from collections.abc import Collection

from ratta._base.parts import Region

POINT_SIZE = 224


def around(row: int, column: int, side: int, width: int, height: int) -> Region:
    """Return the square with the point in its middle. The image's edge cuts it, so no two are alike."""
    left, top = column - side // 2, row - side // 2
    right, bottom = min(left + side, width), min(top + side, height)
    left, top = max(left, 0), max(top, 0)
    return Region(left, top, right - left, bottom - top)


def region_of_point(row: int, column: int, regions: Collection[Region]) -> Region | None:
    """Return the one of an image's regions that `around` made for the point, whatever its side was."""
    width = max((each.x + each.width for each in regions), default=0)
    height = max((each.y + each.height for each in regions), default=0)
    if not (0 <= column < width and 0 <= row < height):
        return None
    # If the edge has cut every square, the widest is no guide.
    sides = sorted({max(each.width, each.height) for each in regions}, reverse=True)[:1]
    sides += [POINT_SIZE] if sides[0] < POINT_SIZE else []
    squares = (around(row, column, side, width, height) for side in sides)
    return next((square for square in squares if square in regions), None)
