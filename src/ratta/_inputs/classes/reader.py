"""The one reader of class lists: names inline, or a text, CSV, Excel or JSON file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.files import read_text
from ratta._base.text import check_length, quoted
from ratta._base.work import log
from ratta._inputs.classes import class_json, class_tables, speciesnet
from ratta._inputs.classes.class_lists import ClassEntry, names_in_lines, names_in_row
from ratta._inputs.classes.names import match_key as match_key
from ratta._inputs.classes.names import name_key, tidy
from ratta._inputs.tables.csv_files import Table, find_header, read_table, split_cells
from ratta._inputs.tables.workbooks import UNREAD_SPREADSHEETS, WORKBOOK_SUFFIXES, read_workbook

_UNREAD_SUFFIXES = (*UNREAD_SPREADSHEETS, ".yaml", ".yml")
_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".md", *WORKBOOK_SUFFIXES, *_UNREAD_SUFFIXES)
_GIVEN = "the class list"
_REPEATS_LISTED = 5

META_KEY = "_meta"
"""In a JSON file, an object under this key says who wrote the file, and is no class."""
PARENTS_KEY = "parents"
"""Within that object, the parent of each class and group."""


@dataclass(frozen=True)
class Classes:
    """Class names, each with its descriptions. A class's identity is its position."""

    names: tuple[str, ...]
    descriptions: tuple[tuple[str, ...], ...]
    prompts: tuple[str, ...] = field(default=(), repr=False)
    """Empty, or for each class the words that stand for it in texts, in place of its name."""
    lineages: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    """Empty, or for each class the groups that it lies in, from the top of the tree down."""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def spoken(self) -> tuple[str, ...]:
        """What the model is told that each class is called."""
        return self.prompts or self.names

    @property
    def parents(self) -> dict[str, str]:
        """The parent of each class and group that has one."""
        paths = ((*lineage, name) for lineage, name in zip(self.lineages, self.names, strict=False))
        return {child: parent for path in paths for parent, child in pairwise(path)}


ClassesInput = str | os.PathLike[str] | Sequence[str] | Mapping[str, Sequence[str]] | Classes


def read_classes(source: ClassesInput, keep_repeats: bool = False) -> Classes:
    """Read a class list. `keep_repeats` is for a benchmark that has two classes of one name."""
    if isinstance(source, Classes):
        return source
    origin = _GIVEN
    entries: Iterable[ClassEntry]
    if isinstance(source, Mapping):
        entries = class_json.from_pairs([each for each in source.items() if not _is_meta(*each)], origin)
    elif not isinstance(source, str | os.PathLike):
        entries = map(ClassEntry, source)
    elif isinstance(source, str) and not _names_a_file(source):
        entries = map(ClassEntry, names_in_row(source, origin))
    else:
        origin = str(path := Path(source).expanduser())
        entries = _read_file(path)
    return _build(entries, origin, keep_repeats)


def _names_a_file(text: str) -> bool:
    path_like = text.lower().endswith(_FILE_SUFFIXES) or text.startswith(("/", "./", "../", "~/"))
    in_a_folder = "," not in text and os.path.isdir(os.path.dirname(text))
    return path_like or in_a_folder or os.path.isfile(text)


def _is_meta(key: object, value: object) -> bool:
    return key == META_KEY and isinstance(value, Mapping | class_json.Members)


def _read_file(path: Path) -> list[ClassEntry]:
    origin = str(path)
    if not os.path.exists(path):
        check_length(origin, "the name of the class file")
        raise UsageError(f"no such class file: {path}")
    limits.CLASS_FILE_MB.check(path.stat().st_size / limits.MEGA, origin)
    suffix = path.suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        raise UsageError(f"{path}: a class file is text, CSV, .xlsx or JSON; save it as one of those")
    if suffix in WORKBOOK_SUFFIXES:
        table, notes = read_workbook(path, class_tables.TITLES, class_tables.has_names, "Classes")
        for note in notes:
            log.warning("%s", note)
        return _from_table(table, origin)
    text = read_text(path)
    if not text.strip():
        return []
    if suffix == ".json" or class_json.is_json(text):
        return _from_json(text, origin)
    if separator := speciesnet.separator_in(text):
        return _from_table(find_header(split_cells(text, separator, origin), class_tables.TITLES), origin)
    if suffix in (".csv", ".tsv") or class_tables.opens_with_header(text):
        return _from_table(read_table(text, origin, class_tables.TITLES), origin)
    return list(map(ClassEntry, names_in_lines(text, origin)))


def _from_json(text: str, origin: str) -> list[ClassEntry]:
    content = class_json.parse(text, origin)
    if not (isinstance(content, class_json.Members) and any(_is_meta(*each) for each in content)):
        return class_json.entries(content, origin)
    # `describe` wrote it, so every other key is a class, whatever it looks like.
    entries = [ClassEntry(*each) for each in content if not _is_meta(*each)]
    parents = next(dict(value) for key, value in content if _is_meta(key, value)).get(PARENTS_KEY)
    if isinstance(parents, class_json.Members):
        listed = {name_key(entry.name) for entry in entries} | {name_key(str(each)) for _, each in parents}
        entries += [ClassEntry(name, parent=str(each)) for name, each in parents if name_key(name) in listed]
    return entries


