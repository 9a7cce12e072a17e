"""A copy of each image in the folder of its class."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ratta._base.errors import RattaError, UsageError
from ratta._base.parts import split_name
from ratta._base.work import counted, log, progress
from ratta._inputs.classes.folder_names import NO_LABEL, folder_name
from ratta._inputs.files.folders import is_hidden
from ratta._inputs.images.part_images import part_id_in
from ratta._inputs.labels.label_files import read_as_written
from ratta._outputs.sorted_folder import digest
from ratta._outputs.sorting import Sorter
from ratta._project.exports.answers import check_files, rendering_of, write_answers
from ratta._project.imports.matching import FOLDER_SHEET
from ratta._project.project import Project
from ratta._project.snapshot import MODEL, Answer


def to_folders(project: Project, output: Path) -> int:
    snapshot = project.snapshot()
    names = snapshot.state.class_list().names
    sorter = Sorter(output, names, link=False, once=True)
    answers = list(snapshot.answers())
    sheet = output / FOLDER_SHEET
    check_files(project, sheet)
    stale = _take_over(output, sorter, answers, _earlier_labels(sheet, names))

    def write_sheet() -> None:
        """A copy that still lies in its old folder must not pass for a person's correction."""
        rows = {each.id: each for each in (*answers, *stale.values())}
        write_answers(sheet, list(rows.values()), "csv")

    # First, so that even an interrupted export tells the model's guesses from a person's labels.
    write_sheet()
    has_moves = bool(stale)
    failed = 0
    try:
        with sorter, progress("Copying", len(answers)) as bar:
            for answer in answers:
                try:
                    if not _is_here(answer):
                        raise RattaError(f"cannot copy {answer.image}: it is not a file on this machine")
                    sorter.place(answer.image, _class_of(answer), rendering_of(snapshot))
                    stale.pop(sorter.id_of(answer.image), None)
                except RattaError as error:
                    log.warning("%s", error)
                    failed += 1
                bar.update()
    finally:
        if has_moves:
            write_sheet()
    return failed


def _class_of(answer: Answer) -> str | None:
    return None if answer.label == NO_LABEL else answer.label


def _is_here(answer: Answer) -> bool:
    return os.path.isfile(split_name(answer.image)[0])


def _earlier_labels(sheet: Path, names: Sequence[str]) -> dict[str, str]:
    return {row.id: row.label for row in read_as_written(sheet, names)[0]} if sheet.is_file() else {}


def _take_over(
    output: Path, sorter: Sorter, answers: Sequence[Answer], earlier: Mapping[str, str]
) -> dict[str, Answer]:
    """Records the copies of an earlier export as ratta's, and refuses a folder that holds anything else.

    For the id of each copy outside its answer's folder, gives the row that says where it lies.
    """
    files = _files_of(output, answers)
    if not files:
        return {}
    known = _by_id_of_copy(answers, sorter)
    labels = {folder: label or NO_LABEL for label, folder in sorter.folders.items()}
    stale = {}
    unrecorded = []
    by_hand = []
    for path in files:
        copy_id = part_id if (part_id := part_id_in(path) or "") in known else digest(path)
        answer = known.get(copy_id)
        if answer is None or path.parent.parent != output:
            raise UsageError(
                f"{output} holds {path}, which this export would not put there; name a new folder"
            )
        label = labels.get(path.parent, path.parent.name)
        is_home = path.parent == sorter.folders[_class_of(answer)]
        if not is_home:
            stale[copy_id] = replace(answer, label=label, by=MODEL)
        if sorter.record.holds(path):
            continue
        was = earlier.get(answer.id, answer.label)
        is_unmoved = was == label or folder_name(was) == path.parent.name
        if not (is_unmoved or (is_home and answer.by != MODEL)):
            by_hand.append(path)
        else:
            unrecorded.append(path)
    if by_hand:
        raise UsageError(
            f"{output} holds {counted(len(by_hand), 'image')} moved by hand, such as {by_hand[0]}; "
            f"store the corrections first, with `ratta project label FILE {output}`, or name a new folder"
        )
    for path in unrecorded:
        sorter.record.add(path)
    return stale


def _by_id_of_copy(answers: Sequence[Answer], sorter: Sorter) -> dict[str, Answer]:
    """An imported image's id, or that of a file that has changed, is not the one that its copy gives."""
    known = {}
    with progress("Comparing", len(answers)) as bar:
        for answer in answers:
            with suppress(OSError):  # The copying will name it.
                if _is_here(answer):
                    known[sorter.id_of(answer.image)] = answer
            bar.update()
    return known | {answer.id: answer for answer in answers}


def _files_of(output: Path, answers: Sequence[Answer]) -> list[Path]:
    visible = (path for path in output.rglob("*") if path.is_file() and not is_hidden(path.name))
    files = sorted(path for path in visible if path != output / FOLDER_SHEET)
    sources = {split_name(answer.image)[0] for answer in answers}
    if any(os.path.abspath(path) in sources for path in files):
        raise UsageError(f"{output} holds images of the index, so nothing will be sorted into it")
    return files
