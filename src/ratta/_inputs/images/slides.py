"""A tiled TIFF that is too large to decode whole, such as a scanned slide, read a region at a time."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import IO

import numpy as np
from tifffile import TiffPage

from ratta._base.errors import ImageError
from ratta._base.parts import Region
from ratta._inputs.images import tiffs
from ratta._inputs.images.opening import check_pixels
from ratta._inputs.images.rasters import Raster
from ratta._inputs.images.tiff_stacks import Plane

# So many patches across and down, each of this side, stand for the whole.
_PATCHES = 6
_PATCH_SIDE = 64


class Slide:
    """One plane of a slide, or several that are its channels. Threads may share it."""

    def __init__(self, planes: list[Plane], reopen: Callable[[], IO[bytes]]) -> None:
        self._pages = [plane.page for plane in planes]
        self._reopen = reopen
        page = self._pages[0]
        self.size = page.imagewidth, page.imagelength
        for each in self._pages:
            tiffs.check_tile(each)
            tiffs.check_codec(each)
        width, height = (min(side, _PATCH_SIDE) for side in self.size)
        lefts = np.linspace(0, self.size[0] - width, _PATCHES, dtype=int).tolist()
        tops = np.linspace(0, self.size[1] - height, _PATCHES, dtype=int).tolist()
        patches = [self._values(Region(x, y, width, height)) for y, x in product(tops, lefts)]
        self.sample = tiffs.with_alpha(page, self._as_raster(np.concatenate(patches)))
        """Patches from all over. What they show of the range and of alpha holds for every region."""

    def raster(self, region: Region) -> Raster:
        check_pixels((region.width, region.height), self.sample.values.shape[2], "the tile")
        return replace(self.sample, values=self._as_raster(self._values(region)).values)

    def _as_raster(self, values: np.ndarray) -> Raster:
        return tiffs.as_raster(self._pages[0], values, is_channels=len(self._pages) > 1)

    def _values(self, region: Region) -> np.ndarray:
        with self._reopen() as file:
            return np.dstack([_read_region(file, page, region) for page in self._pages])


def _read_region(file: IO[bytes], page: TiffPage, region: Region) -> np.ndarray:
    layers, _, _, _, bands_in_layer = page.shaped
    values = np.full((region.height, region.width, layers, bands_in_layer), page.nodata, page.dtype)
    across = -(-page.imagewidth // page.tilewidth)
    down = -(-page.imagelength // page.tilelength)
    rows = _overlaps(region.y, region.height, page.tilelength)
    columns = _overlaps(region.x, region.width, page.tilewidth)
    for layer, (row, from_rows, to_rows), (column, from_columns, to_columns) in product(
        range(layers), rows, columns
    ):
        tile = _read_tile(file, page, (layer * down + row) * across + column)
        if tile is not None:
            values[to_rows, to_columns, layer] = tile[0, from_rows, from_columns]
    return values.reshape(region.height, region.width, -1)


def _read_tile(file: IO[bytes], page: TiffPage, number: int) -> np.ndarray | None:
    """Return depth x height x width x bands, or None for a tile that the writer left out as empty."""
    if not (length := page.databytecounts[number]):
        return None
    if page.dataoffsets[number] + length > file.seek(0, 2):
        raise ImageError("the image is damaged (the file is cut short)")
    file.seek(page.dataoffsets[number])
    return page.decode(file.read(length), number, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]


def _overlaps(start: int, length: int, tile_side: int) -> list[tuple[int, slice, slice]]:
    """Return each tile that a span meets, with what they share, as the tile and as the span count it."""
    found = []
    for tile in range(start // tile_side, (start + length - 1) // tile_side + 1):
        origin = tile * tile_side
        low = max(start, origin)
        high = min(start + length, origin + tile_side)
        found.append((tile, slice(low - origin, high - origin), slice(low - start, high - start)))
    return found
