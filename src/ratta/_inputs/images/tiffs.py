"""TIFF: its pages, and the bands and depths that Pillow refuses or misreads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import IO

import numpy as np
import tifffile
from PIL import ExifTags, UnidentifiedImageError
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, SAMPLEFORMAT, TiffPage

from ratta._base import limits
from ratta._base.errors import ImageError
from ratta._inputs.images import deep_colour, rasters
from ratta._inputs.images.opening import check_pixels, open_image, require_decoder
from ratta._inputs.images.orientation import UPRIGHT, turned_size
from ratta._inputs.images.rasters import Raster
from ratta._inputs.images.scaling import could_be_alpha

_BANDS_OF: dict[int, int] = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
# What tifffile decodes without imagecodecs.
_PLAIN_COMPRESSIONS = (
    COMPRESSION.NONE,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
)
_PLAIN_PREDICTORS = (PREDICTOR.NONE, PREDICTOR.HORIZONTAL)
_PLAIN_DEPTHS = (8, 16, 32, 64)
_PILLOWS_COMPRESSIONS = (*_PLAIN_COMPRESSIONS, COMPRESSION.LZW, COMPRESSION.OJPEG, COMPRESSION.JPEG)
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
# Those of Sony, Samsung, Nikon and Pentax.
_SENSOR_COMPRESSIONS = (32767, 32770, 32772, 34713, 65535)
# A pyramid's levels are rounded to whole pixels.
_ASPECT_TOLERANCE = 0.02
# No stack is this narrow.
_MOST_BANDS_AS_COLUMNS = 16


class Tiff:
    """It reads from a file that the caller keeps open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        # Under the makers' conventions, tifffile would not read the tags of every page.
        self._tiff = tifffile.TiffFile(file, is_lsm=False, is_scanimage=False)
        self._first = self._tiff.pages.first
        self._whole_shape = self._shape_of_bands_as_columns()

    def is_camera_raw(self, named_raw: bool) -> bool:
        first = self._first
        if ExifTags.Base.Make in first.tags and (named_raw or (first.is_reduced and first.subifds)):
            return True
        return any(
            page.photometric in _SENSOR_DATA or page.compression in _SENSOR_COMPRESSIONS
            for page in (first, *(each.keyframe for each in first.pages or ()))
            if page
        )

    def pages(self) -> Iterator[TiffPage]:
        """The full pages, without overviews, thumbnails and masks."""
        last = None
        if not (self._whole_shape or self._first.is_svs or self._first.is_ndpi):
            for count, each in enumerate(self._tiff.pages, 1):
                limits.PARTS.check(count, "the TIFF stack", ImageError)
                page = each.aspage()
                if not (page.is_reduced or page.is_mask or (last and _is_level_of(page, last))):
                    last = page
                    yield page
        if last is None:
            yield self._first

    def page(self, number: int) -> TiffPage | None:
        return next(islice(self.pages(), number - 1, None), None) if number >= 1 else None

    def has_more_pages(self) -> bool:
        with suppress(Exception):  # Damage after the first page does not spoil it.
            return self.page(2) is not None
        return False

    def frame(self, index: int) -> TiffPage:
        """As Pillow counts them: from 0, with overviews and masks."""
        return self._tiff.pages[index].aspage()

    def upright_size(self, page: TiffPage) -> tuple[int, int]:
        check_pixels(self._stored_size(page))
        return turned_size(self._stored_size(page), _orientation(page))

    def _stored_size(self, page: TiffPage) -> tuple[int, int]:
        height, width, *_ = self._whole_shape or (page.imagelength, page.imagewidth)
        return width, height

    def is_for_pillow(self, page: TiffPage) -> bool:
        """Pillow has the ordinary pictures, and all whose colours need converting."""
        if self._whole_shape:
            return False
        if page.photometric not in _BANDS_OF or np.max(page.bitspersample) < 8:
            return True
        bands = page.samplesperpixel - bool(_alpha_band(page))
        is_ordinary = page.bitspersample == 8 and page.sampleformat == SAMPLEFORMAT.UINT
        is_known = page.compression in _PILLOWS_COMPRESSIONS or not find_spec("imagecodecs")
        return is_ordinary and is_known and bands == _BANDS_OF[page.photometric] and self._pillow_opens(page)

    def raster(self, page: TiffPage) -> tuple[Raster, int]:
        """The page's bands, and the orientation that they are in."""
        bands = self._whole_shape[2] if self._whole_shape else page.samplesperpixel * page.imagedepth
        check_pixels(self._stored_size(page), bands)
        check_pixels((page.tilewidth, page.tilelength), page.samplesperpixel * page.tiledepth)
        if 0 in self._stored_size(page):
            raise ImageError("the image has no pixels")
        by_tifffile = _is_plain(page) or find_spec("imagecodecs")
        values = self._values(page) if by_tifffile else self._values_by_pillow(page)
        if values.dtype.kind == "c":
            values = np.abs(values)
        raster = Raster(
            values,
            zero_is_white=page.photometric == PHOTOMETRIC.MINISWHITE,
            no_data=rasters.parse_no_data(page.tags.valueof(rasters.GDAL_NO_DATA)),
            profile=page.iccprofile,
        )
        alpha = _alpha_band(page)
        if alpha and alpha <= values.shape[2] and could_be_alpha(values[:, :, alpha - 1]):
            raster = replace(raster, alpha=alpha, premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples)
        return raster, _orientation(page) if by_tifffile else UPRIGHT

    def _values(self, page: TiffPage) -> np.ndarray:
        if self._whole_shape:
            return self._tiff.asarray(series=0).reshape(self._whole_shape)
        # Planes x height x width x bands within a pixel. There is one plane, or one band in each.
        planes = page.asarray(squeeze=False)[:, 0]
        return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)

    def _values_by_pillow(self, page: TiffPage) -> np.ndarray:
        """With no imagecodecs, Pillow still decodes LZW and the like, in the layouts that it knows."""
        is_chunky = page.planarconfig == PLANARCONFIG.CONTIG or page.samplesperpixel == 1
        if is_chunky and not self._whole_shape and self._pillow_opens(page):
            image = open_image(self._file, page.index)
            if deep_colour.loses_low_bytes(image):
                return deep_colour.read(self._file, page.index).values
            if rasters.is_deep(image) or page.bitspersample == 8:
                return np.atleast_3d(np.asarray(image))
        require_decoder("codecs", "a TIFF with this compression", "imagecodecs")
        return self._values(page)

    def _pillow_opens(self, page: TiffPage) -> bool:
        try:
            open_image(self._file, page.index)
        except (UnidentifiedImageError, SyntaxError, ValueError):
            return False
        return True

    def _shape_of_bands_as_columns(self) -> tuple[int, int, int] | None:
        """Given only height x width x bands, tifffile saves each row as a page, and notes the shape."""
        first = self._first
        if first.is_shaped and first.ndim == 2 and first.imagewidth <= _MOST_BANDS_AS_COLUMNS:
            match (self._tiff.shaped_metadata or ({},))[0].get("shape"):
                case [height, width, bands] if (width, bands) == first.shape and bands < min(height, width):
                    return height, width, bands
        return None


def _orientation(page: TiffPage) -> int:
    return page.tags.valueof(ExifTags.Base.Orientation, UPRIGHT)


def _alpha_band(page: TiffPage) -> int | None:
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 and not page.extrasamples:
        return 4
    first_extra = page.samplesperpixel - len(page.extrasamples) + 1
    return next((band for band, kind in enumerate(page.extrasamples, first_extra) if kind in _ALPHAS), None)


def _is_plain(page: TiffPage) -> bool:
    return (
        page.compression in _PLAIN_COMPRESSIONS
        and page.predictor in _PLAIN_PREDICTORS
        and page.bitspersample in _PLAIN_DEPTHS
    )


def _is_level_of(page: TiffPage, full: TiffPage) -> bool:
    """Some writers of tiled pyramids do not mark the levels."""
    if not full.is_tiled or not 0 < page.imagewidth < full.imagewidth:
        return False
    height = full.imagelength * page.imagewidth / full.imagewidth
    return abs(page.imagelength - height) <= 1 + _ASPECT_TOLERANCE * height
