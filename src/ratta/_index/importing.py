"""Vectors that another tool computed: clip-retrieval's folders, and the RA-TTA authors' databases."""

import codecs
import hashlib
import os
import pickle
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ratta._base.errors import ImageError, UsageError, first_line
from ratta._base.work import counted, log
from ratta._index.rows import Row
from ratta._index.sources import captions
from ratta._inputs.files import image_parquet
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.images.pictures import Picture

if TYPE_CHECKING:
    from ratta._encoders.encoder import Encoder

_IMAGES_COMPARED = 5
_ROWS_TRIED = 1000
_LEAST_COSINE = 0.9
"""Another tool's resizing and precision cost a few hundredths. Another model's vectors are unrelated."""
_PLAIN_KINDS = "biufSU"  # NumPy's codes for truth values, numbers and text.


@dataclass(frozen=True)
class VectorFile:
    path: Path
    vectors: np.ndarray
    """[images, dim]."""
    metadata: Path | None = None

    def check(self, encoder: "Encoder") -> bool:
        """Refuse another model's vectors. Return whether some images were at hand to compare them with."""
        model = encoder.identity
        if (dimension := self.vectors.shape[1]) != model.dimension:
            raise UsageError(
                f"{self.path} has vectors of dimension {dimension}, and {model.name} gives {model.dimension}"
            )
        cosines = list(islice(self._cosines(encoder), _IMAGES_COMPARED))
        if cosines and (cosine := np.median(cosines)) < _LEAST_COSINE:
            raise UsageError(
                f"{self.path} was not made with {model.name}: that model gives other vectors for "
                f"{counted(len(cosines), 'image')} that it lists (a cosine of {cosine:.2f})"
            )
        return bool(cosines)

    def _cosines(self, encoder: "Encoder") -> Iterator[float]:
        """Compare the stored vectors with the model's own, for the images that are files on this machine."""
        folders = ("", self.path.parent.parent, self.path.parent.parent.parent)
        for stored, record in islice(zip(self.vectors, self._records(), strict=False), _ROWS_TRIED):
            names = filter(None, (record.get("image_path"), record.get("url")))
            paths = (os.path.join(folder, str(name)) for name in names for folder in folders)
            length = np.linalg.norm(stored.astype(np.float32))
            if 0 < length < np.inf and (path := next(filter(os.path.isfile, paths), None)):
                with suppress(ImageError):
                    yield float(encoder.embed_images([Picture(path).image])[0, 0] @ stored / length)

    def rows(self) -> Iterator[Row]:
        for number, (stored, record) in enumerate(zip(self.vectors, self._records(), strict=False)):
            name = record.get("url") or record.get("image_path") or f"{self.path}#{number}"
            source = os.fsencode(str(name))
            vector = stored.astype(np.float32)
            length = np.linalg.norm(vector)
            if not 0 < length < np.inf:
                yield Row(os.fsencode(f"{self.path}#{number}"), fault="the vector is zero or not a number")
                continue
            # There is no file to hash, so the vector itself gives the id.
            content = (vector / length).astype(np.float16).tobytes()
            yield Row(source, hashlib.sha256(content).hexdigest(), captions.from_record(record), content)

    def _records(self) -> Iterator[dict[str, Any]]:
        if self.metadata is None:
            return repeat({})
        file = pq.ParquetFile(self.metadata)
        wanted = [name for name in file.schema_arrow.names if name in ("url", "image_path", "caption")]
        return image_parquet.rows(file, wanted) if wanted else repeat({})


def check_model(files: list[VectorFile], encoder: "Encoder") -> None:
    compared = [file.check(encoder) for file in files]
    if not any(compared):
        log.warning("None of the images is on this machine, so only the width of the vectors was checked.")


def read_vector_files(source: PathInput) -> list[VectorFile]:
    path = Path(existing(source)).absolute()
    if path.is_file():
        return [_embeddings(path) if path.suffix == ".npy" else _database(path)]
    files = [*path.glob("img_emb/img_emb_*.npy"), *path.glob("img_emb_*.npy")]
    if not files:
        raise UsageError(f"{path} has no img_emb/img_emb_N.npy; name clip-retrieval's folder, or a database")
    return [_embeddings(file) for file in sorted(files, key=lambda file: (len(file.name), file.name))]


def _embeddings(path: Path) -> VectorFile:
    metadata = path.parent.parent / "metadata" / re.sub(r"^img_emb", "metadata", f"{path.stem}.parquet")
    try:
        vectors = _checked(np.load(path, mmap_mode="r", allow_pickle=False), path)
    except (OSError, ValueError, EOFError) as error:
        raise UsageError(f"{path} cannot be read ({first_line(error)})") from None
    if not metadata.parent.is_dir():
        return VectorFile(path, vectors)
    try:
        count = pq.read_metadata(metadata).num_rows
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"{metadata} cannot be read ({first_line(error)})") from None
    if count != len(vectors):
        raise UsageError(
            f"{path} has {len(vectors):,} vectors and {metadata} has {count:,} rows; they must match"
        )
    return VectorFile(path, vectors, metadata)


def _database(path: Path) -> VectorFile:
    try:
        with path.open("rb") as file:
            content = _ArraysOnly(file).load()
    except Exception as error:  # A damaged pickle raises nearly every type.
        raise UsageError(f"{path} is not a database of RA-TTA ({first_line(error)})") from None
    return VectorFile(path, _checked(content.get("embedding") if isinstance(content, dict) else None, path))


def _checked(vectors: object, path: Path) -> np.ndarray:
    if not isinstance(vectors, np.ndarray) or vectors.ndim != 2 or vectors.dtype.kind != "f":
        raise UsageError(f"{path} holds no embedding: an array of floats, with a row for each image")
    return vectors


class _ArraysOnly(pickle.Unpickler):
    """Builds Python's plain values and arrays of numbers or text, and can call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        known = {
            ("numpy", "ndarray"): None,
            ("numpy", "dtype"): _plain_type,
            ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
            ("numpy.core.multiarray", "scalar"): lambda kind, content: np.frombuffer(content, kind)[0],
            ("numpy.core.numeric", "_frombuffer"): _from_buffer,
            ("_codecs", "encode"): lambda text, _: codecs.latin_1_encode(text)[0],
            ("collections", "OrderedDict"): dict,
        }
        try:
            return known[module.replace("._core", ".core"), name]
        except KeyError:
            raise pickle.UnpicklingError(f"it would run {module}.{name}, which is not allowed") from None


def _plain_type(name: str, *_: object) -> np.dtype:
    kind = np.dtype(name, copy=True)
    if kind.kind not in _PLAIN_KINDS:
        raise pickle.UnpicklingError("it holds an array of objects, which is not allowed")
    return kind


def _from_buffer(content: bytes, kind: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(content, kind).reshape(shape, order=order)
