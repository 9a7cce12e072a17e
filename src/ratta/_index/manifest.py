"""The small JSON file that makes a folder an index. It holds the format, the model and the folders added."""

import json
from dataclasses import dataclass

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.migration import FIRST_VERSION, steps_due
from ratta._encoders.identity import ModelIdentity, parse_model
from ratta._index.folders import Folders
from ratta._index.place import Place

FILE_NAME = "ratta-index.json"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Manifest:
    model: ModelIdentity
    folders: Folders
    shares_ranges: bool = True
    """Whether deep images share one range. In format 1 each had its own, and later ones must match."""
    burst_gap: float | None = None
    """The most seconds between two photos of one burst. None if bursts are not grouped."""
    format_version: int = FORMAT_VERSION


def read_manifest(place: Place) -> Manifest:
    """Read the manifest as it is. An index of format 1 is upgraded only when it is first written to."""
    try:
        if (stored := place.read(FILE_NAME)) is None:
            if place.names() is not None:
                raise UsageError(f"{place} is not a ratta index: it has no {FILE_NAME}")
            raise UsageError(f"no such index: {place}; make one with `ratta index add`")
        content = json.loads(stored)
        version = content["format_version"]
        steps_due(place, version, range(FIRST_VERSION, FORMAT_VERSION))  # A newer one may have other keys.
        model = parse_model(content["model"])
        if version == FIRST_VERSION:
            return Manifest(model, Folders(), False, None, version)
        return Manifest(
            model, Folders.from_json(content["archive"]), content["shares_ranges"], content.get("burst_gap")
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RattaError(f"{place}/{FILE_NAME} cannot be read ({first_line(error)})") from None


def write_manifest(place: Place, manifest: Manifest) -> None:
    content = {
        "format_version": manifest.format_version,
        "model": manifest.model.to_json(),
        "shares_ranges": manifest.shares_ranges,
        "burst_gap": manifest.burst_gap,
        "archive": manifest.folders.to_json(),
    }
    try:
        place.write(FILE_NAME, f"{json.dumps(content, indent=2)}\n".encode())
    except OSError as error:
        raise RattaError(f"cannot write to the index {place}: {first_line(error)}") from None
