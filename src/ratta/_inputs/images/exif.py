"""What a file's EXIF data say of its picture: when it was taken, and which way up it is."""

import re
from contextlib import suppress
from datetime import datetime
from typing import IO, NamedTuple

from PIL import ExifTags, Image

from ratta._inputs.images.opening import open_image, read_signature
from ratta._inputs.images.orientation import UPRIGHT

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIME = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)[ T](\d\d):(\d\d):(\d\d)")
_BYTES_SEARCHED = 2**17
# The last is when the file was changed, but some trail cameras write no other.
_TIME_TAGS = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized, ExifTags.Base.DateTime)
HIDDEN = 0
"""The orientation of a format whose decoder turns the picture without saying how."""
_ORIENTATIONS = range(9)


class Tags(NamedTuple):
    taken: datetime | None = None
    """By the camera's clock, with no time zone."""
    orientation: int = UPRIGHT


def read_tags(file: IO[bytes]) -> Tags:
    """Read the header only. Damaged or absent data give the defaults."""
    try:
        tags = _exif(file)
    except Exception:  # A format that Pillow does not open. Camera RAW has EXIF's text near its start.
        file.seek(0)
        return Tags(parse_time(file.read(_BYTES_SEARCHED).decode("latin-1")), HIDDEN)
    times = (parse_time(str(tags.get(tag))) for tag in _TIME_TAGS)
    orientation = tags.get(ExifTags.Base.Orientation, UPRIGHT)
    return Tags(
        next(filter(None, times), None), int(orientation) if orientation in _ORIENTATIONS else UPRIGHT
    )


def parse_time(text: str) -> datetime | None:
    """Return the first date and time in a text. An unset clock's zeros give None."""
    if found := _TIME.search(text):
        year, month, day, hour, minute, second = map(int, found.groups())
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second)
    return None


def _exif(file: IO[bytes]) -> dict:
    exif = Image.Exif()
    if read_signature(file).startswith(_TIFF):
        file.seek(0)
        exif.load_from_fp(file)
    else:
        image = open_image(file)
        exif.load(image.info.get("exif") or b"")  # Not `getexif`, which decodes a PNG.
        if image.format == "HEIF":
            exif[ExifTags.Base.Orientation] = HIDDEN
    return {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
