"""Folders that Hugging Face's `datasets` and FiftyOne load: copies of the images, and one file of labels."""

import json
import re
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._base.files import replace_on_success
from ratta._inputs.files.folders import IMAGE_SUFFIXES, is_hidden
from ratta._outputs.copies import copy_name, write_copy
from ratta._outputs.records import DECIMALS, legible
from ratta._project.exports.answers import check_folder, for_each_file, rendering_of
from ratta._project.project import Project
from ratta._project.snapshot import Answer, Snapshot

_COPY_NAME = re.compile(r"[0-9a-f]{64}(\.\w+)?")


def to_hugging_face(project: Project, output: Path) -> int:
    snapshot = project.snapshot()
    images = output / "train"
    metadata = images / "metadata.jsonl"
    copied = _copy_images(snapshot, output, images, metadata)
    with replace_on_success(metadata) as file:
        for answer in copied:
            row = {
                "file_name": _copy_name(answer),
                "label": answer.label,
                "score": round(answer.score, DECIMALS),
                "by": answer.by,
                "id": answer.id,
                "source": legible(answer.image),
            }
            print(json.dumps(row), file=file)
    return len(snapshot.images) - len(copied)


def to_fiftyone(project: Project, output: Path) -> int:
    """As a `FiftyOneImageClassificationDataset`, whose layout does not follow FiftyOne's database."""
    snapshot = project.snapshot()
    label_file = output / "labels.json"
    copied = _copy_images(snapshot, output, output / "data", label_file)
    names = snapshot.state.output_names
    targets = {name: place for place, name in enumerate(names)}
    labels = {
        answer.id: {
            "label": targets[answer.label],
            "confidence": round(answer.score, DECIMALS),
            "attributes": {"by": answer.by, "ratta_id": answer.id, "source": legible(answer.image)},
        }
        for answer in copied
    }
    with replace_on_success(label_file) as file:
        json.dump({"classes": names, "labels": labels}, file)
    return len(snapshot.images) - len(copied)


def _copy_name(answer: Answer) -> str:
    """The id, since namesakes would collide, and `datasets` reads splits and patterns into names."""
    suffix = copy_name(answer.image).suffix.lower()
    return answer.id + (suffix if suffix in IMAGE_SUFFIXES else "")


def _copy_images(snapshot: Snapshot, output: Path, images: Path, label_file: Path) -> list[Answer]:
    _check_is_ours(output, images, label_file)
    images.mkdir(parents=True, exist_ok=True)

    def copy(answer: Answer) -> None:
        target = images / _copy_name(answer)
        if not target.exists():
            write_copy(answer.image, answer.id, target, rendering_of(snapshot))

    return for_each_file("Copying", snapshot, list(snapshot.answers()), copy)


def _check_is_ours(output: Path, images: Path, label_file: Path) -> None:
    """An earlier export may be resumed or brought up to date, but another data set is left alone."""
    check_folder(images)
    for path in output.rglob("*"):
        is_copy = path.parent == images and _COPY_NAME.fullmatch(path.name)
        is_earlier = path == label_file and images.is_dir()
        if path.is_file() and not (is_copy or is_earlier or is_hidden(path.name)):
            raise UsageError(f"{output} holds {path}, which is not of this export; name a new folder")
