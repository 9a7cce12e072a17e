"""The digest of a picture: a SHA-256 of what a file shows, which no change to its metadata alters.

Indexes and projects store these digests as ids, so what each format contributes may never change.
"""

import hashlib
import io
import math
import os
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, BinaryIO, NamedTuple, cast

from PIL.PngImagePlugin import PngImageFile

Pieces = Iterator[bytes]

_BLOCK_BYTES = 2**20
_HEAD_BYTES = 16
_MOST_BYTES_DECODED = 2**29

_JPEG_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_JPEG_METADATA = frozenset((*range(0xE0, 0xF0), 0xFE))
_START_OF_SCAN = 0xDA
_END_OF_IMAGE = 0xD9

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fdAT")
_MOST_PNG_PIXELS_DECODED = 16_000_000
_WEBP_PICTURE = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")
_GIF_METADATA = (0xFE, 0xFF)
_HEIF_METADATA = (b"Exif", b"mime", b"uri ")
_NETPBM_HEADER = re.compile(rb"P[2356](?:(?:\s|#[^\n]*\n)+\d+){3}\s")


def picture_digest(file: IO[bytes]) -> str:
    """Return the picture's digest. A damaged file, or one of a format without metadata, is hashed whole."""
    most_bytes = file.seek(0, os.SEEK_END) + _MOST_BYTES_DECODED
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    read = next((read for signature, read in _FORMATS if re.match(signature, head, re.DOTALL)), None)
    with suppress(Exception):  # Parsers of damaged files raise nearly every type.
        if read and (digest := digest_of(read(file), most_bytes)):
            return digest
    return checksum(file)


def checksum(file: IO[bytes]) -> str:
    """Return the SHA-256 of the file's bytes."""
    file.seek(0)
    return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()


def digest_of(pieces: Iterable[bytes], most_bytes: float = math.inf) -> str | None:
    """Return the SHA-256 of the pieces, or None if they are empty or too long."""
    digest = hashlib.sha256()
    length = 0
    for piece in pieces:
        digest.update(piece)
        length += len(piece)
        if length > most_bytes:  # A file may list the same bytes any number of times.
            return None
    return digest.hexdigest() if length else None


def _span(file: IO[bytes], start: int, length: int) -> Pieces:
    file.seek(start)
    while length > 0:
        if not (block := file.read(min(length, _BLOCK_BYTES))):
            raise EOFError
        length -= len(block)
        yield block


def _number(file: IO[bytes], size: int) -> int:
    if len(content := file.read(size)) < size:
        raise EOFError
    return int.from_bytes(content)


def _jpeg(file: IO[bytes]) -> Pieces:
    """Give the scans and the tables. What follows the image, such as a phone's depth map, is left out."""
    file.seek(0)
    content = file.read()
    tables: dict[int, bytearray] = defaultdict(bytearray)  # Writers split and order them as they like.
    position = 0
    is_in_scan = False
    while True:
        found = _JPEG_MARKER.search(content, position)
        if is_in_scan:
            yield content[position : found.start() if found else None]
        if not found or (marker := found[1][0]) == _END_OF_IMAGE:
            break
        position = found.end() + int.from_bytes(content[found.end() : found.end() + 2])
        if marker not in _JPEG_METADATA:
            tables[marker] += content[found.end() + 2 : position]
        is_in_scan = marker == _START_OF_SCAN
    if _START_OF_SCAN not in tables:
        raise EOFError
    yield from (bytes([marker, *tables[marker]]) for marker in sorted(tables))


def _png(file: IO[bytes]) -> Pieces:
    """Give the pixels, since tools that tag a PNG often compress it again. A large one is not decoded."""
    file.seek(len(_PNG_SIGNATURE))
    width, height, depth = struct.unpack(">8xIIB", file.read(17))
    if depth <= 8 and width * height <= _MOST_PNG_PIXELS_DECODED:
        file.seek(0)
        image = PngImageFile(file)
        if not image.is_animated:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            yield f"{width} {height} {mode}".encode()
            yield (image if image.mode == mode else image.convert(mode)).tobytes()
            return
    start = len(_PNG_SIGNATURE)
    kind = None
    while kind != b"IEND":
        file.seek(start)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind in _PNG_PICTURE:
            yield from _span(file, start + 8, length)
        start += length + 12


def _webp(file: IO[bytes]) -> Pieces:
    file.seek(4)
    end = int.from_bytes(file.read(4), "little") + 8
    start = 12
    while start < end:
        file.seek(start)
        kind, length = struct.unpack("<4sI", file.read(8))
        if kind in _WEBP_PICTURE:
            yield from _span(file, start + 8, length)
        start += 8 + length + length % 2


def _gif(file: IO[bytes]) -> Pieces:
    def with_palette(header: bytes, flags: int) -> bytes:
        return header + file.read(6 << (header[flags] & 7) if header[flags] & 0x80 else 0)

    def blocks() -> bytes:
        return b"".join(iter(lambda: file.read(_number(file, 1)), b""))

    file.seek(6)  # Tagging turns GIF87a into GIF89a.
    yield with_palette(file.read(7), flags=4)
    while (kind := file.read(1)) != b";":
        if kind == b",":
            yield with_palette(file.read(9), flags=8) + file.read(1) + blocks()
        elif kind != b"!":
            raise EOFError
        elif _number(file, 1) in _GIF_METADATA:
            blocks()
        else:
            yield blocks()


