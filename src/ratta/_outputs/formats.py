"""Predictions as a table for people, as a workbook, and as JSON Lines or CSV for programs."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

from ratta._base.errors import UsageError
from ratta._base.files import replace_on_success
from ratta._base.prediction import Prediction, Score
from ratta._base.text import printable
from ratta._base.work import counted
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.labels.entries import MODEL_LABEL, NO_ANSWER
from ratta._inputs.tables.csv_files import as_text
from ratta._inputs.tables.workbooks import ANSWERS_SHEET
from ratta._outputs.part_fields import PART_COLUMNS, name_of, part_cells, part_of
from ratta._outputs.records import Record, csv_cell, mark_for_excel
from ratta._outputs.suffixes import WORKBOOK, check_named_for, check_suffix

Writer = Callable[[Prediction], object]
RECORD_SUFFIXES = (".csv", WORKBOOK, ".jsonl")
_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".tsv": "tsv",
    WORKBOOK: "xlsx",
}
_SUFFIX_BY_FORMAT = {"table": ".txt", "jsonl": ".jsonl", "csv": ".csv", "csv-excel": ".csv", "xlsx": WORKBOOK}
_WIDEST_LABEL = 32
_SCORE_WIDTH = len("score")
_COLUMNS = ("image", "label", "score", "initial_label", "initial_score", "error")
_RUNNER_UP = 2


class Layout(NamedTuple):
    names: Sequence[str]
    top_k: int
    parts: bool = False
    """Whether rows say which part of a file they are for."""
    extras: tuple[str, ...] = ()
    """Further columns, among `category`, `flagged`, `best_label` and `best_score`."""

    @property
    def columns(self) -> list[str]:
        ranks = range(_RUNNER_UP, min(self.top_k, len(self.names)) + 1)
        runners_up = [f"{key}_{rank}" for rank in ranks for key in ("label", "score")]
        parts = (*PART_COLUMNS, "frames") if self.parts else ()
        return [*_COLUMNS, *parts, *runners_up, *self.extras, "unfamiliar", MODEL_LABEL]


def format_of(path: Path | None, kind: str | None) -> str:
    """Return the format that was asked for, or else the one that the file's name promises."""
    if path is None:
        if kind == "xlsx":
            raise UsageError("a workbook needs a file: give -o, with a name that ends in .xlsx")
        return kind or "table"
    if kind is None:
        check_suffix(path, (*RECORD_SUFFIXES, ".tsv"))
        return _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "table")
    check_named_for(path, kind, _SUFFIX_BY_FORMAT[kind])
    return kind


@contextmanager
def prediction_writer(path: Path | None, kind: str, layout: Layout) -> Iterator[Writer]:
    """Yield a writer to stdout, or to a file that is replaced only if the block ends well."""
    if path and kind == "xlsx":
        columns = layout.columns
        rows: list[list[object]] = []
        yield lambda prediction: rows.append(_row(prediction, columns))
        _write_sheet(path, columns, rows)
    else:
        with replace_on_success(path) if path else nullcontext(sys.stdout) as file:
            yield WRITERS[kind](file, layout)


def table_writer(file: TextIO, layout: Layout) -> Writer:
    longest = max(len(printable(name)) for name in layout.names)
    width = max(len("before"), min(_WIDEST_LABEL, longest))

    def cells(score: Score | None) -> str:
        label = printable(score.label) if score else "-"
        figure = f"{score.score:.2f}" if score else ""
        return f"{label:<{width}}  {figure:>{_SCORE_WIDTH}}"

    def write(prediction: Prediction) -> None:
        answer = None if prediction.error else Score(prediction.label or "(none)", prediction.score)
        cause = f" ({printable(prediction.error)})" if prediction.error else ""
        print(
            f"{cells(answer)}  {cells(prediction.initial)}  {printable(_image_of(prediction))}{cause}",
            file=file,
        )
        for other in prediction.top[1 : layout.top_k]:
            print(cells(other), file=file)

    print(f"{'label':<{width}}  score  {'before':<{width}}  score  image", file=file)
    return write


def _image_of(prediction: Prediction) -> str:
    frames = f" ({counted(prediction.frames, 'frame')})" if prediction.frames else ""
    marks = (f" ({mark})" for mark in ("unfamiliar", "flagged") if getattr(prediction, mark))
    return name_of(prediction) + frames + "".join(marks)


def jsonl_writer(file: TextIO, layout: Layout) -> Writer:
    def write(prediction: Prediction) -> None:
        line = prediction.to_dict()
        # A reader takes the first of `top` for the model's answer, which a group or a set of classes is not.
        is_first = prediction.top and prediction.label in (None, prediction.top[0].label)
        if prediction.top and (prediction.labels is not None or not is_first):
            line[MODEL_LABEL] = prediction.label or NO_LABEL
        print(json.dumps(line), file=file)

    return write


def csv_writer(file: TextIO, layout: Layout, separator: str = ",") -> Writer:
    columns = layout.columns
    rows = csv.writer(file, delimiter=separator)
    rows.writerow(columns)
    return lambda prediction: rows.writerow(map(csv_cell, _row(prediction, columns)))


def excel_csv_writer(file: TextIO, layout: Layout) -> Writer:
    mark_for_excel(file)
    return csv_writer(file, layout)


WRITERS: dict[str, Callable[[TextIO, Layout], Writer]] = {
    "table": table_writer,
    "jsonl": jsonl_writer,
    "csv": csv_writer,
    "tsv": partial(csv_writer, separator="\t"),
    "csv-excel": excel_csv_writer,
}


def _row(prediction: Prediction, columns: Sequence[str]) -> list[object]:
    cells = part_cells(part_of(prediction))
    cells |= {"image": prediction.image, "frames": prediction.frames, "error": prediction.error}
    if prediction.error is None:
        cells |= {"label": prediction.label, "score": prediction.score}
        cells[MODEL_LABEL] = prediction.label or (NO_LABEL if prediction.rejected else NO_ANSWER)
    cells |= {name: getattr(prediction, name) for name in ("category", "flagged", "unfamiliar")}
    if best := prediction.best:
        cells |= {"best_label": best.label, "best_score": best.score}
    if initial := prediction.initial:
        cells |= {"initial_label": initial.label, "initial_score": initial.score}
    for rank, other in enumerate(prediction.top[1:], _RUNNER_UP):
        cells |= {f"label_{rank}": other.label, f"score_{rank}": other.score}
    return [cells.get(name) for name in columns]


def write_records(path: Path, records: Iterable[Record]) -> None:
    """Write CSV or a workbook if the suffix says so, or else JSON Lines."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", WORKBOOK):
        with replace_on_success(path) as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        return
    remaining = iter(records)
    first = next(remaining, {})
    rows = (list(record.values()) for record in chain([first], remaining) if record)
    if suffix == WORKBOOK:
        _write_sheet(path, list(first), rows)
        return
    with replace_on_success(path) as file:
        table = csv.writer(file)
        table.writerow(first)
        table.writerows(map(_guarded, row) for row in rows)


def _write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # openpyxl is slow to import.
    from ratta._outputs.spreadsheet import Sheet, write_workbook

    write_workbook(path, [Sheet(ANSWERS_SHEET, columns, rows, "0.00")])


def _guarded(cell: object) -> object:
    return as_text(cell) if isinstance(cell, str) else cell
