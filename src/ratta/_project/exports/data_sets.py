"""Folders that Hugging Face's `datasets` and FiftyOne load: copies of the images, and one file of labels."""

import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from ratta._base.errors import UsageError
from ratta._base.files import replace_on_success, replacement
from ratta._base.work import batched
from ratta._inputs.files.folders import IMAGE_SUFFIXES
from ratta._inputs.labels.entries import MODEL_LABEL, STAMP
from ratta._inputs.tables.csv_files import legible
from ratta._outputs.copies import readable_suffix, write_copy
from ratta._outputs.records import DECIMALS, write_json_items
from ratta._outputs.sorted_folder import visible_files
from ratta._project.exports.export import Export, SitedAnswer, check_folder, classes_of
from ratta._project.exports.rows import fact_cells, guess_of

_COPY_NAME = re.compile(r"[0-9a-f]{64}(\.\w+)?")
_FIFTYONE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff"})
"""FiftyOne knows an image by its suffix, and only these are known on every system."""
_HUGGING_FACE_SUFFIXES = IMAGE_SUFFIXES - {".heic", ".heif", ".hif", ".avif", ".jxl"}
_ROWS_IN_A_GROUP = 10_000


def to_hugging_face(export: Export) -> None:
    images = export.output / "train"
    as_json = images / "metadata.jsonl"
    as_parquet = images / "metadata.parquet"
    _check_is_ours(export.output, images, [as_json, as_parquet])
    rows = (
        {
            "file_name": name,
            "label": answer.label,
            "score": round(answer.score, DECIMALS),
            "by": answer.by,
            "id": answer.id,
            "source": legible(export.relative(answer.image)),
            MODEL_LABEL: guess_of(answer) or "",
            STAMP: export.stamp(answer),
            **_known_facts(export, answer),
            **({} if answer.labels is None else {"labels": answer.labels}),
        }
        for answer, name in _copies(export, images, _HUGGING_FACE_SUFFIXES)
    )
    if _any_looks_like_a_date(export.class_names):
        _write_parquet(as_parquet, rows)
        as_json.unlink(missing_ok=True)
    else:
        with replace_on_success(as_json) as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        as_parquet.unlink(missing_ok=True)


def to_fiftyone(export: Export) -> None:
    """Write a `FiftyOneImageClassificationDataset`, whose layout does not follow FiftyOne's database."""
    images = export.output / "data"
    label_file = export.output / "labels.json"
    _check_is_ours(export.output, images, [label_file])
    names = export.class_names
    targets = {name: place for place, name in enumerate(names)}

    def item(answer: SitedAnswer) -> str:
        source = legible(export.relative(answer.image))
        attributes = {
            "by": answer.by,
            "ratta_id": answer.id,
            "source": source,
            **_known_facts(export, answer),
        }
        labels = [
            {"label": targets[name], "confidence": round(answer.score, DECIMALS), "attributes": attributes}
            for name in classes_of(answer)
        ]
        value = next(iter(labels), None) if answer.labels is None else labels
        return f"{json.dumps(answer.id)}: {json.dumps(value)}"

    with replace_on_success(label_file) as file:
        items = (item(answer) for answer, _ in _copies(export, images, _FIFTYONE_SUFFIXES))
        write_json_items(file, f'{{"classes": {json.dumps(names)}, "labels": {{', items, "}}")


def _known_facts(export: Export, answer: SitedAnswer) -> dict[str, str | None]:
    return {name: fact_cells(answer)[name] for name in export.known_facts}


def _copies(export: Export, folder: Path, suffixes: Collection[str]) -> Iterator[tuple[SitedAnswer, str]]:
    """Copy each image, and yield its answer with the copy's name."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = {path.stem: path.name for path in folder.iterdir()}

    def name_of(answer: SitedAnswer) -> str:
        # Namesakes would collide, and `datasets` reads splits and patterns into names.
        return answer.id + readable_suffix(answer.image, suffixes)

    def copy(answer: SitedAnswer) -> None:
        export.check_unchanged(answer)
        name = name_of(answer)
        if earlier.get(answer.id) != name:
            write_copy(answer.image, answer.id, folder / name, export.rendering)
            if answer.id in earlier:  # FiftyOne could take it for the new copy.
                (folder / earlier[answer.id]).unlink()

    return ((answer, name_of(answer)) for answer in export.each("Copying", copy))


def _any_looks_like_a_date(names: Iterable[str]) -> bool:
    """`datasets` reads JSON with pyarrow, which would turn such names into timestamps."""
    row = json.dumps(dict(enumerate(name for name in names if name[:1].isdigit())))
    return any(map(pa.types.is_timestamp, pyarrow.json.read_json(io.BytesIO(row.encode())).schema.types))


def _write_parquet(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    groups = map(pa.Table.from_pylist, batched(rows, _ROWS_IN_A_GROUP))
    first = next(groups, pa.table({}))
    # A column may be empty in the first group.
    text_for = {pa.null(): pa.string(), pa.list_(pa.null()): pa.list_(pa.string())}
    schema = pa.schema((each.name, text_for.get(each.type, each.type)) for each in first.schema)
    with replacement(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        for group in chain([first], groups):
            writer.write_table(group.cast(schema))


def _check_is_ours(output: Path, images: Path, label_files: Collection[Path]) -> None:
    """An earlier export may be resumed or brought up to date, but another data set is left alone."""
    check_folder(images)
    for path in visible_files(output):
        is_copy = path.parent == images and _COPY_NAME.fullmatch(path.name)
        is_earlier = path in label_files and images.is_dir()
        if not (is_copy or is_earlier):
            raise UsageError(f"{output} holds {path}, which is not of this export; name a new folder")
