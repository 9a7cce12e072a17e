"""The one reader of class lists: names inline, or a text, CSV, Excel or JSON file."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.files import read_text
from ratta._base.text import check_length, quoted
from ratta._base.work import log
from ratta._inputs.classes import class_json, class_tables
from ratta._inputs.classes.class_lists import Entry, names_in_lines, names_in_row
from ratta._inputs.tables.csv_files import Table, read_table
from ratta._inputs.tables.workbooks import UNREAD_SPREADSHEETS, WORKBOOK_SUFFIXES, read_workbook

_UNREAD_SUFFIXES = (*UNREAD_SPREADSHEETS, ".yaml", ".yml")
_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".md", *WORKBOOK_SUFFIXES, *_UNREAD_SUFFIXES)
_GIVEN = "the class list"
_REPEATS_LISTED = 5

META_KEY = "_meta"
"""In a JSON file, an object under this key says who wrote the file, and is no class."""


@dataclass(frozen=True)
class Classes:
    """Class names, each with its descriptions. A class's identity is its position."""

    names: tuple[str, ...]
    descriptions: tuple[tuple[str, ...], ...]
    prompts: tuple[str, ...] = field(default=(), repr=False)
    """Empty, or for each class the words that stand for it in texts, in place of its name."""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def spoken(self) -> tuple[str, ...]:
        """What the model is told that each class is called."""
        return self.prompts or self.names


ClassesInput = str | os.PathLike[str] | Sequence[str] | Mapping[str, Sequence[str]] | Classes


def read_classes(source: ClassesInput) -> Classes:
    if isinstance(source, Classes):
        return source
    if isinstance(source, Mapping):
        pairs = [each for each in source.items() if not _is_meta(*each)]
        return _build(class_json.from_pairs(pairs, _GIVEN), _GIVEN)
    if not isinstance(source, str | os.PathLike):
        return _build(map(Entry, source), _GIVEN)
    if isinstance(source, str) and not _names_a_file(source):
        return _build(map(Entry, names_in_row(source, _GIVEN)), _GIVEN)
    path = Path(source).expanduser()
    return _build(_read_file(path), str(path))


def match_key(name: str) -> str:
    """What a folder's name and a class's name share when they mean the same class."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def name_key(name: str) -> str:
    """`match_key`, blind to a closing full stop too."""
    key = match_key(name)
    return key.rstrip(".") or key


def _names_a_file(text: str) -> bool:
    path_like = text.lower().endswith(_FILE_SUFFIXES) or text.startswith(("/", "./", "../", "~/"))
    in_a_folder = "," not in text and os.path.isdir(os.path.dirname(text))
    return path_like or in_a_folder or os.path.isfile(text)


def _is_meta(key: object, value: object) -> bool:
    return key == META_KEY and isinstance(value, Mapping | class_json.Members)


def _read_file(path: Path) -> list[Entry]:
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
    if suffix in (".csv", ".tsv") or class_tables.opens_with_header(text):
        return _from_table(read_table(text, origin, class_tables.TITLES), origin)
    return list(map(Entry, names_in_lines(text, origin)))


def _from_json(text: str, origin: str) -> list[Entry]:
    content = class_json.parse(text, origin)
    if isinstance(content, class_json.Members) and any(_is_meta(*each) for each in content):
        # `describe` wrote it, so every other key is a class, whatever it looks like.
        return [Entry(*each) for each in content if not _is_meta(*each)]
    return class_json.entries(content, origin)


def _from_table(table: Table, origin: str) -> list[Entry]:
    """Where a table has descriptions, the rows of one name are one class."""
    rows = class_tables.entries(table, origin)
    if not any(row.descriptions for row in rows):
        return [Entry(*row) for row in rows]
    groups: dict[str, list[class_tables.Row]] = {}
    for row in rows:
        groups.setdefault(name_key(_tidy(row.name)), []).append(row)
    return [
        Entry(
            group[0].name,
            [text for row in group for text in row.descriptions],
            next((row.prompt for row in group if row.prompt), ""),
        )
        for group in groups.values()
    ]


def _build(entries: Iterable[Entry], origin: str) -> Classes:
    entries = list(entries)
    if not entries:
        raise UsageError(f"{origin} is empty: it names no classes")
    limits.CLASSES.check(len(entries), origin)
    names = []
    descriptions = []
    for position, (name, texts, prompt) in enumerate(entries, 1):
        if isinstance(name, str):
            check_length(name, f"{origin}: the name of class {position}")
        if not isinstance(name, str) or not _tidy(name):
            raise UsageError(f"{origin}: class {position} has no name, or one that is not text")
        if texts is None:
            texts = []
        elif isinstance(texts, str):
            texts = [texts]
        if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
            raise UsageError(f"{origin}: the descriptions of {quoted(name)} must be a list of texts")
        check_length(prompt, f"{origin}: the prompt of class {position}")
        check_length(max(texts, key=len, default=""), f"{origin}: a description of class {position}")
        names.append(_tidy(name))
        descriptions.append(texts)
    limits.DESCRIPTIONS.check(sum(map(len, descriptions)), origin)
    repeats = Counter(map(name_key, names))
    if repeated := [name for name, count in repeats.items() if count > 1]:
        listed = ", ".join(map(quoted, repeated[:_REPEATS_LISTED]))
        log.warning(
            "%s repeats %s: each entry is a class of its own, and they share the score.", origin, listed
        )
    tidied = [tuple(filter(None, map(_tidy, texts))) for texts in descriptions]
    prompts = [_tidy(entry.prompt) or name for entry, name in zip(entries, names, strict=True)]
    return Classes(tuple(names), tuple(tidied), tuple(prompts) if prompts != names else ())


def _tidy(text: str) -> str:
    text = text.encode(errors="replace").decode().replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", text).split())
