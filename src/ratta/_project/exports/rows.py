"""A project's answers as the rows of a CSV, a workbook or JSON Lines."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ratta._base.files import replace_on_success
from ratta._base.parts import split_name
from ratta._inputs.labels.entries import MODEL_LABEL, NO_ANSWER, STAMP
from ratta._outputs.part_fields import PART_COLUMNS, part_cells, part_keys
from ratta._outputs.records import SHEET_WRITERS
from ratta._project.answers import PERSON, ImageAnswer
from ratta._project.exports.export import Export, SitedAnswer

_COLUMNS = ("image", "id", "label", "score", "by", MODEL_LABEL)
_SCORE_COLUMN = "score_{}"


def columns(export: Export) -> list[str]:
    parts = PART_COLUMNS if export.has_parts else ()
    scores = (
        map(_SCORE_COLUMN.format, export.snapshot.at_level(export.level).grading.names)
        if export.scores
        else ()
    )
    state = export.snapshot.state
    best = ["best"] if state.tree.has_groups and not state.several else []
    return [*_COLUMNS, *parts, *best, "may_fit_none", *export.known_facts, STAMP, *scores]


def table_row(export: Export, answer: SitedAnswer) -> dict[str, object]:
    scores = {_SCORE_COLUMN.format(name): score for name, score in (answer.scores or {}).items()}
    return _fields(export, answer) | part_cells(split_name(answer.image)[1]) | scores


def fact_cells(answer: SitedAnswer) -> dict[str, str | None]:
    site, taken, burst = answer.facts
    return {"site": site, "taken": taken.isoformat(timespec="seconds") if taken else None, "burst": burst}


def guess_of(answer: ImageAnswer) -> str | None:
    """Return the label if no person stands behind it. Written twice, it shows a later correction."""
    return None if answer.by == PERSON else answer.label or NO_ANSWER


def write_table(export: Export, path: Path, answers: Iterable[SitedAnswer], kind: str) -> None:
    with replace_on_success(path) as file:
        SHEET_WRITERS[kind](file, columns(export), (table_row(export, answer) for answer in answers))


def to_table(export: Export, kind: str) -> None:
    export.check_files(export.output)
    write_table(export, export.output, export.answers(), kind)


to_csv = partial(to_table, kind="csv")
to_excel_csv = partial(to_table, kind="csv-excel")
to_tsv = partial(to_table, kind="tsv")


def to_json_lines(export: Export) -> None:
    export.check_files(export.output)
    with replace_on_success(export.output) as file:
        for answer in export.answers():
            record = _fields(export, answer) | part_keys(split_name(answer.image)[1])
            record |= {"labels": answer.labels, "scores": answer.scores}
            record = {key: value for key, value in record.items() if value is not None or key in _COLUMNS}
            print(json.dumps(record), file=file)


def _fields(export: Export, answer: SitedAnswer) -> dict[str, object]:
    values = (split_name(answer.image)[0], answer.id, answer.label, answer.score, answer.by, guess_of(answer))
    return dict(zip(_COLUMNS, values, strict=True)) | {
        "best": answer.best,
        "may_fit_none": answer.may_fit_none,
        **fact_cells(answer),
        STAMP: export.stamp(answer),
    }
