"""What a photo itself says of its keywords and stars, as the start of a new side-car."""

import mmap
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, IptcImagePlugin

from ratta._base.errors import RattaError
from ratta._outputs.xmp import EMPTY_PACKET, keywords_in, with_users_tags

_OPENING = b"<x:xmpmeta"
_CLOSING = b"</x:xmpmeta>"
_IPTC_KEYWORDS = (2, 25)


class _Tags(NamedTuple):
    packet: bytes | None = None
    keywords: tuple[str, ...] = ()
    rating: int | None = None


def embedded_packet(picture: Path, start: bytes | None = None) -> bytes:
    """Return the picture's own XMP, or else `start`, with the keywords and stars that the picture holds."""
    tags = _tags(picture)
    packet = (tags.packet or _scanned(picture) or EMPTY_PACKET).strip(b"\0 \r\n")
    try:
        keywords = keywords_in(packet)
    except RattaError:  # No other program can read it either.
        packet, keywords = EMPTY_PACKET, []
    return with_users_tags(packet if start is None else start, [*keywords, *tags.keywords], tags.rating)


def _tags(picture: Path) -> _Tags:
    # Pillow's parsers raise many kinds of error, and do not know RAW files or video.
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(picture) as image:
        packet = image.info.get("xmp")
        exif = Image.Image.getexif(image)  # PNG's own method would decode the pixels.
        iptc = (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_KEYWORDS) or []
        keywords = [each.decode(errors="replace") for each in ([iptc] if isinstance(iptc, bytes) else iptc)]
        windows = bytes(exif.get(ExifTags.Base.XPKeywords, b"")).decode("utf-16-le", "replace")
        keywords += filter(None, windows.rstrip("\0").split(";"))
        rating = exif.get(ExifTags.Base.Rating)
        return _Tags(packet if isinstance(packet, bytes) else None, tuple(keywords), rating)
    return _Tags()


def _scanned(picture: Path) -> bytes | None:
    """XMP is made to be found in the bytes of a file of any format."""
    with (
        suppress(OSError, ValueError),
        picture.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        start = content.find(_OPENING)
        end = content.find(_CLOSING, start) if start >= 0 else -1
        return content[start : end + len(_CLOSING)] if end >= 0 else None
    return None
