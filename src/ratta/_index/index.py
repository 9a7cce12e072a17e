"""The public `Index`: a store, and the model that fills it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.extras import require
from ratta._base.prediction import Match
from ratta._base.text import check_length
from ratta._base.work import log
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.runtime import Runtime
from ratta._index import manifest
from ratta._index.adding import AddResult, add_rows
from ratta._index.checking import VerifyResult, verify
from ratta._index.cluster import Cluster, Work
from ratta._index.columns import SAMPLE_COLUMNS, samples_of
from ratta._index.compacting import CompactResult, compact
from ratta._index.local_place import LocalPlace
from ratta._index.place import LOCK_FILE, Place
from ratta._index.removing import remove
from ratta._index.rows import Embedder, Row, with_notes_told
from ratta._index.sources import Sources, embed_sources
from ratta._index.store import Store, image_schema
from ratta._inputs.files.folders import PathInput, is_hidden
from ratta._inputs.files.splitting import Splitting
from ratta._inputs.files.urls import is_url
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.rendering import read_rendering

if TYPE_CHECKING:
    from ratta._encoders.encoder import Encoder

_LOADING = Lock()
"""Threads that want a model at once load it once. An index holds no lock itself, so it can be pickled."""


class Index:
    """A folder that holds the vectors and thumbnails of unlabelled images. Get one from `Index.open`."""

    def __init__(
        self, path: PathInput, runtime: Runtime, model: PathInput | None = None, create: bool = False
    ) -> None:
        """`model` is that of a new index. For an existing one, it says where the model's folder has moved."""
        place = _place(os.fspath(path))
        created = _create(place, model or DEFAULT_MODEL, runtime) if create else None
        found = manifest.open_manifest(place)
        self.path = place.path
        self.runtime = runtime
        self.format_version = found.format_version
        self.identity = found.model
        self.model_place = model
        self.store = Store(place, "images", image_schema(found.model.dimension))
        self._title = f"the index {self.path}"
        self.identity.check_choices(runtime, self._title)
        self._encoder = created
        if created:
            created.identity.check_against(self.identity, self._title)  # Another process may have been first.
        elif model is not None and os.fspath(model) != self.identity.name:
            self._encoder = self._load(model)

    @classmethod
    def open(
        cls,
        path: PathInput,
        *,
        create: bool = False,
        model: PathInput | None = None,
        device: str = "auto",
        backend: str = "auto",
        bands: Sequence[int] | None = None,
        value_range: tuple[float, float] | None = None,
    ) -> "Index":
        """Open an index, or with `create` make it if it is not there.

        `model` chooses the model of a new index. For an existing one it must give the same vectors,
        and serves to say where a model's folder has moved. `bands` and `value_range` say how measurements
        become a picture. A new index records them.
        """
        runtime = Runtime(device, backend, read_rendering(bands, value_range))
        return cls(path, runtime, model, create)

    @property
    def model(self) -> str:
        return self.identity.name

    def __len__(self) -> int:
        return self.store.count()

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r}, model={self.model!r})"

    def add(
        self,
        sources: PathInput | Iterable[PathInput],
        *,
        every: float | None = None,
        pages: bool = False,
        tiles: int | None = None,
        boxes: PathInput | None = None,
        min_box_score: float | None = None,
        raw: bool = False,
    ) -> AddResult:
        """Add images, tar shards and parquet files, from folders or URLs. Repeat a call to resume it.

        The keywords are the flags of `ratta index add`.
        """
        splitting = Splitting(
            every=every, pages=pages, tiles=tiles, boxes=boxes, min_box_score=min_box_score, raw=raw
        )
        return self.add_sources(Sources(_listed(sources), [self.path], splitting))

    def search(
        self, text: str | None = None, *, image: ImageInput | None = None, count: int = 10
    ) -> list[Match]:
        """The images nearest to a text or to an image, best first, by exact search."""
        check_length(text or "", "the query")
        if (text is None) == (image is None) or (text is not None and not text.strip()):
            raise UsageError("search for either a text or an image")
        if count < 1:
            raise UsageError(f"the number of results must be at least 1, not {count}")
        if image is not None:
            pixels = Picture(image, self.identity.preprocessing.rendering).image
            query = self.encoder().embed_images([pixels])[0, 0]
        else:
            (query,), cut = self.encoder().embed_texts([str(text).encode(errors="replace").decode()])
            if cut:
                log.warning("The text is too long for the model, and was cut.")
        store = self.store
        if (table := store.latest()) is None:
            return []
        with store.explaining("read"):
            search = table.search(query).distance_type("cosine").select([*SAMPLE_COLUMNS, "_distance"])
            rows = search.limit(min(count, max(1, table.count_rows()))).to_arrow()
        distances = rows["_distance"].to_pylist()
        return [sample.match(1 - gap) for sample, gap in zip(samples_of(rows), distances, strict=True)]

    def remove(self, targets: PathInput | Iterable[PathInput] = (), *, missing: bool = False) -> int:
        """Drop images by id, file or folder, and return how many. No file of the user's is touched.

        With `missing`, also drop every image whose file is gone or has since changed.
        """
        return remove(self.store, [os.fspath(target) for target in _listed(targets)], missing)

    def verify(self) -> VerifyResult:
        """Read every row, and report what is damaged."""
        return verify(self.store)

    def compact(self) -> CompactResult:
        """Free the space of old versions."""
        return compact(self.store)

    def encoder(self) -> "Encoder":
        with _LOADING:
            if self._encoder is None:
                self._encoder = self._load()
            return self._encoder

    def add_sources(self, sources: Sources, cluster: Cluster | None = None) -> AddResult:
        rows = self.embed(embed_sources, sources.jobs() if cluster else [sources], cluster)
        result = add_rows(self.store, rows, sources.images)
        result.failed |= sources.files.unreadable_folders
        return result

    def embed(self, work: Work, jobs: Iterable[Any], cluster: Cluster | None) -> Iterator[Row]:
        if cluster:
            return with_notes_told(cluster.run(work, jobs, self.store, self.identity, self.runtime))
        embedder = Embedder(self.encoder, lambda ids: self.store.find(ids, "source"))
        return with_notes_told(work(chain.from_iterable(jobs), embedder))

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Small JPEG files, by id, for those of `ids` that have one."""
        return {key: jpeg for key, jpeg in self.store.find(list(ids), "thumbnail").items() if jpeg}

    def version(self) -> str | None:
        """That of the newest content. None before the first image."""
        table = self.store.latest()
        return None if table is None else self.store.version(table)

    def files(self) -> Iterator[Path]:
        """Those that make up an index in a folder."""
        if isinstance(self.path, Path):
            yield self.path / manifest.FILE_NAME
            yield from self.path.glob("*.lance/**/*")

    def _load(self, place: PathInput | None = None) -> "Encoder":
        from ratta._encoders.loading import (
            load_recorded,  # It loads torch, which most of an index does without.
        )

        return load_recorded(self.identity, self.runtime, self._title, place)


def opened(index: Index | PathInput, runtime: Runtime, model: PathInput | None = None) -> Index:
    """What a caller passed as an index. An `Index` keeps its own runtime, but for what `runtime` names."""
    if not isinstance(index, Index):
        return Index(index, runtime, model)
    runtime = runtime.over(index.runtime)
    if model is None and runtime == index.runtime:
        return index
    return Index(index.path, runtime, model or index.model_place)


def _listed(paths: PathInput | Iterable[PathInput]) -> list[PathInput]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _place(path: str) -> Place:
    if path.startswith("s3://"):
        require("s3", "an index on S3", "botocore")
        from ratta._index.bucket_place import BucketPlace

        return BucketPlace(path)
    if is_url(path):
        raise UsageError(f"an index is a folder or an s3:// URL, and {path} is neither")
    return LocalPlace(Path(path).expanduser())


def _create(place: Place, model: PathInput, runtime: Runtime) -> "Encoder | None":
    """Gives the model, if the index was not there before."""
    try:
        names = [name for name in place.names() or () if not is_hidden(name) and name != LOCK_FILE]
        if manifest.FILE_NAME in names:
            return None
        if names:
            raise UsageError(
                f"{place} exists and is not a ratta index; name a new or empty folder for the index"
            )
        place.check_writable()  # Before a model is fetched.
        from ratta._encoders.loading import load_encoder

        encoder = load_encoder(model, runtime)
        with place.sole_writer():
            if place.read(manifest.FILE_NAME) is None:  # Another process may just have made it.
                manifest.create_manifest(place, encoder.identity)
    except OSError as error:
        raise RattaError(f"cannot create the index {place}: {first_line(error)}") from None
    return encoder
