"""One input, whole or a part of a file, which is read only when that is needed."""

import hashlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from PIL import Image

from ratta._base.errors import ImageError
from ratta._base.parts import WHOLE, split_name
from ratta._inputs.images.decoder import Decoded, ImageInput, read_image
from ratta._inputs.images.digests import picture_digest
from ratta._inputs.images.identities import sample_checksum, sample_id
from ratta._inputs.images.part_reading import read_part
from ratta._inputs.images.reducing import WORKING_SIDE
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

Value = TypeVar("Value")


class _ReadOnce(Generic[Value]):
    """A cached property. Python 3.11's has one lock for all pictures, so only one would be read at a time."""

    def __init__(self, read: Callable[["Picture"], Value]) -> None:
        self._read = read

    def __get__(self, picture: "Picture", _: type) -> Value:
        value = vars(picture)[self._read.__name__] = self._read(picture)
        return value


@dataclass(frozen=True)
class Broken:
    """An input that is already known to be unreadable. It keeps its place among the others."""

    name: str | None
    cause: str


class Picture:
    def __init__(
        self, source: ImageInput | Broken, rendering: Rendering = AUTOMATIC, side: int = WORKING_SIDE
    ) -> None:
        """A path may name a part of its file, as `map.tif#xywh=0,0,512,512` does.

        A large image is reduced to a short side of no less than `side`: see `needed_side`.
        """
        self._side = side
        self._source = source
        self._rendering = rendering
        self.path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        if isinstance(source, Broken):
            self.path = source.name
        self._file, self._part = split_name(self.path) if self.path else ("", WHOLE)

    @_ReadOnce
    def id(self) -> str | None:
        """The digest of the picture, without its metadata. An image that came as pixels has none."""
        source = self._readable()
        if self.path is not None:
            return sample_id(self.path)
        return picture_digest(io.BytesIO(source)) if isinstance(source, bytes) else None

    @_ReadOnce
    def checksum(self) -> str | None:
        """An id that changes with any byte of the file, and so with anything that changes its pixels."""
        source = self._readable()
        if self.path is not None:
            return sample_checksum(self.path)
        return hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else None

    @property
    def image(self) -> Image.Image:
        return self.decoded.image

    @_ReadOnce
    def decoded(self) -> Decoded:
        source = self._readable()
        if self._part == WHOLE:
            return read_image(source, self._rendering, side=self._side)
        return read_part(self._file, self._part, self._rendering, self._side)

    def _readable(self) -> ImageInput:
        if isinstance(self._source, Broken):
            raise ImageError(self._source.cause)
        return self._source
