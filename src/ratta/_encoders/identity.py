"""What an index and a cache record of a model, so that another's vectors are never mixed in."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.rendering import AUTOMATIC, Rendering, read_rendering

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
# Indexes record fingerprints, so none of these three may change.
FINGERPRINT_DIGITS = 32
_BLOCKS = 1024
_BLOCK_BYTES = 4096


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
    dimension: int
    preprocessing: Preprocessing

    def check_against(self, recorded: "ModelIdentity", owner: str) -> None:
        if (self.fingerprint, self.preprocessing) != (recorded.fingerprint, recorded.preprocessing):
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
    """The inverse of `to_json`, after a trip through JSON."""
    steps = model["preprocessing"]
    shown = steps.get("rendering", {})
    rendering = read_rendering(shown.get("bands"), shown.get("range"))
    parsed = {"mean": tuple(steps["mean"]), "std": tuple(steps["std"]), "rendering": rendering}
    preprocessing = Preprocessing(**steps | parsed)
    return replace(ModelIdentity(**model), preprocessing=preprocessing)


def fingerprint(weight_files: Iterable[Path]) -> str:
    """A hash of blocks spread over each file: all of a small one, and quick for a large one."""
    digest = hashlib.sha256()
    for path in sorted(weight_files):
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS)):
                file.seek(offset)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:FINGERPRINT_DIGITS]
