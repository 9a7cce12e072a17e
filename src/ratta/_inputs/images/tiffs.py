"""TIFF: its pages, and the bands and depths that Pillow refuses or misreads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from typing import IO

import numpy as np
import tifffile
from PIL import ExifTags, UnidentifiedImageError
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, SAMPLEFORMAT, TiffPage

from ratta._base import limits
from ratta._base.errors import ImageError
from ratta._base.work import counted
from ratta._inputs.images import deep_colour, rasters
from ratta._inputs.images.opening import check_pixels, open_image, require_decoder
from ratta._inputs.images.orientation import UPRIGHT, turned_size
from ratta._inputs.images.pixel_budget import ALL_THE_ROOM
from ratta._inputs.images.rasters import Raster
from ratta._inputs.images.scaling import could_be_alpha
from ratta._inputs.images.tiff_stacks import Channels, Plane, channels_of, planes_of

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
# No stack is this narrow.
_MOST_BANDS_AS_COLUMNS = 16
_MORE_PAGES = "Only the first page of a TIFF stack was read; --pages reads them all."
_MORE_CHANNELS = (
    "Only the first channel of a microscope image was read; "
    "--bands chooses one or combines three, and --pages reads each."
)


class Tiff:
    """A TIFF in a file that the caller keeps open. Its pages count from 1."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        # Under the makers' conventions, tifffile would not read the tags of every page.
        self._tiff = tifffile.TiffFile(file, is_lsm=False, is_scanimage=False, is_ome=False)
        self._first = self._tiff.pages.first
        self._whole_shape = self._shape_of_bands_as_columns()

    @property
    def is_tiled(self) -> bool:
        return self._first.is_tiled

    def is_camera_raw(self, named_raw: bool) -> bool:
        first = self._first
        if ExifTags.Base.Make in first.tags and (named_raw or (first.is_reduced and first.subifds)):
            return True
        return any(
            page.photometric in _SENSOR_DATA or page.compression in _SENSOR_COMPRESSIONS
            for page in (first, *(each.keyframe for each in first.pages or ()))
            if page
        )

    def page_numbers(self, with_bands: bool) -> list[int]:
        """Return the pages to read. With bands, a scene's channels are one page, that of its first."""
        channels = self._channels if with_bands else Channels()
        return [at + 1 for at, _ in enumerate(self._planes()) if channels.channel_of(at) == 0]

    def plane(self, number: int) -> Plane:
        if number < 1 or (plane := next(islice(self._planes(), number - 1, None), None)) is None:
            raise ImageError(f"there is no page {number}")
        return plane

    def channel_planes(self, number: int, bands: tuple[int, ...] | None) -> list[Plane]:
        """Return the planes that are a page's `bands`, or none unless the bands are planes."""
        count = self._channels.number
        if not bands or count == 1:
            return []
        if max(bands) > count:
            raise ImageError(f"there is no band {max(bands)}: the image has {counted(count, 'channel')}")
        return [self.plane(self._channels.plane_of(band - 1, number - 1) + 1) for band in bands]

    def notes_on_the_rest(self, with_bands: bool) -> tuple[str, ...]:
        """Return what to say if only the first page is read."""
        with suppress(Exception):  # Damage after the first page does not spoil it.
            self.plane(self._channels.number + 1 if with_bands else 2)
            return (_MORE_PAGES if with_bands or self._channels.number == 1 else _MORE_CHANNELS,)
        return ()

    def frame(self, index: int) -> Plane:
        """Return a page as Pillow counts them: from 0, with overviews and masks."""
        return Plane(self._tiff.pages[index].aspage())

    def upright_size(self, plane: Plane) -> tuple[int, int]:
        if not self.is_slide(plane):
            check_pixels(self._stored_size(plane.page))
        return turned_size(self._stored_size(plane.page), self.orientation(plane))

    def orientation(self, plane: Plane) -> int:
        return plane.page.tags.valueof(ExifTags.Base.Orientation, UPRIGHT)

    def is_slide(self, plane: Plane) -> bool:
        """Return whether a plane can be read tile by tile, and is so large that it should be."""
        page = plane.page
        is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        has_plain_colours = page.photometric in (*_BANDS_OF, PHOTOMETRIC.PALETTE) or is_jpeg
        if not (page.is_tiled and has_plain_colours and page.imagedepth == 1) or self._whole_shape:
            return False
        most = limits.MEGAPIXELS.value * limits.MEGA
        if _is_for_tifffile(page):
            most = min(most, ALL_THE_ROOM)
        pixels = page.imagewidth * page.imagelength * max(1, page.samplesperpixel / 4)
        return pixels > most and self.orientation(plane) == UPRIGHT

    def is_for_pillow(self, plane: Plane) -> bool:
        """Return whether the plane is an ordinary picture, or has colours that need converting."""
        page = plane.page
        if (
            self._whole_shape
            or plane.offset
            or page.imagedepth > 1
            or page.photometric == PHOTOMETRIC.PALETTE
        ):
            return False
        if page.photometric not in _BANDS_OF or np.max(page.bitspersample) < 8:
            return True
        is_ordinary = (
            page.bitspersample == 8
            and page.sampleformat == SAMPLEFORMAT.UINT
            and page.samplesperpixel == _BANDS_OF[page.photometric]
            and rasters.GDAL_NO_DATA not in page.tags
        )
        is_known = page.compression in _PILLOWS_COMPRESSIONS or not find_spec("imagecodecs")
        return is_ordinary and is_known and self._pillow_opens(page)

    def raster(self, *planes: Plane) -> tuple[Raster, int]:
        """Return the bands of one plane or several, and the orientation that they are in."""
        page = planes[0].page
        bands = self._whole_shape[2] if self._whole_shape else page.samplesperpixel * page.imagedepth
        for plane in planes:
            check_pixels(self._stored_size(plane.page), bands * len(planes))
            check_tile(plane.page)
        if 0 in self._stored_size(page):
            raise ImageError("the image has no pixels")
        by_tifffile = _is_for_tifffile(page)
        layers = list(map(self._values if by_tifffile else self._values_by_pillow, planes))
        if len(layers) > 1:
            raster = as_raster(page, np.dstack(layers), is_channels=True)
        else:
            raster = with_alpha(page, as_raster(page, layers[0]))
        if not by_tifffile and page.bitspersample == 8:
            raster = replace(raster, premultiplied=False, zero_is_white=False)  # Pillow has seen to both.
        return raster, self.orientation(planes[0]) if by_tifffile else UPRIGHT

    @cached_property
    def _channels(self) -> Channels:
        return Channels() if self._whole_shape else channels_of(self._tiff)

    def _planes(self) -> Iterator[Plane]:
        has_any = False
        if not (self._whole_shape or self._first.is_svs or self._first.is_ndpi):
            for count, plane in enumerate(planes_of(self._tiff), 1):
                limits.PARTS.check(count, "the TIFF stack", ImageError)
                if plane:
                    has_any = True
                    yield plane
        if not has_any:
            yield Plane(self._first)

    def _stored_size(self, page: TiffPage) -> tuple[int, int]:
        height, width, *_ = self._whole_shape or (page.imagelength, page.imagewidth)
        return width, height

    def _values(self, plane: Plane) -> np.ndarray:
        page = plane.page
        if self._whole_shape:
            return self._tiff.asarray(series=0).reshape(self._whole_shape)
        if plane.offset:
            self._file.seek(plane.offset)
            stored_type = np.dtype(page.dtype).newbyteorder(self._tiff.byteorder)
            stored = np.frombuffer(self._file.read(page.nbytes), stored_type).reshape(page.shaped)
        else:
            stored = page.asarray(squeeze=False)
        # Layers x height x width x bands within a pixel. There is one layer, or one band in each.
        layers = stored[:, plane.depth]
        return layers[0] if len(layers) == 1 else np.moveaxis(layers[..., 0], 0, -1)

    def _values_by_pillow(self, plane: Plane) -> np.ndarray:
        """Decode without imagecodecs. Pillow has LZW and the like, in the layouts that it knows."""
        page = plane.page
        is_shallow = page.bitspersample == 8 or page.photometric == PHOTOMETRIC.PALETTE
        is_known = page.planarconfig == PLANARCONFIG.CONTIG or page.samplesperpixel == 1 or is_shallow
        if is_known and page.imagedepth == 1 and not self._whole_shape and self._pillow_opens(page):
            image = open_image(self._file, page.index)
            if deep_colour.loses_low_bytes(image):
                return deep_colour.read(self._file, page.index).values
            if rasters.is_deep(image) or is_shallow:
                return np.atleast_3d(np.asarray(image))
        check_codec(page)
        return self._values(plane)

    def _pillow_opens(self, page: TiffPage) -> bool:
        try:
            open_image(self._file, page.index)
        except (UnidentifiedImageError, SyntaxError, ValueError):
            return False
        return True

    def _shape_of_bands_as_columns(self) -> tuple[int, int, int] | None:
        """Return height, width and bands, where tifffile was given those and saved each row as a page."""
        first = self._first
        if first.is_shaped and first.ndim == 2 and first.imagewidth <= _MOST_BANDS_AS_COLUMNS:
            match (self._tiff.shaped_metadata or ({},))[0].get("shape"):
                case [height, width, bands] if (width, bands) == first.shape and bands < min(height, width):
                    return height, width, bands
        return None


