"""Tasks for Label Studio, with the labelling configuration that they fit."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lxml import etree

from ratta._base.files import replace_on_success, write_bytes
from ratta._base.work import log
from ratta._inputs.labels.entries import ID_KEY, STAMP
from ratta._inputs.labels.label_studio import IMAGE_KEY, LOCAL_FILES
from ratta._inputs.tables.csv_files import legible
from ratta._outputs.copies import BROWSER_SUFFIXES, is_member, readable_suffix, write_copy
from ratta._outputs.records import DECIMALS, write_json_items
from ratta._project.answers import PERSON, ImageAnswer
from ratta._project.exports.export import Export, check_is_here, classes_of, common_folder, is_part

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


def to_label_studio(export: Export) -> None:
    """The output is a folder, or the file of tasks if it ends in .json."""
    output = export.output
    is_file = output.suffix.lower() == ".json" and not output.is_dir()
    task_file = output if is_file else output / "tasks.json"
    config_file = task_file.with_suffix(".config.xml")
    steps_file = task_file.with_suffix(".readme.txt")
    export.check_files(task_file, config_file, steps_file)
    converted = task_file.resolve().with_suffix(".parts")
    originals = common_folder(name for name in export.names() if _is_shown(name))
    storages = [originals] if originals else []
    if not storages or not all(map(_is_shown, export.names())):
        storages.append(converted)
    # Label Studio serves only from a storage that lies below its document root.
    root = common_folder(map(str, storages)) or Path.cwd()

    def file_of(answer: ImageAnswer) -> Path:
        if _is_shown(answer.image):
            return Path(answer.image)
        return converted / (answer.id + readable_suffix(answer.image, BROWSER_SUFFIXES))

    def prepare(answer: ImageAnswer) -> None:
        if answer.image.startswith(_WEB):
            return
        check_is_here(answer)
        if not _is_shown(answer.image):
            export.check_unchanged(answer)
            if not file_of(answer).exists():
                converted.mkdir(parents=True, exist_ok=True)
                write_copy(answer.image, answer.id, file_of(answer), export.rendering)

    def address(answer: ImageAnswer) -> str:
        if answer.image.startswith(_WEB):
            return answer.image
        return LOCAL_FILES + quote(os.fsencode(file_of(answer).relative_to(root).as_posix()))

    with replace_on_success(task_file) as file:
        tasks = (
            _task(answer, address(answer), export.stamp(answer))
            for answer in export.each("Writing tasks", prepare)
        )
        write_json_items(file, "[", map(json.dumps, tasks), "]")
    write_bytes(config_file, _config(export.class_names, export.snapshot.state.several))
    with replace_on_success(steps_file) as file:
        listed = "\n   ".join(map(str, storages))
        file.write(_STEPS.format(root=root, storages=listed, config=config_file.name, tasks=task_file.name))
    log.info("%s says how to open the tasks in Label Studio.", steps_file)


def _is_shown(image: str) -> bool:
    """Label Studio leaves decoding to the browser, which shows no TIFF, HEIC, RAW or part of a file."""
    is_readable = os.path.isabs(image) and Path(image).suffix.lower() in BROWSER_SUFFIXES
    return image.startswith(_WEB) or (is_readable and not is_part(image) and not is_member(image))


def _task(answer: ImageAnswer, address: str, stamp: str) -> dict[str, Any]:
    value = {"choices": list(map(legible, classes_of(answer)))}
    result = [{"from_name": _CHOICES, "to_name": IMAGE_KEY, "type": "choices", "value": value}]
    # Label Studio's CSV sets these keys beside its own `id`, and a `by` would still say "model" there.
    data = {IMAGE_KEY: address, ID_KEY: answer.id, "ratta_by": answer.by, STAMP: stamp}
    if answer.by == PERSON:
        return {"data": data, "annotations": [{"result": result}], "predictions": []}
    prediction = {"model_version": "ratta", "score": round(answer.score, DECIMALS), "result": result}
    return {"data": data, "annotations": [], "predictions": [prediction] if answer.label else []}


def _config(names: Iterable[str], several: bool) -> bytes:
    view = etree.Element("View")
    etree.SubElement(view, "Image", name=IMAGE_KEY, value=f"${IMAGE_KEY}", zoom="true")
    choices = etree.SubElement(
        view, "Choices", name=_CHOICES, toName=IMAGE_KEY, choice="multiple" if several else "single"
    )
    for name in map(legible, names):
        # A dollar would name a variable, so a full-width one is shown. Results hold the alias.
        choice = etree.SubElement(choices, "Choice", value=name.replace("$", "＄"))
        if "$" in name:
            choice.set("alias", name)
    return etree.tostring(view, encoding="utf-8", pretty_print=True)
