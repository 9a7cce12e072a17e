"""What every export of a project shares: the rows, their text, and the files of their images."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.files import check_outputs, replace_on_success
from ratta._base.parts import WHOLE, Part, split_name
from ratta._base.work import log, progress
from ratta._inputs.images.pictures import sample_id
from ratta._inputs.images.rendering import Rendering
from ratta._outputs.part_fields import PART_COLUMNS, part_cells, part_keys
from ratta._outputs.records import SHEET_WRITERS, Record
from ratta._project.imports.storing import MODEL_LABEL
from ratta._project.project import Project
from ratta._project.snapshot import MODEL, Answer, Snapshot

ANSWER_COLUMNS = ("image", "id", "label", "score", "by", MODEL_LABEL)


def answer_columns(answers: Iterable[Answer]) -> tuple[str, ...]:
    has_parts = any(map(is_part, answers))
    return (*ANSWER_COLUMNS, *PART_COLUMNS) if has_parts else ANSWER_COLUMNS


def answer_record(answer: Answer, part_fields: Callable[[Part], Record] = part_cells) -> Record:
    path, part = split_name(answer.image)
    values = (path, answer.id, answer.label, answer.score, answer.by)
    model_label = answer.label if answer.by == MODEL else None
    return {**dict(zip(ANSWER_COLUMNS, (*values, model_label), strict=True)), **part_fields(part)}


def write_answers(path: Path, answers: Sequence[Answer], kind: str) -> None:
    with replace_on_success(path) as file:
        if kind == "jsonl":
            file.writelines(json.dumps(answer_record(each, part_keys)) + "\n" for each in answers)
        else:
            SHEET_WRITERS[kind](file, answer_columns(answers), map(answer_record, answers))


def is_part(answer: Answer) -> bool:
    return split_name(answer.image)[1] != WHOLE


def rendering_of(snapshot: Snapshot) -> Rendering:
    """The bands and range with which the model saw the images."""
    return snapshot.images.index.identity.preprocessing.rendering


def check_files(project: Project, *outputs: Path) -> None:
    images = (split_name(source)[0] for source in project.images().sources)
    check_outputs(outputs, project.files(), images)


def check_folder(output: Path) -> None:
    nearest = next(folder for folder in (output, *output.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise UsageError(f"cannot write into {output}: it is a file, or under one")


def common_folder(answers: Iterable[Answer]) -> Path | None:
    """The deepest folder that holds every image with a path on this machine."""
    return common_parent(answer.image for answer in answers)


def common_parent(paths: Iterable[str]) -> Path | None:
    folders = {os.path.dirname(path) for path in paths if os.path.isabs(path)}
    try:
        return Path(os.path.commonpath(folders)) if folders else None
    except ValueError:
        raise UsageError("this format needs all the images to lie on one drive") from None


def for_each_file(
    title: str, snapshot: Snapshot, answers: Sequence[Answer], act: Callable[[Answer], object]
) -> list[Answer]:
    """Gives those that were done. A fault is told by the image's name, and the work goes on."""
    unhashed = {sample.id for sample in snapshot.images.read_samples() if sample.imported}
    done = []
    with progress(title, len(answers)) as bar:
        for answer in answers:
            try:
                if not os.path.isfile(split_name(answer.image)[0]):
                    raise RattaError("it is not a file on this machine")
                if answer.id not in unhashed and sample_id(answer.image) != answer.id:
                    raise RattaError("the file has changed since it was indexed")
                act(answer)
                done.append(answer)
            except (RattaError, OSError) as error:
                log.warning("Passed over %s: %s", answer.image, first_line(error))
            bar.update()
    return done