def _from_table(table: Table, origin: str) -> list[ClassEntry]:
    return (speciesnet if speciesnet.is_list(table) else class_tables).entries(table, origin)


def _build(given: Iterable[ClassEntry], origin: str, keep_repeats: bool) -> Classes:
    listed = list(given)
    if not listed:
        raise UsageError(f"{origin} is empty: it names no classes")
    limits.CLASSES.check(len({str(entry.name) for entry in listed}), origin)
    entries = [_checked(entry, position, origin) for position, entry in enumerate(listed, 1)]
    limits.DESCRIPTIONS.check(sum(len(entry.descriptions) for entry in entries), origin)
    if not keep_repeats or any(entry.parent or (entry.row and entry.descriptions) for entry in entries):
        entries = _merged(entries, origin)
    groups = {name_key(entry.parent) for entry in entries if entry.parent}
    lineages = _lineages(entries, origin) if groups else {}
    leaves = [entry for entry in entries if name_key(entry.name) not in groups]
    names = tuple(entry.name for entry in leaves)
    prompts = tuple(entry.prompt or entry.name for entry in leaves)
    return Classes(
        names,
        tuple(tuple(filter(None, map(tidy, entry.descriptions))) for entry in leaves),
        prompts if prompts != names else (),
        tuple(lineages[name] for name in names) if groups else (),
    )


def _checked(entry: ClassEntry, position: int, origin: str) -> ClassEntry:
    name, texts, prompt, parent, row = entry
    if isinstance(name, str):
        check_length(name, f"{origin}: the name of class {position}")
    if not isinstance(name, str) or not tidy(name):
        raise UsageError(f"{origin}: class {position} has no name, or one that is not text")
    if texts is None:
        texts = []
    elif isinstance(texts, str):
        texts = [texts]
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise UsageError(f"{origin}: the descriptions of {quoted(name)} must be a list of texts")
    check_length(prompt, f"{origin}: the prompt of class {position}")
    check_length(parent, f"{origin}: the parent of class {position}")
    check_length(max(texts, key=len, default=""), f"{origin}: a description of class {position}")
    return ClassEntry(tidy(name), texts, tidy(prompt), tidy(parent), row)


def _merged(entries: list[ClassEntry], origin: str) -> list[ClassEntry]:
    """Make one class of the entries that share a name."""
    by_name: dict[str, list[ClassEntry]] = {}
    for entry in entries:
        by_name.setdefault(name_key(entry.name), []).append(entry)
    # A row for each description, or for a parent, is a layout and no slip.
    slips = [
        same[0].name
        for same in by_name.values()
        if same[1:] and not any(each.parent or (each.row and each.descriptions) for each in same)
    ]
    if slips:
        listed = ", ".join(map(quoted, slips[:_REPEATS_LISTED]))
        log.warning("%s repeats %s; a repeated name is one class.", origin, listed)
    return [
        _agreed(same, "parent", origin)._replace(
            name=same[0].name,
            descriptions=[text for each in same for text in each.descriptions],
            prompt=_agreed(same, "prompt", origin).prompt,
        )
        if same[1:]
        else same[0]
        for same in by_name.values()
    ]


def _agreed(same: list[ClassEntry], column: str, origin: str) -> ClassEntry:
    """Return the first entry that fills `column`, unless another fills it differently."""
    first, *others = [each for each in same if getattr(each, column)] or same[:1]
    for other in others:
        if name_key(getattr(other, column)) != name_key(getattr(first, column)):
            one, two = (quoted(getattr(each, column)) + _in_row(each) for each in (first, other))
            raise UsageError(
                f"{origin} gives {quoted(first.name)} two {column}s, {one} and {two}; "
                "keep one, or give the classes different names"
            )
    return first


def _lineages(entries: list[ClassEntry], origin: str) -> dict[str, tuple[str, ...]]:
    """Return the ancestors of each entry, from the top down."""
    nodes = {name_key(entry.name): entry for entry in entries}
    for entry in entries:
        if entry.parent:
            nodes.setdefault(name_key(entry.parent), ClassEntry(entry.parent))
    lineages = {}
    for entry in entries:
        path = [entry]
        while path[-1].parent:
            parent = nodes[name_key(path[-1].parent)]
            if any(parent is each for each in path):
                circle = " under ".join(quoted(each.name) for each in (*path[path.index(parent) :], parent))
                raise UsageError(f"{origin}: the parents make a circle{_in_row(path[-1])}: {circle}")
            path.append(parent)
            limits.LEVELS.check(len(path), f"{origin}: the tree above {quoted(entry.name)}")
        lineages[entry.name] = tuple(each.name for each in path[:0:-1])
    return lineages


def _in_row(entry: ClassEntry) -> str:
    return f" in row {entry.row}" if entry.row else ""
