"""Writing an image's copy, so that a stop leaves no half of one."""

import errno
import shutil
from collections.abc import Collection
from pathlib import Path

from ratta._base.errors import NO_ROOM
from ratta._base.files import write_bytes, writing_to
from ratta._base.parts import WHOLE, split_name
from ratta._base.scratch import scratch_in
from ratta._inputs.files.zips import open_bytes, split_member
from ratta._inputs.images import part_images
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.rendering import Rendering

BROWSER_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp"})
_OTHER_JPEG_SUFFIXES = (".jpe", ".jfif")


def write_copy(image: str, image_id: str, target: Path, rendering: Rendering) -> None:
    """Copy a file as it is. A part becomes a PNG, as does a file whose `target` is named as one."""
    if is_converted(image, target.suffix):
        write_bytes(target, as_png(image, image_id, rendering))
        return
    if is_member(image):
        with open_bytes(image) as member:
            write_bytes(target, member.read())
        return
    with writing_to(target), scratch_in(target.parent) as scratch:
        Path(shutil.copy2(image, scratch / "partial")).rename(target)


def is_disk_fault(error: Exception) -> bool:
    """A full or read-only disk would fail every later file too."""
    return isinstance(error, OSError) and error.errno in (*NO_ROOM, errno.EROFS)


def is_member(image: str) -> bool:
    return split_member(image)[1] is not None


def as_png(image: str, image_id: str, rendering: Rendering) -> bytes:
    return part_images.part_image(Picture(image, rendering).image, image_id)


def readable_suffix(image: str, readable: Collection[str]) -> str:
    """Return the suffix of a copy for a tool that reads only some formats. Any other becomes a PNG."""
    suffix = copy_name(image).suffix.lower()
    if suffix in readable:
        return suffix
    return ".jpg" if suffix in _OTHER_JPEG_SUFFIXES else part_images.SUFFIX


def is_converted(image: str, suffix: str) -> bool:
    """Say whether a copy with this suffix holds other bytes than the image's file."""
    return split_name(image)[1] != WHOLE or suffix == part_images.SUFFIX != Path(image).suffix.lower()


def copy_name(image: str) -> Path:
    """Return the file's own name, or one that also says the part, such as `map_x0_y512_w512_h512.png`."""
    path, part = split_name(image)
    path = split_member(path)[1] or path
    if part == WHOLE:
        return Path(Path(path).name)
    terms = [Path(path).stem]
    if part.time is not None:
        terms.append(f"t{part.time:09.3f}")  # Padded, so that frames are listed in their order.
    if part.page is not None:
        terms.append(f"page{part.page}")
    if region := part.region:
        terms.append(f"x{region.x}_y{region.y}_w{region.width}_h{region.height}")
    return Path("_".join(terms) + part_images.SUFFIX)
