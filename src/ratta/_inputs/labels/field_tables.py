"""The tables of Timelapse, EcoTaxa and CoralNet. Each format is a function that maps a row's columns."""

import os
import posixpath
import zipfile
from collections.abc import Collection

from ratta._base.text import quoted
from ratta._inputs.classes.reader import name_key
from ratta._inputs.labels import label_tables
from ratta._inputs.labels.entries import PERSON, STAMP, Author, FoundLabels, LabelEntry
from ratta._inputs.labels.label_tables import (
    LABEL_TITLES,
    PATH_TITLES,
    Titles,
    author_of,
    in_folder,
    keyword,
    number_in,
)
from ratta._inputs.tables.csv_files import Record, Table, title
from ratta._inputs.tables.table_files import AnyPath

TIMELAPSE_FIELDS = ("ratta_label", "ratta_by", "ratta_guess", STAMP)
"""Timelapse keeps its fields in SQL columns, so none may be called `by`."""
ECOTAXA_ID = "object_ratta_id"
ECOTAXA_STAMP = "object_ratta_export"
HEADER_TITLES = ("object id", "observationid", "mediaid", "media id", "relativepath")
_TIMELAPSE_OWN = {"rootfolder", "folder", "relativepath", "file", "datetime", "date", "time", "deleteflag"}
_ECOTAXA_AUTHORS = {"validated": Author.PERSON, "": Author.UNKNOWN}
_ECOTAXA_TYPES = ("[t]", "[f]")
_CORALNET_MODELS = ("robot", "alleviate")


def read_field_table(
    table: Table, path: AnyPath, names: Collection[str], chosen: Titles
) -> FoundLabels | None:
    """Read the table if it is one of these tools'."""
    titles = set(table.header or ())
    if {"file", "relativepath"} <= titles and not chosen.image:
        return _timelapse(table, path, names, chosen)
    if "object annotation category" in titles and not titles.isdisjoint({"object id", "img file name"}):
        return _ecotaxa(table, path, names, chosen)
    if {"name", "row", "column"} <= titles and titles.isdisjoint(PATH_TITLES) and not chosen.image:
        return _coralnet(table, path, chosen)
    return None


def first_known(labels: Collection[str], names: Collection[str]) -> str:
    """Of several words for one label, return the first that names a class, or else the first."""
    known = set(map(name_key, names)) if len(labels) > 1 else ()
    return next((label for label in labels if name_key(label) in known), next(iter(labels), ""))


def _timelapse(table: Table, path: AnyPath, names: Collection[str], chosen: Titles) -> FoundLabels:
    own_label, by, guess, stamp = map(title, TIMELAPSE_FIELDS)
    column = label_tables.label_title(
        table, path, chosen, [own_label, *LABEL_TITLES, *_of_classes(table, names)]
    )

    def entry(number: int, row: Record) -> LabelEntry:
        root = row["rootfolder"] or row["root folder"] or row["folder"]
        found = LabelEntry(
            in_folder(row["relativepath"], row["file"]), row[column], number=number, place=root
        )
        if column != own_label:
            return found
        is_models = keyword(row[by]) != PERSON
        guessed = row[guess] if is_models else ""
        author = author_of(found.label, guessed) if is_models else Author.PERSON
        exported, _, image_id = row[stamp].partition(" ")
        return found._replace(id=image_id, author=author, guess=guessed, stamp=exported)

    note = f"The labels are the column {quoted(column)} of {path}."
    return FoundLabels(
        [entry(*each) for each in table.records()], [note], doubt="it lacks the column ratta_guess"
    )


def _of_classes(table: Table, names: Collection[str]) -> list[str]:
    """Return the title of the one column that holds names of classes, if there is just one."""
    known = set(map(name_key, names))
    titles = [
        name
        for at, name in enumerate(table.header or ())
        if name not in _TIMELAPSE_OWN and not known.isdisjoint(map(name_key, set(table.cells(at))))
    ]
    return titles if len(titles) == 1 and not label_tables.names_a_model(titles[0]) else []


def _ecotaxa(table: Table, path: AnyPath, names: Collection[str], chosen: Titles) -> FoundLabels:
    labels = label_tables.label_title(table, path, chosen, ["object annotation category"])
    images = label_tables.chosen_title(table, path, chosen.image) if chosen.image else "img file name"
    # A name that two taxa share is followed by its parent's, as in `head<Chaetognatha`.
    meant = {cell: first_known([cell, cell.partition("<")[0]], names) for cell in table.values(labels)}

    def entry(number: int, row: Record) -> LabelEntry:
        file = row[images]
        paths = [file, row["object id"]] if file else [row["object id"]]
        if file and isinstance(path, zipfile.Path):
            member = posixpath.join(posixpath.dirname(path.at), file)
            paths.insert(
                0,
                f"{os.path.abspath(str(path.root.filename))}#{member}",
            )
        return LabelEntry(
            paths[0],
            meant[row[labels]],
            number=number,
            id=row[title(ECOTAXA_ID)],
            author=_ECOTAXA_AUTHORS.get(keyword(row["object annotation status"]), Author.OTHER_MODEL),
            stamp=row[title(ECOTAXA_STAMP)] or None,
            other_paths=tuple(filter(None, paths[1:])),
            place=posixpath.basename(posixpath.dirname(file)) or row["sample id"],
        )

    entries = [entry(number, row) for number, row in table.records() if row[labels] not in _ECOTAXA_TYPES]
    return FoundLabels(entries, doubt="object_annotation_status does not say that they were validated")


def _coralnet(table: Table, path: AnyPath, chosen: Titles) -> FoundLabels:
    labels = label_tables.label_title(table, path, chosen, ["label", "label code"])

    def entry(number: int, row: Record) -> LabelEntry:
        x, y = (int(number_in(row[axis], axis, f"{path}: row {number}")) for axis in ("column", "row"))
        author = Author.OTHER_MODEL if keyword(row["annotator"]) in _CORALNET_MODELS else Author.PERSON
        return LabelEntry(row["name"], row[labels], number=number, author=author, point=(x, y))

    return FoundLabels([entry(*each) for each in table.records()])
