"""Writing an image's copy, so that a stop leaves no half of one."""

import shutil
from pathlib import Path

from ratta._base.files import write_bytes
from ratta._base.parts import WHOLE, split_name
from ratta._base.scratch import scratch_in
from ratta._inputs.images import part_images
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.rendering import Rendering


def write_copy(image: str, image_id: str, target: Path, rendering: Rendering) -> None:
    """A whole file is copied as it is, and a part becomes a PNG."""
    if split_name(image)[1] != WHOLE:
        write_bytes(target, part_images.part_image(Picture(image, rendering).image, image_id))
        return
    with scratch_in(target.parent) as scratch:
        Path(shutil.copy2(image, scratch / "partial")).rename(target)


def copy_name(image: str) -> Path:
    """The file's own, or one that also says the part, such as `map_x0_y512_w512_h512.png`."""
    path, part = split_name(image)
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
