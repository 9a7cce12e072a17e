"""The small JSON file that makes a folder an index, and says which model filled it."""

import json
from dataclasses import asdict
from pathlib import Path

from ratta._encoders.identity import ModelIdentity, parse_model
from ratta._files import replace_on_success
from ratta.errors import RattaError, UsageError, first_line

FORMAT_VERSION = 1
FILE_NAME = "ratta-index.json"


def read_manifest(folder: Path) -> ModelIdentity:
    path = folder / FILE_NAME
    if not path.is_file():
        if folder.exists():
            raise UsageError(f"{folder} is not a ratta index: it has no {FILE_NAME}")
        raise UsageError(f"no such index: {folder}; make one with `ratta index add`")
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise UsageError(
                f"{folder} has format version {version}, and this ratta reads up to {FORMAT_VERSION}; "
                "upgrade ratta"
            )
        return parse_model(content["model"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RattaError(f"{path} cannot be read ({first_line(error)})") from None


def write_manifest(folder: Path, model: ModelIdentity) -> None:
    with replace_on_success(folder / FILE_NAME) as file:
        json.dump({"format_version": FORMAT_VERSION, "model": asdict(model)}, file, indent=2)
        file.write("\n")
