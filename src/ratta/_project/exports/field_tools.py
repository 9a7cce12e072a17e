"""Timelapse's table and EcoTaxa's zip."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from zipfile import ZipFile

from ratta._base.errors import UsageError
from ratta._base.files import replace_on_success, replacement
from ratta._base.parts import split_name
from ratta._base.work import log
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.files.zips import open_bytes
from ratta._inputs.labels.entries import SEPARATOR
from ratta._inputs.labels.field_tables import ECOTAXA_ID, ECOTAXA_STAMP, TIMELAPSE_FIELDS
from ratta._inputs.tables.csv_files import legible
from ratta._outputs.copies import as_png, copy_name, is_converted, readable_suffix
from ratta._outputs.records import Record, write_sheet
from ratta._project.answers import PERSON, ImageAnswer
from ratta._project.exports.export import Export, classes_of, is_part
from ratta._project.exports.rows import guess_of

_TIMELAPSE_COLUMNS = ("RootFolder", "File", "RelativePath", *TIMELAPSE_FIELDS)
_ECOTAXA_COLUMNS = (
    *("img_file_name", "object_id", "sample_id", "object_date", "object_time"),
    *("object_annotation_category", "object_annotation_status", ECOTAXA_ID, ECOTAXA_STAMP),
)
_ECOTAXA_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif")
_ID_DIGITS = 12


def to_timelapse(export: Export) -> None:
    export.check_files(export.output)
    if export.archive is None:
        raise UsageError("Timelapse needs the images to be files on this machine")
    # Its paths start in the folder of the template.
    above = (folder for folder in (export.archive, *export.archive.parents) if any(folder.glob("*.tdb")))
    root = next(above, export.archive)

    def row(answers: Sequence[ImageAnswer]) -> Record:
        first = answers[0]
        file = Path(split_name(first.image)[0])
        folder = PureWindowsPath(file.parent.relative_to(root) if file.is_absolute() else file.parent)
        if is_part(first.image):  # Timelapse has one row for a file, which no one part's label is for.
            label = SEPARATOR.join(dict.fromkeys(name for each in answers for name in classes_of(each)))
            fields = (label, "parts", label, export.snapshot.state.stamp)
        else:
            fields = (first.label or "", first.by, guess_of(first) or "", f"{export.stamp(first)} {first.id}")
        return dict(
            zip(_TIMELAPSE_COLUMNS, (root.name, file.name, "\\".join(folder.parts), *fields), strict=True)
        )

    with replace_on_success(export.output) as file:
        write_sheet(file, _TIMELAPSE_COLUMNS, map(row, export.answers_by_file()))
    log.info(
        "Before importing it, give Timelapse's template these Note fields: %s.", ", ".join(TIMELAPSE_FIELDS)
    )


def to_ecotaxa(export: Export) -> None:
    """Write the zip that EcoTaxa imports. An object is named after its file, as EcoTaxa's own are."""
    if export.snapshot.state.several:
        raise UsageError(
            "EcoTaxa gives an object one category, and an image of this project may have several"
        )
    export.check_files(export.output)
    members: dict[str, str] = {}
    taken: set[str] = set()

    def add(answer: ImageAnswer) -> None:
        export.check_unchanged(answer)
        name = re.sub(r"[^\w.-]", "_", legible(copy_name(answer.image).stem)).lstrip("-.")
        while not name or name.casefold() in taken:
            name += f"_{answer.id[:_ID_DIGITS]}"
        member = name + readable_suffix(answer.image, _ECOTAXA_SUFFIXES)
        if is_converted(answer.image, os.path.splitext(member)[1]):
            archive.writestr(member, as_png(answer.image, answer.id, export.rendering))
        else:
            with open_bytes(answer.image) as source:
                archive.writestr(member, source.read())
        taken.add(name.casefold())
        members[answer.image] = member

    def rows() -> Iterator[Record]:
        yield dict.fromkeys(_ECOTAXA_COLUMNS, "[t]")
        for answer in export.each("Copying", add, every_copy=True):
            member = members.pop(answer.image)
            site, taken_at, _ = answer.facts
            when = (f"{taken_at:%Y%m%d}", f"{taken_at:%H%M%S}") if taken_at else ("", "")
            status = "validated" if answer.by == PERSON else "predicted"
            annotation = (answer.label, status) if answer.label and answer.label != NO_LABEL else ("", "")
            cells = (
                member,
                os.path.splitext(member)[0],
                site or "",
                *when,
                *annotation,
                answer.id,
                export.stamp(answer),
            )
            yield dict(zip(_ECOTAXA_COLUMNS, map(legible, cells), strict=True))

    with replacement(export.output) as partial, ZipFile(partial, "w") as archive:
        table = partial.with_name("table")
        with table.open("w", encoding="utf-8", newline="") as file:
            # EcoTaxa reads Latin-1, unless the file has the mark of UTF-8.
            write_sheet(file, _ECOTAXA_COLUMNS, rows(), separator="\t")
        archive.write(table, "ecotaxa_ratta.tsv")
