"""Finding the images that a project names in a view of its index."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from ratta._base.errors import ImageError, UsageError
from ratta._base.parts import WHOLE, group_of, part_name, split_name
from ratta._base.samples import ID, Sample
from ratta._base.work import counted
from ratta._index.index import Index
from ratta._index.origins import absolute
from ratta._index.view import IndexView
from ratta._inputs.files.folders import PathInput
from ratta._inputs.images.identities import sample_checksum, sample_id


def find_samples(index: Index, images: IndexView, names: Iterable[PathInput]) -> list[Sample]:
    """Find images that are given by their id, by their name in the index, or as a copy of their file."""
    by_source = cache(lambda: {source: row for row, source in enumerate(images.sources)})

    def row_of(name: str) -> int:
        if name in images.rows:
            return images.rows[name]
        path, part = split_name(name)
        # The content comes first, since another picture may have taken the path.
        groups = set()
        with suppress(ImageError):
            if (content := index.identify(name)) and content in images.rows:
                return images.rows[content]
            groups = {group_of(sample_id(name)), group_of(sample_checksum(name))}
        if ID.fullmatch(name) and (present := index.resolve([name]).get(name, name)) in images.rows:
            return images.rows[present]
        for source in (name, part_name(absolute(path), part)):
            if source in by_source():
                return by_source()[source]
        if groups and part == WHOLE:
            parts = [each.source for each in images.all_samples() if group_of(each.id) in groups]
            if parts:
                raise UsageError(held_in_parts(name, parts))
        raise UsageError(f"the index {index.path} does not hold the image {name}")

    expanded = [os.path.expanduser(name) for name in names]
    images.rows_of(expanded)  # One look-up for all the ids among them.
    return images.samples([row_of(name) for name in expanded])


def held_in_parts(name: str, parts: Sequence[str]) -> str:
    """Say why a file's name alone will not do. One label for every part would be wrong for some."""
    return (
        f"the index holds {name} as {counted(len(parts), 'part')}, such as {parts[0]}: "
        "name a part in that way, or by its id"
    )
