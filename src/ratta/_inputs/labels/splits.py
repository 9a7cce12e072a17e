"""Choosing among the splits of a data set, which lie as Hugging Face's `datasets` package expects them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ratta._base.errors import UsageError
from ratta._base.work import counted
from ratta._inputs.classes.reader import Classes, match_key, read_classes
from ratta._inputs.files import image_parquet
from ratta._inputs.files.folders import existing, is_hidden
from ratta._inputs.labels.label_tables import LABEL_TITLES
from ratta._inputs.labels.labelled import Labelled, match_found, read_found

Splits = dict[str, list[Path]]
"""By name, the parts of each: parquet files, a folder of class folders, or a file of labels."""

_EVERY_SPLIT = "all"
_NO_SPLIT = "none"
_ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_PREFERRED_ROLES = ("test", "validation")
_BETWEEN_WORDS = re.compile(r"[-._ 0-9]+")
_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}")
# The deepest is a repository's `CONFIGURATION/SPLIT/0000.parquet`.
_NESTED_PARQUET = ("*/*.parquet", "*/*/*.parquet")
_METADATA = ("metadata.csv", "metadata.jsonl")
_UNREADABLE = (pa.ArrowException, OSError, ValueError)


def read_split(data: Path, classes: Classes | None, wanted: str | None) -> tuple[Labelled, list[Path]]:
    """Return the labelled images of the wanted splits, or of all data that has none, and the paths read."""
    if splits := _find_splits(data):
        has_labels = {name: _has_labels(parts) for name, parts in splits.items()}
        chosen = _chosen(has_labels, wanted, data)
        parts = [part for name in chosen for part in splits[name]]
        labelled = _read_together(parts, classes)
    else:
        found = read_found(Path(existing(data)), classes)
        has_labels = dict.fromkeys((entry.split or _NO_SPLIT for entry in found.entries), False)
        has_labels |= {entry.split or _NO_SPLIT: True for entry in found.entries if entry.label}
        if has_labels.keys() <= {_NO_SPLIT}:
            if wanted not in (None, _EVERY_SPLIT):
                raise UsageError(f"{data} has no splits, so leave out --split")
            return match_found(found, data, classes), [data]
        chosen = _chosen(has_labels, wanted and wanted.casefold(), data)
        parts = []
        entries = [entry for entry in found.entries if (entry.split or _NO_SPLIT) in chosen]
        labelled = match_found(replace(found, entries=entries), data, classes)
    used = f"{' and '.join(chosen)} {'splits' if len(chosen) > 1 else 'split'}"
    note = f"Used the {used} of {data}, with {counted(len(labelled.items), 'image')}."
    if others := [name for name in has_labels if name not in chosen]:
        listed = ", ".join(name if has_labels[name] else f"{name} (no labels)" for name in others)
        note += f" It also has {listed}; choose with --split."
    return replace(labelled, notes=[note, *labelled.notes]), [data, *parts]


def _chosen(has_labels: Mapping[str, bool], wanted: str | None, data: Path) -> list[str]:
    return _named(has_labels, wanted, data) if wanted else [_usual(has_labels, data)]


def _find_splits(data: Path) -> Splits:
    if not data.is_dir():
        return {}
    if files := _parquet_files(data):
        return _parquet_splits(files, data)
    folders = _subfolders(data)
    if [folder.name for folder in folders] == ["data"]:
        folders = _subfolders(folders[0])
    # "train" and "test tube" are classes too. Those are among many others, and hold the images themselves.
    named = [folder for folder in folders if _keyword(folder.name)]
    splits = {folder.name: [_labels_of(folder)] for folder in named}
    return splits if len(named) > len(folders) / 2 and any(map(_has_labels, splits.values())) else {}


def _parquet_files(data: Path) -> list[Path]:
    if files := sorted(file for file in data.glob("*.parquet") if not file.is_dir()):
        return files
    nested = (file for pattern in _NESTED_PARQUET for file in data.glob(pattern))
    visible = (file for file in nested if not any(map(is_hidden, file.relative_to(data).parts)))
    return sorted(file for file in visible if not file.is_dir() and _may_hold_images(file))


def _parquet_splits(files: Sequence[Path], data: Path) -> Splits:
    names = {file: _split_of(file.relative_to(data)) for file in files}
    if not any(names.values()):
        return {}
    homes = sorted({file.parent.parent if file.parent.name == names[file] else file.parent for file in files})
    if len(homes) > 1:
        raise UsageError(f"{data} holds {len(homes)} data sets; name one of them, such as {homes[0]}")
    splits: Splits = {}
    for file, name in names.items():
        splits.setdefault(name or file.stem, []).append(file)
    return splits


def _split_of(file: Path) -> str | None:
    if shard := _SHARD.match(file.name):
        return shard[1]
    return file.parent.name if _keyword(file.parent.name) else _keyword(file.stem)


def _keyword(name: str) -> str | None:
    return next((word for word in _BETWEEN_WORDS.split(name.lower()) if word in _ROLES), None)


def _role(name: str) -> str | None:
    return _ROLES.get(_keyword(name) or "")


def _with_labels(splits: Mapping[str, bool], data: Path) -> list[str]:
    if names := [name for name, has_labels in splits.items() if has_labels]:
        return names
    raise UsageError(f"no split of {data} has labels")


def _usual(splits: Mapping[str, bool], data: Path) -> str:
    labelled = _with_labels(splits, data)
    for role in _PREFERRED_ROLES:
        if names := _in_role(labelled, role):
            labelled = names
            break
    if len(labelled) > 1:
        raise UsageError(f"{data} has the splits {', '.join(splits)}; choose with --split")
    return labelled[0]


def _in_role(names: Sequence[str], role: str) -> list[str]:
    """`test` itself is preferred to `test_hard`."""
    plain = [name for name in names if _ROLES.get(name.lower()) == role]
    return plain or [name for name in names if _role(name) == role]


def _named(splits: Mapping[str, bool], wanted: str, data: Path) -> list[str]:
    if wanted == _EVERY_SPLIT and wanted not in splits:
        return _with_labels(splits, data)
    chosen = []
    for name in map(str.strip, wanted.split(",")):
        meant = [name] if name in splits else _in_role(list(splits), _ROLES.get(name.lower(), name))
        if len(meant) != 1:
            raise UsageError(f"{data} has no split {name!r}; choose from {', '.join(splits)}")
        if not splits[meant[0]]:
            raise UsageError(f"the {meant[0]} split of {data} has no labels")
        chosen += meant
    return list(dict.fromkeys(chosen))


def _read_together(parts: Sequence[Path], classes: Classes | None) -> Labelled:
    found = [(read_found(part, classes), part) for part in parts]
    if classes is None and len(parts) > 1:  # A shard may hold only some of them.
        names = {match_key(name): name for each in found for name in match_found(*each, None).classes.names}
        classes = read_classes(sorted(names.values()))
    read = [match_found(*each, classes) for each in found]
    return Labelled(
        read[0].classes,
        items=[item for each in read for item in each.items],
        notes=[note for each in read for note in each.notes],
        rejected=[path for each in read for path in each.rejected],
    )


def _subfolders(folder: Path) -> list[Path]:
    return [each for each in sorted(folder.iterdir()) if each.is_dir() and not is_hidden(each.name)]


def _labels_of(folder: Path) -> Path:
    """Return the folder, if it has class folders, or else its file of labels."""
    files = [folder / name for name in _METADATA if (folder / name).is_file()]
    return files[0] if files and len(_subfolders(folder)) < 2 else folder


def _has_labels(parts: Sequence[Path]) -> bool:
    first = parts[0]
    if first.is_dir():
        return bool(_subfolders(first))
    return first.suffix != ".parquet" or any(map(_may_hold_labels, parts))


def _may_hold_labels(file: Path) -> bool:
    """A damaged file may, so that it is read and gets its error."""
    try:
        column = image_parquet.label_column(pq.read_schema(file), LABEL_TITLES)
        labels = pq.read_table(file, columns=[column])[column].to_pylist() if column else []
    except _UNREADABLE:
        return True
    return any(label not in (None, "", image_parquet.WITHHELD) for label in labels)


def _may_hold_images(file: Path) -> bool:
    try:
        return image_parquet.image_column(pq.read_schema(file)) is not None
    except _UNREADABLE:
        return True
