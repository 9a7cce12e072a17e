"""Camera RAW files, by the preview that the camera made."""

import io
import re
from typing import IO, TYPE_CHECKING, BinaryIO, cast

from PIL import Image

from ratta._base.errors import ImageError
from ratta._inputs.images.opening import check_pixels, open_image, require_decoder
from ratta._inputs.images.orientation import UPRIGHT, read_orientation, turned, turned_size
from ratta._inputs.images.reducing import drafted

if TYPE_CHECKING:
    import rawpy

_SUFFIXES = ".arw .cr2 .cr3 .crw .dng .nef .nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srw .x3f .3fr .iiq"
RAW_SUFFIXES = frozenset(_SUFFIXES.split())

# CR2, CR3, CRW, ORF, RW2, RAF, X3F and IIQ. The others start as any TIFF does.
_SIGNATURES = re.compile(
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |II.{4}HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|FOVb|II\*\0.{4}IIII",
    re.DOTALL,
)
# A preview with a shorter side is a mere thumbnail.
_LEAST_PREVIEW_SIDE = 400
# LibRaw's flips, as EXIF orientations.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)


def has_raw_signature(signature: bytes) -> bool:
    return bool(_SIGNATURES.match(signature))


def read(file: IO[bytes], side: int | None) -> Image.Image:
    """Return the upright preview or, if there is none of use, the photo developed at half size."""
    require_decoder("raw", "a camera RAW file", "rawpy")
    import rawpy

    file.seek(0)
    try:
        with rawpy.imread(cast(BinaryIO, file)) as photo:
            if preview := _preview(photo):
                return _upright(preview, photo.sizes, side)
            check_pixels((photo.sizes.raw_width, photo.sizes.raw_height))
            return Image.fromarray(photo.postprocess(half_size=True, use_camera_wb=True).squeeze())
    except rawpy.LibRawError:
        raise ImageError("the camera RAW file is damaged, or of a kind that LibRaw does not read") from None


def _preview(photo: "rawpy.RawPy") -> Image.Image | None:
    import rawpy

    try:
        data = photo.extract_thumb().data
        preview = open_image(io.BytesIO(data)) if isinstance(data, bytes) else Image.fromarray(data)
    except (rawpy.LibRawError, OSError):
        return None
    developed_side = min(photo.sizes.width, photo.sizes.height) // 2
    return preview if min(preview.size) >= min(_LEAST_PREVIEW_SIDE, developed_side) else None


def _upright(preview: Image.Image, sensor: "rawpy.ImageSizes", side: int | None) -> Image.Image:
    orientation, _ = read_orientation(preview)
    if orientation == UPRIGHT:
        orientation = _ORIENTATIONS[sensor.flip]
    is_sideways = turned_size(preview.size, orientation) != preview.size
    if is_sideways and preview.height > preview.width and sensor.width > sensor.height:
        orientation = UPRIGHT  # Its maker has turned it already.
    drafted(preview, side).load()
    return turned(preview, orientation)
