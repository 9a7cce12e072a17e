"""The public `Index`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ratta._encoders.identity import DEFAULT_MODEL, ModelIdentity
from ratta._encoders.runtime import Runtime
from ratta._folders import ImageFiles, PathInput, is_hidden
from ratta._images import ImageInput, decode
from ratta._index import manifest
from ratta._index.adding import AddResult, add_files, holds
from ratta._index.checking import VerifyResult, verify
from ratta._index.store import ID, LOCK_FILE, Store, sole_writer
from ratta._prediction import Match
from ratta._work import log, progress
from ratta.errors import RattaError, UsageError, first_line

if TYPE_CHECKING:
    from ratta._encoders.encoder import Encoder


class Index:
    """A folder that holds the vectors and thumbnails of unlabelled images. Get one from `Index.open`."""

    def __init__(
        self, path: Path, identity: ModelIdentity, runtime: Runtime, encoder: "Encoder | None"
    ) -> None:
        self.path = path
        self._identity, self._runtime, self._loaded = identity, runtime, encoder
        self._store = Store(path, identity.dimension)

    @classmethod
    def open(
        cls,
        path: PathInput,
        *,
        create: bool = False,
        model: PathInput | None = None,
        device: str = "auto",
        backend: str = "auto",
    ) -> "Index":
        """Open an index, or with `create` make it if it is not there.

        `model` chooses the model of a new index. For an existing one it must give the same vectors,
        and serves to say where a model's folder has moved.
        """
        folder, runtime = Path(path).expanduser(), Runtime(device, backend)
        if not _is_unicode(str(folder.absolute())):
            raise UsageError(f"the path of an index must be valid UTF-8, and {folder.absolute()} is not")
        encoder = None
        if create and not (folder / manifest.FILE_NAME).exists():
            encoder = _create(folder, model or DEFAULT_MODEL, runtime)
        index = cls(folder, manifest.read_manifest(folder), runtime, None)
        if encoder is None and model is not None and os.fspath(model) != index.model:
            encoder = _load(model, runtime)
        if encoder is not None:
            index._loaded = index._checked(encoder)
        return index

    @property
    def model(self) -> str:
        return self._identity.name

    @property
    def format_version(self) -> int:
        return manifest.FORMAT_VERSION

    def __len__(self) -> int:
        return self._store.count()

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r}, model={self.model!r})"

    def add(self, sources: PathInput | Iterable[PathInput]) -> AddResult:
        """Add image files, and all images under folders. An interrupted call resumes when repeated."""
        return self._add(ImageFiles(_listed(sources), exclude=[self.path]))

    def search(
        self, text: str | None = None, *, image: ImageInput | None = None, count: int = 10
    ) -> list[Match]:
        """The images nearest to a text or to an image, best first, by exact search."""
        if (text is None) == (image is None) or (text is not None and not text.strip()):
            raise UsageError("search for either a text or an image")
        if count < 1:
            raise UsageError(f"the number of results must be at least 1, not {count}")
        if image is not None:
            pixels = decode(image)
            query = self._encoder().embed_images([pixels])[0, 0]
        else:
            (query,), cut = self._encoder().embed_texts([str(text).encode(errors="replace").decode()])
            if cut:
                log.warning("The text is too long for the model, and was cut.")
        table = self._store.latest()
        if table is None:
            return []
        with self._store.explaining("read"):
            search = table.search(query.numpy()).distance_type("cosine").select(["id", "source", "_distance"])
            rows = search.limit(min(count, max(1, table.count_rows()))).to_list()
        return [Match(row["id"], os.fsdecode(row["source"]), 1 - row["_distance"]) for row in rows]

    def remove(self, targets: PathInput | Iterable[PathInput] = (), *, missing: bool = False) -> int:
        """Drop images by id, file or folder, and return how many. No file of the user's is touched.

        With `missing`, also drop every image whose file is gone or has since changed.
        """
        names = [os.fspath(target) for target in _listed(targets)]
        if not all(names):
            raise UsageError("an empty text names nothing to remove")
        wanted = {n if ID.fullmatch(n) else os.path.abspath(os.path.expanduser(n)): n for n in names}
        doomed, matched = [], set()
        with self._store.writing(), progress("Checking", len(self)) as bar:
            for block in self._store.scan(["id", "source"]):
                for image_id, source in zip(*block.to_pydict().values(), strict=True):
                    path = Path(os.fsdecode(source))
                    hits = wanted.keys() & {image_id, str(path), *map(str, path.parents)}
                    matched |= hits
                    if hits or (missing and not holds(source, image_id)):
                        doomed.append(image_id)
                    bar.update()
            if unmatched := [name for key, name in wanted.items() if key not in matched]:
                raise UsageError(f"nothing in the index matches {unmatched[0]}, so nothing was removed")
            self._store.delete(doomed)
        return len(doomed)

    def verify(self) -> VerifyResult:
        """Read every row, and report what is damaged."""
        return verify(self._store)

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Small JPEG files, by id, for those of `ids` that have one."""
        return {key: jpeg for key, jpeg in self._store.find(list(ids), "thumbnail").items() if jpeg}

    def _add(self, files: ImageFiles) -> AddResult:
        return add_files(self._store, files, self._encoder)

    def _encoder(self) -> "Encoder":
        if self._loaded is None:
            self._loaded = self._checked(_load(self.model, self._runtime, self._identity.revision))
        return self._loaded

    def _checked(self, encoder: "Encoder") -> "Encoder":
        encoder.identity.check_against(self._identity, f"the index {self.path}")
        return encoder


def _create(folder: Path, model: PathInput, runtime: Runtime) -> "Encoder":
    ours = (LOCK_FILE, manifest.FILE_NAME)
    if folder.is_file() or any(
        not is_hidden(item.name) and item.name not in ours for item in folder.glob("*")
    ):
        if (folder / manifest.FILE_NAME).exists():  # Another process has just made it.
            return _load(model, runtime)
        raise UsageError(
            f"{folder} exists and is not a ratta index; name a new or empty folder for the index"
        )
    encoder = _load(model, runtime)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with sole_writer(folder):
            if not (folder / manifest.FILE_NAME).exists():
                manifest.write_manifest(folder, encoder.identity)
    except OSError as error:
        raise RattaError(f"cannot create the index {folder}: {first_line(error)}") from None
    return encoder


def _load(model: PathInput, runtime: Runtime, revision: str | None = None) -> "Encoder":
    from ratta._encoders.loading import load_encoder  # It loads torch, which most of `Index` does without.

    return load_encoder(model, runtime, revision)


def _listed(paths: PathInput | Iterable[PathInput]) -> list[PathInput]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text
