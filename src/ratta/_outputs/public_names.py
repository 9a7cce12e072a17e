"""Names for whatever is sent on, which must say nothing of the folders of this machine."""

import os
from collections.abc import Iterable

from ratta._index.origins import container_of
from ratta._inputs.files import urls

_OPEN_CLIP_FOLDER = "open_clip:local-dir:"


def public_source(source: str) -> str:
    """Return an image's file name, with its part or member but without its folders."""
    container = container_of(source)
    if container == source and source.lower().startswith(("http://", "https://")):
        return urls.shown(source)
    return container.replace("\\", "/").rpartition("/")[2] + source[len(container) :]


def model_folder(name: str) -> str | None:
    """Return the path in a model's name, if the model is a folder."""
    path = name.removeprefix(_OPEN_CLIP_FOLDER)
    return path if os.path.isabs(path) else None


def public_model(name: str) -> str:
    return os.path.basename(name) if model_folder(name) else name


def below_common_folder(paths: Iterable[str]) -> dict[str, str]:
    """Return each path from the deepest folder that holds them all."""
    absolute = {path: os.path.splitdrive(os.path.abspath(path))[1] for path in paths}
    common = os.path.commonpath([os.path.dirname(path) for path in absolute.values()] or [os.sep])
    if common == os.sep:  # What lies below the root is as good as an absolute path.
        return {path: os.path.join(*whole.split(os.sep)[-2:]) for path, whole in absolute.items()}
    return {path: os.path.relpath(whole, common) for path, whole in absolute.items()}