def _netpbm(file: IO[bytes]) -> Pieces:
    file.seek(0)
    content = file.read()
    if header := _NETPBM_HEADER.match(content):
        yield b" ".join(re.sub(rb"#.*", b"", header[0]).split())
        yield content[header.end() :]


def _tiff(file: IO[bytes]) -> Pieces:
    """Give the stored strips or tiles of each full page. DNG and most camera RAW files are TIFFs."""
    import tifffile

    file.seek(0)
    tiff = tifffile.TiffFile(cast(BinaryIO, file), is_lsm=False, is_scanimage=False)
    tops = [each.aspage() for each in tiff.pages]
    pages = [page for top in tops for page in (top, *(each.aspage() for each in top.pages or ()))]
    full = [page for page in pages if not page.is_reduced and any(page.databytecounts)]
    if not full:  # The picture lies where only its maker's software looks.
        yield from _sensor(file)
    for page in full:
        layout = (page.imagewidth, page.imagelength, page.samplesperpixel, page.photometric)
        yield struct.pack("<4Q", *layout)
        if page.colormap is not None:
            yield page.colormap.astype("<u2").tobytes()
        for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            yield from _span(file, start, length)


def _sensor(file: IO[bytes]) -> Pieces:
    import rawpy

    file.seek(0)
    with rawpy.imread(cast(BinaryIO, file)) as photo:
        yield photo.raw_image.astype("<u2").tobytes()


class _Box(NamedTuple):
    """A box of the ISO base media format, which HEIF, AVIF, CR3, JPEG 2000 and JPEG XL share."""

    kind: bytes
    start: int
    """Where its content begins."""
    end: int


def _boxes(file: IO[bytes], start: int = 0, end: int | None = None) -> Iterator[_Box]:
    end = file.seek(0, os.SEEK_END) if end is None else end
    while start + 8 <= end:
        file.seek(start)
        length, kind = struct.unpack(">I4s", file.read(8))
        length = _number(file, 8) if length == 1 else length or end - start
        if length < 8:
            raise EOFError
        yield _Box(kind, file.tell(), start + length)
        start += length


def _in_boxes(skipped_bytes: dict[bytes, int]) -> Callable[[IO[bytes]], Pieces]:
    """Return a reader of the boxes of these kinds, each less some bytes at its start."""

    def read(file: IO[bytes]) -> Pieces:
        for box in _boxes(file):
            if box.kind in skipped_bytes:
                start = box.start + skipped_bytes[box.kind]
                yield from _span(file, start, box.end - start)

    return read


def _heif(file: IO[bytes]) -> Pieces:
    """Give every item but the metadata, and any crop. The boxes that turn and mirror are left out."""
    meta = next(box for box in _boxes(file) if box.kind == b"meta")
    inside = {box.kind: box for box in _boxes(file, meta.start + 4, meta.end)}
    metadata = {item for item, kind in _item_kinds(file, inside[b"iinf"]) if kind in _HEIF_METADATA}
    for item, start, length in list(_item_extents(file, inside)):
        if item not in metadata:
            yield from _span(file, start, length or file.seek(0, os.SEEK_END) - start)
    properties = next(_boxes(file, inside[b"iprp"].start, inside[b"iprp"].end))
    for box in _boxes(file, properties.start, properties.end):
        if box.kind == b"clap":
            yield from _span(file, box.start, box.end - box.start)


def _item_kinds(file: IO[bytes], iinf: _Box) -> Iterator[tuple[int, bytes]]:
    file.seek(iinf.start)
    first = iinf.start + (8 if _number(file, 1) else 6)
    for entry in _boxes(file, first, iinf.end):
        file.seek(entry.start)
        version = _number(file, 4) >> 24
        item = _number(file, 2 if version < 3 else 4)
        yield item, file.read(6)[2:]


def _item_extents(file: IO[bytes], meta: dict[bytes, _Box]) -> Iterator[tuple[int, int, int]]:
    """Give the item, the start and the length of each extent that the `iloc` box lists."""
    file.seek(meta[b"iloc"].start)
    version = _number(file, 4) >> 24
    offset_size, length_size = divmod(_number(file, 1), 16)
    base_size, index_size = divmod(_number(file, 1), 16)
    id_size = 2 if version < 2 else 4
    for _ in range(_number(file, id_size)):
        item = _number(file, id_size)
        is_in_idat = version > 0 and _number(file, 2) & 15 == 1
        file.read(2)
        base = _number(file, base_size) + (meta[b"idat"].start if is_in_idat else 0)
        for _ in range(_number(file, 2)):
            file.read(index_size if version else 0)
            start = base + _number(file, offset_size)
            yield item, start, _number(file, length_size)


_FORMATS: tuple[tuple[bytes, Callable[[IO[bytes]], Pieces]], ...] = (
    (rb"\xff\xd8\xff", _jpeg),
    (_PNG_SIGNATURE, _png),
    (rb"RIFF.{4}WEBP", _webp),
    (rb"GIF8[79]a", _gif),
    (rb"P[2356]\s", _netpbm),
    (rb"II.{4}HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|FOVb|II\*\0.{4}IIII", _sensor),
    (rb"II[*+]\0|MM\0[*+]", _tiff),
    (rb".{4}ftypcrx ", _in_boxes({b"mdat": 0})),
    (rb".{4}ftyp", _heif),
    (rb"\0\0\0\x0cjP  ", _in_boxes({b"jp2c": 0})),
    (rb"\0\0\0\x0cJXL ", _in_boxes({b"jxlc": 0, b"jxlp": 4})),
)
