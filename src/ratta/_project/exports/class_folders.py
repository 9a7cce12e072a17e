"""A copy of each image in the folder of its class."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ratta._base.errors import RattaError, UsageError
from ratta._base.parts import split_name
from ratta._base.work import batched, counted, log, progress
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.files.folders import ImageFiles
from ratta._inputs.labels.class_folders import SHEET
from ratta._outputs.sorted_folder import visible_files
from ratta._outputs.sorting import Sorter
from ratta._project.answers import MODEL, ImageAnswer
from ratta._project.exports.export import Export, SitedAnswer, check_folder, check_is_here
from ratta._project.exports.rows import write_table
from ratta._project.imports.matching import ImageFinder
from ratta._project.imports.plan import plan_import
from ratta._project.imports.vocabulary import node_names

_REMEMBERED_AT_ONCE = 50_000


def to_folders(export: Export) -> None:
    check_folder(export.output)
    sheet = export.output / SHEET
    export.check_files(sheet)
    sorter = Sorter(export.output, node_names(export.snapshot.state), link=False, for_export=True)
    copies = _earlier_copies(export, sorter)

    def rows() -> Iterator[SitedAnswer]:
        """A copy that still lies in its old folder must not pass for a person's correction."""
        labels = {folder: label or NO_LABEL for label, folder in sorter.folders.items()}
        for answer in export.answers():
            home = sorter.folder_for(_class_of(answer))
            row = replace(answer, image=export.relative(answer.image), label=answer.label or NO_LABEL)
            old = next((path.parent for path in copies.get(answer.id, ()) if path.parent != home), None)
            yield replace(row, label=labels.get(old, old.name), by=MODEL) if old else row

    def place(answer: ImageAnswer) -> None:
        check_is_here(answer)
        sorter.place(answer.image, _class_of(answer), export.rendering, answer.id, copies.get(answer.id))

    # First, so that even an interrupted export tells the model's guesses from a person's labels.
    write_table(export, sheet, rows(), "csv")
    _remember(export)
    try:
        with sorter:
            for _ in export.each("Copying", place):
                pass
    finally:
        if copies:
            write_table(export, sheet, rows(), "csv")


def _class_of(answer: ImageAnswer) -> str | None:
    return None if answer.label == NO_LABEL else answer.label


def _remember(export: Export) -> None:
    """The project will then know these folders even if they lose their sheet."""
    with suppress(RattaError):  # A project that cannot be written to takes no labels either.
        for answers in batched(export.answers(every_copy=False), _REMEMBERED_AT_ONCE):
            export.ledger.remember_guesses(
                (each.id, export.label_named(each.label or NO_LABEL)) for each in answers
            )


def _earlier_copies(export: Export, sorter: Sorter) -> Mapping[str, list[Path]]:
    """Take over the copies of an earlier export, and return them by the id of their image."""
    output = export.output
    files = [path for path in visible_files(output) if path != output / SHEET]
    if not files:
        return {}
    absolute = set(map(os.path.abspath, files))
    if any(split_name(name)[0] in absolute for name in export.names()):
        raise UsageError(f"{output} holds images of the index, so nothing will be sorted into it")
    if unrecorded := [path for path in files if not sorter.record.holds(path)]:
        _check_nothing_is_lost(export, unrecorded)
        for path in unrecorded:
            sorter.record.add(path)
    finder = ImageFinder(export.snapshot.index, export.snapshot.images, export.ledger.aliases(), output)
    copies = defaultdict(list)
    with progress("Comparing", len(files)) as bar:
        for path in files:
            copies[finder.id_shown_in(str(path)) or ""].append(path)
            bar.update()
    if unknown := copies.pop("", None):
        log.info(
            "%s holds %s of pictures that the index lacks.", output, counted(len(unknown), "copy", "copies")
        )
    return copies


def _check_nothing_is_lost(export: Export, unrecorded: Sequence[Path]) -> None:
    """Refuse a folder that holds anything but copies, or a correction that the project has not stored."""
    output = export.output
    images = set(map(Path, ImageFiles([output])))
    for path in unrecorded:
        if path not in images or path.parent.parent != output:
            raise UsageError(
                f"{output} holds {path}, which this export would not put there; name a new folder"
            )
    try:
        plan = plan_import(export.ledger, export.snapshot.index, export.snapshot.images, output)
    except UsageError as error:
        raise UsageError(
            f"{output} holds what this export would not put there; name a new folder ({error})"
        ) from None
    if moved := [*plan.labels, *plan.disputed]:
        raise UsageError(
            f"{output} holds {counted(len(moved), 'image')} moved by hand, such as {moved[0].source}; "
            f"store the corrections first, with `ratta project label FILE {output}`, or name a new folder"
        )
