"""Which way up an image is, by its EXIF data."""

import struct

from PIL import ExifTags, Image

UPRIGHT = 1
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_BROKEN_EXIF = "An image with damaged EXIF data was read, and may not be upright."


def read_orientation(image: Image.Image) -> tuple[int, tuple[str, ...]]:
    """Return the EXIF orientation, and a note if damage may have hidden it."""
    orientation = UPRIGHT
    try:
        stated = image.getexif().get(ExifTags.Base.Orientation)
        if stated in _TURNS:
            orientation = int(stated)
        is_sound = _is_sound(image.info.get("exif") or b"")
    except Exception:  # Pillow's reader of tags raises nearly every type.
        is_sound = False
    return orientation, () if is_sound else (_BROKEN_EXIF,)


def turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation in _SIDEWAYS else size


def _is_sound(block: bytes) -> bool:
    """Compare what Pillow read with what the block declares, since it passes over damage in silence."""
    if not (block := block.removeprefix(b"Exif\0\0")):
        return True
    exif = Image.Exif()
    exif.load(block)
    exif.tobytes()  # Fails on a value that does not fit its tag.
    (start,) = struct.unpack_from(f"{exif.endian}4xI", block)
    (declared,) = struct.unpack_from(f"{exif.endian}H", block, start)
    return ExifTags.Base.Orientation in exif or len(exif) == declared
