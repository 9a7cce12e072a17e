"""A copy of each image in the folder of its class."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._base.parts import split_name
from ratta._base.work import counted, progress
from ratta._inputs.classes.folder_names import NO_LABEL, folder_name
from ratta._inputs.images.part_images import part_id_in
from ratta._inputs.labels.label_files import read_as_written
from ratta._outputs.sorted_folder import digest, visible_files
from ratta._outputs.sorting import Sorter
from ratta._project.exports.export import Export, check_folder, check_is_here
from ratta._project.exports.rows import write_table
from ratta._project.imports.matching import FOLDER_SHEET
from ratta._project.snapshot import MODEL, Answer


def to_folders(export: Export) -> None:
    output = export.output
    names = export.snapshot.state.class_list().names
    check_folder(output)
    sorter = Sorter(output, names, link=False, for_export=True)
    sheet = output / FOLDER_SHEET
    export.check_files(sheet)
    stale = _take_over(output, sorter, list(export.answers()), _earlier_labels(sheet, names))

    def write_sheet() -> None:
        """A copy that still lies in its old folder must not pass for a person's correction."""
        old = {each.id: each for each in stale.values()}
        answers = (old.get(each.id, each) for each in export.answers())
        write_table(
            export, sheet, (replace(each, image=export.relative(each.image)) for each in answers), "csv"
        )

    def place(answer: Answer) -> None:
        check_is_here(answer)
        sorter.place(answer.image, _class_of(answer), export.rendering)

    # First, so that even an interrupted export tells the model's guesses from a person's labels.
    write_sheet()
    has_moves = bool(stale)
    try:
        with sorter:
            for answer in export.each("Copying", place):
                stale.pop(sorter.id_of(answer.image), None)
    finally:
        if has_moves:
            write_sheet()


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
    files = [path for path in visible_files(output) if path != output / FOLDER_SHEET]
    sources = {split_name(answer.image)[0] for answer in answers}
    if any(os.path.abspath(path) in sources for path in files):
        raise UsageError(f"{output} holds images of the index, so nothing will be sorted into it")
    return files
