"""What an index and a cache record of a model, so that another's vectors are never mixed in."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._encoders.remembered import remembered
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.rendering import AUTOMATIC, Rendering, rendering_from_json

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
# Indexes record fingerprints, so none of these three may change.
FINGERPRINT_DIGITS = 32
_BLOCKS = 1024
_BLOCK_BYTES = 4096
_LARGEST_FILE_ALWAYS_READ = 2**22


@dataclass(frozen=True)
class Preprocessing:
    size: int
    """The side of the model's square input."""
    short_side: int | None
    """Scale the short side to this and crop the centre; if None, squash the whole image."""
    resample: int
    """Pillow's number for the filter."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    rendering: Rendering = AUTOMATIC


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    revision: str | None
    fingerprint: str
    """For a transformers model, `sampled_digest` and then a hash of all its weights and its layout."""
    dimension: int
    preprocessing: Preprocessing

    def check_against(self, recorded: "ModelIdentity", owner: str) -> None:
        # An older record holds only the first part of a fingerprint.
        has_same_weights = recorded.fingerprint in (self.fingerprint, self.fingerprint[:FINGERPRINT_DIGITS])
        if not has_same_weights or self.preprocessing != recorded.preprocessing:
            cause = f"not {self.name}" if self.name != recorded.name else "whose files have changed since"
            raise UsageError(f"{owner} was built with {recorded.name}, {cause}")

    def check_choices(self, runtime: Runtime, owner: str) -> None:
        """Vectors made in different ways cannot be compared, so a user may only repeat the record."""
        recorded = self.preprocessing.rendering
        if runtime.rendering.over(recorded) != recorded:
            raise UsageError(
                f"{owner} was built with {recorded.flags() or 'no --bands or --range'}, "
                f"not {runtime.rendering.flags()}; leave that out, or make a new index"
            )

    def to_json(self) -> dict:
        """A release that does not know a key refuses the file, so a key is written only if it matters."""
        content = asdict(self)
        if self.preprocessing.rendering == AUTOMATIC:
            del content["preprocessing"]["rendering"]
        return content


def parse_model(model: dict) -> ModelIdentity:
    """Invert `to_json`, after a trip through JSON."""
    steps = model["preprocessing"]
    rendering = rendering_from_json(steps.get("rendering", {}))
    parsed = {"mean": tuple(steps["mean"]), "std": tuple(steps["std"]), "rendering": rendering}
    preprocessing = Preprocessing(**steps | parsed)
    return replace(ModelIdentity(**model), preprocessing=preprocessing)


def sampled_digest(weight_files: Iterable[Path]) -> str:
    """Hash blocks spread over each file. That can miss a change to small tensors, such as biases."""
    digest = hashlib.sha256()
    for path in sorted(weight_files):
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS)):
                file.seek(offset)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:FINGERPRINT_DIGITS]


def whole_digest(files: Iterable[Path]) -> str:
    """Hash every byte of the files. A large one is read again only when it has been touched."""
    return digest_of(*(_file_digest(path) for path in sorted(files)))


def digest_of(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:FINGERPRINT_DIGITS]


def _file_digest(path: Path) -> str:
    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    found = path.stat()
    if found.st_size <= _LARGEST_FILE_ALWAYS_READ:
        return read()
    state = digest_of(str(path.resolve()), found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)
    return remembered(f"files/{state}", read)
