"""The public `Index`: a store, and the model that fills it."""

import io
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.prediction import Match
from ratta._base.text import check_length
from ratta._base.work import log, progress
from ratta._core.arrays import DETAIL, LAYERS
from ratta._core.bursts import USUAL_GAP_SECONDS
from ratta._encoders.identity import DEFAULT_MODEL, ModelIdentity
from ratta._encoders.runtime import Runtime
from ratta._index import format_1
from ratta._index.adding import AddResult, commit_all
from ratta._index.checking import VerifyResult, verify
from ratta._index.cluster import Cluster, Work, connected
from ratta._index.columns import FILLED, SAMPLE_COLUMNS, features_in_all, samples_of
from ratta._index.compacting import CompactResult, compact, tidy
from ratta._index.filling import FillResult, fill
from ratta._index.manifest import FILE_NAME
from ratta._index.removing import remove
from ratta._index.rows import Embedder, Row, with_notes_told
from ratta._index.sources import Sources, embed_sources, jobs_of
from ratta._index.storage import Storage, create_index, place_at
from ratta._index.syncing import Sync
from ratta._index.tables import held_ids
from ratta._inputs.files.folders import PathInput
from ratta._inputs.files.splitting import WHOLE_FILES, Splitting
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.rendering import read_rendering

if TYPE_CHECKING:
    from ratta._encoders.detail.detail import Detail
    from ratta._encoders.encoder import Encoder
    from ratta._index.joining import JoinResult

_BANK_FILE = "detail-bank.npy"
_LOADING = Lock()
"""Threads that want a model at once load it once. An index holds no lock itself, so it can be pickled."""