def as_raster(page: TiffPage, values: np.ndarray, is_channels: bool = False) -> Raster:
    """Give values, of the whole page or of a region, the meaning that its tags give them."""
    no_data = rasters.parse_no_data(page.tags.valueof(rasters.GDAL_NO_DATA))
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not is_channels:
        colours = _palette(page.colormap, no_data).take(values[:, :, 0], axis=0, mode="clip")
        return Raster(np.dstack([colours, values[:, :, 1:]]).astype(np.uint8), profile=page.iccprofile)
    return Raster(
        np.abs(values) if values.dtype.kind == "c" else values,
        zero_is_white=page.photometric == PHOTOMETRIC.MINISWHITE,
        no_data=no_data,
        profile=None if is_channels else page.iccprofile,
    )


def with_alpha(page: TiffPage, raster: Raster) -> Raster:
    """Mark the band that the page calls alpha, unless its values show that it is something else."""
    band = _alpha_band(page)
    values = raster.values
    if band and band <= values.shape[2] and could_be_alpha(values[:, :, band - 1], is_map=page.is_geotiff):
        return replace(raster, alpha=band, premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples)
    return raster


def check_tile(page: TiffPage) -> None:
    bands = page.samplesperpixel * page.tiledepth
    check_pixels((page.tilewidth, page.tilelength), bands, "a tile of the file")


def check_codec(page: TiffPage) -> None:
    if not _is_plain(page):
        require_decoder("codecs", "a TIFF with this compression", "imagecodecs")


def _palette(colour_map: np.ndarray, no_data: float | None) -> np.ndarray:
    """Return colours x 3, in 8 bits. The standard asks for 16, and some writers store 8."""
    colours = (colour_map >> 8 if colour_map.max() > 255 else colour_map).T.astype(np.uint8)
    colours[np.arange(len(colours)) == no_data] = 0
    return colours


def _alpha_band(page: TiffPage) -> int | None:
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 and not page.extrasamples:
        return 4
    colours = 3 if page.photometric == PHOTOMETRIC.PALETTE else page.samplesperpixel - len(page.extrasamples)
    return next((band for band, kind in enumerate(page.extrasamples, colours + 1) if kind in _ALPHAS), None)


def _is_for_tifffile(page: TiffPage) -> bool:
    return _is_plain(page) or bool(find_spec("imagecodecs"))


def _is_plain(page: TiffPage) -> bool:
    return (
        page.compression in _PLAIN_COMPRESSIONS
        and page.predictor in _PLAIN_PREDICTORS
        and page.bitspersample in _PLAIN_DEPTHS
    )
