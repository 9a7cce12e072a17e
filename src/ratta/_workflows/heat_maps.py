"""Pictures of where a classifier found each answer."""

import os
from collections.abc import Iterable
from pathlib import Path

from ratta._base.errors import ImageError, UsageError
from ratta._base.files import write_bytes
from ratta._base.prediction import Prediction
from ratta._classifier.classifier import Classifier
from ratta._inputs.files.zips import split_member
from ratta._inputs.images.pictures import Picture
from ratta._model.heat import heat_map
from ratta._outputs.copies import copy_name
from ratta._outputs.heat_pictures import heat_picture
from ratta._outputs.part_fields import name_of

SUFFIX = ".heat.jpg"
_SIDE = 768


class HeatMaps:
    def __init__(self, classifier: Classifier) -> None:
        if classifier.model is None:
            raise UsageError(
                f"--heatmaps goes with ratta-plus, text and zero-shot, not {classifier.method_name}"
            )
        self._model = classifier.model
        self._setup = classifier.setup

    def picture(self, prediction: Prediction, side: int = _SIDE) -> bytes | None:
        """Return a JPEG, or None for a failure and for the row that sums up a clip."""
        if prediction.error is not None or prediction.frames is not None or prediction.image is None:
            return None
        setup = self._setup
        try:
            image = Picture(name_of(prediction), setup.rendering).image
        except ImageError:  # The file has gone since it was answered.
            return None
        heat = heat_map(self._model, setup.encoder, image, self._outputs(prediction), setup.detail)
        return heat_picture(image, heat, side)

    def _outputs(self, prediction: Prediction) -> list[int]:
        """Return the classes of the answer: one, a set, or all that lie in a group."""
        classes = self._setup.classes
        if prediction.rejected or prediction.labels == ():
            return [len(classes)]
        names = set(prediction.labels or [prediction.label or prediction.top[0].label])
        lineages = classes.lineages or [()] * len(classes)
        paths = ((*lineage, name) for lineage, name in zip(lineages, classes.names, strict=True))
        return [at for at, path in enumerate(paths) if not names.isdisjoint(path)] or [len(classes)]


class HeatFolder:
    """A folder of heat maps, whose subfolders are those of the inputs."""

    def __init__(self, folder: Path, inputs: Iterable[str]) -> None:
        """Check the call. `inputs` are the image files, found with `folder` left out."""
        self._folder = folder
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"cannot write heat maps into {folder}: it is not a folder")
        parents = {_on_disk(name).parent for name in inputs}
        if folder.resolve() in {each.resolve() for each in parents}:
            raise UsageError(f"{folder} holds inputs, so no heat map will be written into it")
        # Inputs on several drives have no folder in common.
        self._root = (
            Path(os.path.commonpath(parents)) if len({each.anchor for each in parents}) == 1 else None
        )

    def write(self, prediction: Prediction, jpeg: bytes) -> None:
        parent = _on_disk(str(prediction.image)).parent
        below = parent.relative_to(self._root or parent.anchor)
        write_bytes(self._folder / below / f"{copy_name(name_of(prediction))}{SUFFIX}", jpeg)


def _on_disk(name: str) -> Path:
    """Return an absolute path, in which a zip file is a folder."""
    file, member = split_member(name)
    return Path(os.path.abspath(file), *(step for step in (member or "").split("/") if step != ".."))