class Index:
    """A folder that holds the vectors and thumbnails of an archive. Get one from `Index.open`."""

    def __init__(
        self, path: PathInput, runtime: Runtime, model: PathInput | None = None, create: bool = False
    ) -> None:
        """`model` is that of a new index. For an existing one, it says where the model's folder has moved."""
        place = place_at(os.fspath(path))
        created = create_index(place, model or DEFAULT_MODEL, runtime) if create else None
        self.path = place.path
        self.runtime = runtime
        self.model_place = model
        self._storage = Storage(place)
        self.tables = self._storage.tables
        self.store = self.tables.images
        self._detail: Detail | None = None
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
    def identity(self) -> ModelIdentity:
        return self._storage.manifest.model

    @property
    def format_version(self) -> int:
        return self._storage.manifest.format_version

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
        box_categories: str | Sequence[str] | None = None,
        point_size: int | None = None,
        raw: bool = False,
        detail: bool = False,
        bursts: bool | None = None,
        burst_gap: float | None = None,
        keep_deleted: bool = False,
        ray: str | None = None,
    ) -> AddResult:
        """Add images, tar shards and parquet files, from folders or URLs. Repeat a call to resume it.

        The index follows each folder: an edited picture replaces its old one, and a deleted one leaves. The
        keywords are the flags of `ratta index add`. `ray` is a cluster's HOST:PORT, or "" for this machine.
        """
        splitting = Splitting(
            every=every,
            pages=pages,
            tiles=tiles,
            boxes=boxes,
            min_box_score=min_box_score,
            box_categories=box_categories,
            point_size=point_size,
            raw=raw,
        )
        named = _listed(sources)
        found = self.sources(named, splitting)
        if not len(found):
            log.warning("Found no images in %s.", ", ".join(map(str, named)))
        if bursts is not None or burst_gap is not None:
            self.group_bursts(bursts is not False, burst_gap)
        with connected(ray) as cluster:
            return self.add_sources(found, cluster, keep_deleted=keep_deleted, detail=detail)

    def fill(self, *, detail: bool = False) -> FillResult:
        """Compute the features that some images lack, as those of an older index do. Repeat it to resume."""
        with self.writing():
            format_1.trace_all(self.tables, self.identity.preprocessing)
            if detail:
                self._learn_detail(())
            result = self._fill()
            tidy(self.tables)
        return result

    def join(self, table: PathInput, *, site: str, by: str | None = None) -> "JoinResult":
        """Take each image's site from the column `site` of a table. `by` is that of its files or folders."""
        from ratta._index.joining import join, read_sites

        rows = read_sites(table, site, by)
        with self.writing():
            return join(self.tables, rows)

    def group_bursts(self, wanted: bool = True, gap: float | None = None) -> None:
        """Take photos of one camera that are at most `gap` seconds apart as one event, or stop doing so."""
        if gap is not None and not (wanted and 0 <= gap < math.inf):
            raise UsageError(f"--burst-gap is a number of seconds from 0, and goes with --bursts; not {gap}")
        with self.writing():
            gaps = (gap, self._storage.manifest.burst_gap, USUAL_GAP_SECONDS)
            self._storage.save(burst_gap=next(each for each in gaps if each is not None) if wanted else None)

    def search(
        self, text: str | None = None, *, image: ImageInput | None = None, count: int = 10
    ) -> list[Match]:
        """Return the images nearest to a text or to an image, best first, by exact search."""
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
            rows = store.as_now(search.limit(min(count, max(1, table.count_rows()))).to_arrow())
        distances = rows["_distance"].to_pylist()
        return [sample.match(1 - gap) for sample, gap in zip(samples_of(rows), distances, strict=True)]

    def remove(
        self,
        targets: PathInput | Iterable[PathInput] = (),
        *,
        missing: bool = False,
        approve: Callable[[int, int], None] | None = None,
    ) -> int:
        """Drop images by id, file or folder, and return how many. No file of the user's is touched.

        With `missing`, also drop every image whose file was deleted or edited, unless its drive is away.
        `approve` is told how many are about to go, and of how many. If it raises, none does.
        """
        names = [os.fspath(target) for target in _listed(targets)]
        with self.writing():
            return remove(self.tables, self._storage.manifest, names, missing, approve)

    def verify(self) -> VerifyResult:
        """Read every row, and report what is damaged."""
        return verify(self.tables)

    def compact(self) -> CompactResult:
        """Free the space of old versions."""
        with self._storage.place.sole_writer():
            return compact(self.tables)

    def encoder(self) -> "Encoder":
        with _LOADING:
            if self._encoder is None or self._encoder.identity.preprocessing != self.identity.preprocessing:
                self._encoder = self._load(self.model_place if self._encoder else None)
            return self._encoder

    @property
    def detail(self) -> "Detail | None":
        """What computes the column of that name, if the index was asked for it."""
        if self._detail is None and (stored := self._storage.place.read(_BANK_FILE)):
            from ratta._encoders.detail.detail import Detail

            try:
                self._detail = Detail(np.load(io.BytesIO(stored), allow_pickle=False), self.runtime.backend)
            except (ValueError, EOFError) as error:
                raise RattaError(f"{self.path}/{_BANK_FILE} is damaged ({first_line(error)})") from None
        return self._detail

    def identify(self, name: PathInput) -> str | None:
        """Return the id of the image that a file, or a part of one, shows now. None if it is not held."""
        return self._storage.finder().identify(os.fspath(name))

    def resolve(self, ids: Collection[str]) -> dict[str, str]:
        """Return the present id for each id that an image of the index has, or once had."""
        return self.tables.resolve(ids)

    def copies(self) -> dict[str, list[str]]:
        """Return every path of the images that have several, by id. The image's `source` comes first."""
        paths = self.tables.files.paths_of_copies()
        sources = {key: os.fsdecode(source) for key, source in self.store.find(list(paths), "source").items()}
        return {key: [first, *sorted(paths[key] - {first})] for key, first in sources.items()}

    def sources(self, paths: Iterable[PathInput], splitting: Splitting = WHOLE_FILES) -> Sources:
        """Find what there is to add. A folder is split as it was before, but for what `splitting` asks."""
        return Sources(
            paths, [self.path], splitting, self._storage.remembered(), self.identity.preprocessing.rendering
        )

    def splitting_of(self, folder: PathInput) -> Splitting:
        """Return how a folder was split when it was added."""
        flags = self._storage.remembered().flags_of(os.path.abspath(folder))
        return Splitting(**flags) if flags.get("boxes") != "" else WHOLE_FILES

    def add_sources(
        self,
        sources: Sources,
        cluster: Cluster | None = None,
        *,
        watch: Callable[[Row], bool] | None = None,
        keep_deleted: bool = False,
        detail: bool = False,
    ) -> AddResult:
        """Bring the index in step with `sources`. `watch` sees each image's row, and may stop the run."""
        result = AddResult()
        storage = self._storage
        is_stopped = False

        def goes_on(row: Row) -> bool:
            nonlocal is_stopped
            bar.update()
            is_stopped = is_stopped or (watch is not None and watch(row) is False)
            return not is_stopped

        def skip(file: str, images: int) -> bool:
            result.known += images
            return all(goes_on(Row(os.fsencode(file))) for _ in range(images))

        def watched(rows: Iterable[Row]) -> Iterator[Row]:
            for row in rows:
                yield row
                if not goes_on(row):
                    return

        with storage.writing(sources.folders), progress("Indexing", sources.images) as bar:
            storage.save(folders=sources.remembered_in(storage.manifest.folders))
            sync = Sync(self.tables, sources, self.identity.preprocessing)
            storage.share_ranges(sync.unknown_files())
            if detail:
                self._learn_detail(sync.unread_names())
            entries = sync.entries(skip)
            rows = self.embed(embed_sources, jobs_of(entries) if cluster else [entries], cluster)
            commit_all(self.store, watched(rows), result, sync.record)
            storage.save(folders=storage.manifest.folders.with_drives(sync.drives()))
            if not is_stopped:
                sync.finish(result, storage.manifest.folders, keep_deleted)
                if detail:
                    result.failed |= self._fill().failed
            tidy(self.tables)
        for group in sources.groups:
            result.failed |= group.files.unreadable_folders
        return result

    def add_rows(self, rows: Iterable[Row], total: int | None = None) -> AddResult:
        """Add rows that come from no file of this machine."""

        def counted_rows() -> Iterator[Row]:
            for row in rows:
                yield row
                bar.update()

        result = AddResult()
        with self.writing(), progress("Indexing", total) as bar:
            commit_all(self.store, counted_rows(), result)
            tidy(self.tables)
        return result

    def embed(self, work: Work, jobs: Iterable[Any], cluster: Cluster | None) -> Iterator[Row]:
        if cluster:
            rows = cluster.run(
                work,
                jobs,
                lambda: self._storage.finder().every_id(),
                self.identity,
                self.runtime,
                self.detail,
            )
            return with_notes_told(rows)
        embedder = Embedder(self.encoder, lambda ids: held_ids(self.store, ids), self.detail)
        return with_notes_told(work(chain.from_iterable(jobs), embedder))

    def writing(self) -> AbstractContextManager[None]:
        """Hold the writer's lock, with the index brought up to the newest format."""
        return self._storage.writing()

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Return small JPEG files, by id, for those of `ids` that have one."""
        return {key: jpeg for key, jpeg in self.store.find(list(ids), "thumbnail").items() if jpeg}

    def version(self) -> str | None:
        """Return a text that changes with the images, or None before the first."""
        table = self.store.latest()
        return None if table is None else self.store.version(table)

    def files(self) -> Iterator[Path]:
        """Give the files that make up an index in a folder."""
        if isinstance(self.path, Path):
            yield self.path / FILE_NAME
            yield from self.path.glob(_BANK_FILE)
            yield from self.path.glob("*.lance/**/*")

    def _fill(self) -> FillResult:
        def embedder(names: tuple[str, ...]) -> Embedder:
            return Embedder(self.encoder, set, self.detail if DETAIL in names else None, LAYERS not in names)

        wanted = [DETAIL] if self.detail else []
        if LAYERS in features_in_all(self.store.scan([FILLED])) or self.encoder().feature_layers:
            wanted.append(LAYERS)
        return fill(self.store, wanted, embedder)

    def _learn_detail(self, coming: Iterable[str]) -> None:
        """Learn what is usual in the archive, once, from the images that it has and those that are coming."""
        if self.detail is None:
            from ratta._encoders.detail.detail import Detail

            names = chain((record.source for record in self.tables.files.starting_with("")), coming)
            bank = Detail.learn(names, self.identity.preprocessing.rendering, self.runtime.backend).bank
            content = io.BytesIO()
            np.save(content, bank)
            with self.store.explaining("write to"):
                self._storage.place.write(_BANK_FILE, content.getvalue())

    def _load(self, place: PathInput | None = None) -> "Encoder":
        from ratta._encoders.loading import load_recorded  # Most uses of an index do without torch.

        return load_recorded(self.identity, self.runtime, self._title, place)


def opened(index: Index | PathInput, runtime: Runtime, model: PathInput | None = None) -> Index:
    """Open what a caller passed as an index. An `Index` keeps its runtime, but for what `runtime` names."""
    if not isinstance(index, Index):
        return Index(index, runtime, model)
    runtime = runtime.over(index.runtime)
    if model is None and runtime == index.runtime:
        return index
    return Index(index.path, runtime, model or index.model_place)


def _listed(paths: PathInput | Iterable[PathInput]) -> list[PathInput]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
