"""Tasks for Label Studio, with the labelling configuration that they fit."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lxml import etree

from ratta._base.files import replace_on_success, write_bytes
from ratta._base.work import log
from ratta._inputs.images import part_images
from ratta._inputs.labels.label_studio import ID_KEY, IMAGE_KEY, LOCAL_FILES
from ratta._outputs.copies import write_copy
from ratta._outputs.records import DECIMALS, legible
from ratta._project.exports.answers import (
    check_files,
    common_folder,
    common_parent,
    for_each_file,
    is_part,
    rendering_of,
)
from ratta._project.project import Project
from ratta._project.snapshot import MODEL, Answer, Snapshot

_CHOICES = "label"
_WEB = ("http://", "https://")
_STEPS = """\
1. Start Label Studio with these two variables set:
   LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true
   LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}
2. Make a project, and paste {config} into Labeling Interface > Code.
3. Under Cloud Storage, add each folder here as a source of Local files, and do not sync it:
   {storages}
4. Import {tasks}.
5. To bring the labels back, export them as JSON and pass that file to `ratta project label`.
"""


def to_label_studio(project: Project, output: Path) -> int:
    """`output` is a folder, or the file of tasks if it ends in .json."""
    is_file = output.suffix.lower() == ".json" and not output.is_dir()
    task_file = output if is_file else output / "tasks.json"
    config_file = task_file.with_suffix(".config.xml")
    steps_file = task_file.with_suffix(".readme.txt")
    check_files(project, task_file, config_file, steps_file)
    snapshot = project.snapshot()
    answers = list(snapshot.answers())
    wholes = [answer for answer in answers if not is_part(answer)]
    parts = _as_files(snapshot, list(filter(is_part, answers)), task_file.resolve().with_suffix(".parts"))
    storages = list(filter(None, map(common_folder, (wholes, parts)))) or [Path.cwd()]
    # Label Studio serves only from a storage that lies below its document root.
    root = common_parent(str(storage) for storage in storages) or Path.cwd()
    tasks = []
    for answer in wholes + parts:
        if address := _address(answer.image, root):
            tasks.append(_task(answer, address))
        else:
            log.warning("Passed over %s: it is neither a file on this machine nor on the web", answer.image)
    with replace_on_success(task_file) as file:
        json.dump(tasks, file)
    write_bytes(config_file, _config(snapshot.state.output_names))
    with replace_on_success(steps_file) as file:
        listed = "\n   ".join(map(str, storages))
        file.write(_STEPS.format(root=root, storages=listed, config=config_file.name, tasks=task_file.name))
    log.info("%s says how to open the tasks in Label Studio.", steps_file)
    return len(answers) - len(tasks)


def _as_files(snapshot: Snapshot, parts: list[Answer], folder: Path) -> list[Answer]:
    """Label Studio cannot show a part of a file, so each becomes an image, which its answer then names."""

    def target(answer: Answer) -> Path:
        return folder / (answer.id + part_images.SUFFIX)

    def write(answer: Answer) -> None:
        if not target(answer).exists():
            write_copy(answer.image, answer.id, target(answer), rendering_of(snapshot))

    written = for_each_file("Writing parts", snapshot, parts, write) if parts else []
    return [replace(answer, image=str(target(answer))) for answer in written]


def _address(image: str, root: Path) -> str | None:
    if image.startswith(_WEB):
        return image
    if not (os.path.isabs(image) and os.path.isfile(image)):
        return None
    return LOCAL_FILES + quote(os.fsencode(Path(image).relative_to(root).as_posix()))


def _task(answer: Answer, address: str) -> dict[str, Any]:
    value = {"choices": [legible(answer.label)]}
    result = [{"from_name": _CHOICES, "to_name": IMAGE_KEY, "type": "choices", "value": value}]
    # Label Studio's CSV sets these keys beside its own `id`, and a `by` would still say "model" there.
    data = {IMAGE_KEY: address, ID_KEY: answer.id, "ratta_by": answer.by}
    if answer.by != MODEL:
        return {"data": data, "annotations": [{"result": result}], "predictions": []}
    prediction = {"model_version": "ratta", "score": round(answer.score, DECIMALS), "result": result}
    return {"data": data, "annotations": [], "predictions": [prediction]}


def _config(names: Iterable[str]) -> bytes:
    view = etree.Element("View")
    etree.SubElement(view, "Image", name=IMAGE_KEY, value=f"${IMAGE_KEY}", zoom="true")
    choices = etree.SubElement(view, "Choices", name=_CHOICES, toName=IMAGE_KEY, choice="single")
    for name in map(legible, names):
        # A dollar would name a variable, so a full-width one is shown. Results hold the alias.
        choice = etree.SubElement(choices, "Choice", value=name.replace("$", "＄"))
        if "$" in name:
            choice.set("alias", name)
    return etree.tostring(view, encoding="utf-8", pretty_print=True)
