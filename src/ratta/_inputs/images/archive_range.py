"""One range for all the deep images of an archive, so that a warm scene and a cold one look different."""

import os
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from ratta._base.errors import ImageError
from ratta._base.parts import split_name
from ratta._base.work import progress
from ratta._inputs.files.sampling import even_sample
from ratta._inputs.images import scaling
from ratta._inputs.images.decoder import deep_rasters
from ratta._inputs.images.rasters import extent_of
from ratta._inputs.images.raw import RAW_SUFFIXES
from ratta._inputs.images.rendering import KindRange, Rendering
from ratta._inputs.images.video import VIDEO_SUFFIXES

_OF_8_BITS = (".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif", ".bmp", ".avif", ".heic", ".heif", ".hif")
_NEVER_DEEP = (*_OF_8_BITS, *RAW_SUFFIXES, *VIDEO_SUFFIXES)
_FILES_OPENED = 1_000
_IMAGES_MEASURED = 200


def with_archive_range(rendering: Rendering, sources: Iterable[str | bytes]) -> Rendering:
    """Add a range for each kind of deep image that has none yet, found from a sample of the sources."""
    if rendering.range:
        return rendering
    extents: dict[str, list[scaling.Extent]] = {}
    sample = even_sample(_could_be_deep(sources), _FILES_OPENED)
    random.Random(0).shuffle(sample)  # It may be read only in part.
    with progress("Finding the range of values", len(sample), "file") as bar:
        for source in sample:
            with suppress(ImageError):  # Indexing will name it.
                for raster, shown in deep_rasters(source, rendering):
                    if extent := extent_of(raster, shown):
                        extents.setdefault(extent.kind, []).append(extent)
            bar.update()
            if sum(map(len, extents.values())) >= _IMAGES_MEASURED:
                break
    known = {each.kind for each in rendering.archive_ranges}
    found = (KindRange(kind, *scaling.shared_range(extents[kind])) for kind in sorted(extents.keys() - known))
    return replace(rendering, archive_ranges=(*rendering.archive_ranges, *found))


def _could_be_deep(sources: Iterable[str | bytes]) -> Iterator[str | bytes]:
    files = (each if isinstance(each, bytes) else split_name(os.fspath(each))[0] for each in sources)
    for file, _ in groupby(files):
        if isinstance(file, bytes) or not file.lower().endswith(_NEVER_DEEP):
            yield file
