"""What the `source` of a row means: a file, a part of one, `ARCHIVE#MEMBER`, or a URL."""

import os
import re

from ratta._base.errors import ImageError
from ratta._base.parts import split_name
from ratta._inputs.files.urls import is_url
from ratta._inputs.images.pictures import sample_id

_MEMBER = re.compile(r"(.*?\.(?:tar|tar\.gz|tgz|parquet))#.*", re.IGNORECASE | re.DOTALL)


def absolute(source: str) -> str:
    if is_url(source):
        return source
    container = container_of(source)
    return os.path.abspath(container) + source[len(container) :]


def container_of(source: str) -> str:
    """The archive that holds a member, the file that holds a part, or else the source itself."""
    member = _MEMBER.fullmatch(source)
    return member[1] if member and not os.path.exists(source) else split_name(source)[0]


def is_gone(source: str) -> bool:
    return not is_url(source) and not os.path.exists(container_of(source))


def holds(source: str, image_id: str) -> bool:
    """Whether `source` is still that image. Archives are not opened to find out, nor are URLs."""
    file, _ = split_name(source)
    if is_url(source) or container_of(source) != file:
        return not is_gone(source)
    try:
        return sample_id(source) == image_id
    except ImageError:
        return os.path.isfile(file) and not os.access(file, os.R_OK)  # Locked away is not gone.
