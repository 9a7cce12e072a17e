"""Class names as people type them: in a row or a line each, perhaps numbered, perhaps under a heading."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.text import check_length, quoted
from ratta._base.work import log
from ratta._inputs.tables.csv_files import split_cells, title

# In order of preference: beside a "name" column, "class" or "label" is usually a number or a group.
NAME_TITLES = (
    *("class name", "classname", "class names", "common name", "name", "names"),
    *("class", "classes", "label", "labels", "category", "categories", "species"),
    *("label name", "class label", "category name", "species name"),
)
_NAME_TITLE = re.compile(r"(\w+ ){0,2}(names?|list)|(names?|list) of( \w+){1,3}")
# Each heads many lists, but is a class in others: animal, person, vehicle.
_GROUP_TITLE = re.compile(
    r"(\w+ )?(type|kind|class|classe|label|category|categorie|specie)s?"
    r"|(animal|bird|mammal|insect|plant|tree|flower|fruit|food|breed|taxon|taxa|disease|defect|object|item)s?"
)
_SEPARATORS = ",;\t\uff0c\uff1b\u3001|"
"""In order of preference, with the commas and the semicolon of Chinese and Japanese."""
_QUOTED = re.compile(r'"[^"]*"')
_HEADING = re.compile(r"#{1,6} .*|.*:|```\w*")
_BULLET = re.compile(r"(?:[-*+\u2013\u2014]\s+|[•◦▪·●]\s*)(?:\[[ xX]\]\s+)?(?P<name>\S.*)")
# Not "1.5 mm", "2-propanol", "0 - 10 cm" or "7up".
_NUMBER = re.compile(
    r"\(?(?P<number>[0-9]{1,6})"
    r"(?:[.):]\s+|\s*\t\s*|\s*[.):,;\u3001]\s*(?=[^\W\d])|\s+[-\u2013\u2014]\s+(?=[^\W\d]))(?P<name>\S.*)"
)
_BARE_NUMBER = re.compile(r"(?P<number>[0-9]{1,6}) +(?P<name>[^\W_].*)")
_WRAPPED = re.compile(r'\*\*(.+)\*\*|"([^"]+)"')
_LEAST_DISTINCT = 0.75
"""Where more names would be alike without their numbers, those are part of them: 1 euro, 2 euros."""
_LEAST_COUNTED_TO = 3
"""From 1, two bare numbers are too few to show a numbering."""
_AS_WRITTEN = "a JSON list of names is read as it is written"


class ClassEntry(NamedTuple):
    """A class as its file gives it, not yet checked."""

    name: Any
    descriptions: Any = ()
    prompt: str = ""
    parent: str = ""
    row: int | None = None


def names_in_row(text: str, origin: str) -> list[str]:
    """Return the names between commas, or between another separator if there is no comma."""
    text = text.strip().rstrip(_SEPARATORS)
    bare = _QUOTED.sub("", text)
    separator = next((each for each in _SEPARATORS if each in bare), ",")
    limits.CLASSES.check(bare.count(separator), origin)
    if separator == "," and ";" in bare:
        raise UsageError(
            f"{origin} has both commas and semicolons, so it is unclear where a name ends; "
            "put double quotes around each name that holds one"
        )
    names = [cell for row in split_cells(text, separator, origin) for cell in row if cell]
    _check_size(names, origin)
    return unmarked(names, origin)


def names_in_lines(text: str, origin: str) -> list[str]:
    lines = list(filter(None, map(str.strip, text.splitlines())))
    if len(lines) == 1:
        return names_in_row(lines[0], origin)
    if all(line.count(";") == lines[0].count(";") > 1 for line in lines):
        log.warning(
            '%s: took each whole line for a name, such as %s. If it is a table, head its names "name".',
            *(origin, quoted(lines[0])),
        )
    return names_in_column(lines, origin)


def names_in_column(lines: list[str], origin: str) -> list[str]:
    """Return the names of a list that may open with a header."""
    _check_size(lines, origin)
    listed = [_unwrapped(line.rstrip(",;") or line) for line in lines if not _HEADING.fullmatch(line)]
    if len(listed) < 2:  # Every name may look like a heading.
        listed = lines
    elif len(listed) < len(lines):
        heading = next(filter(_HEADING.fullmatch, lines))
        log.warning("%s: passed over headings, such as %s; %s.", origin, quoted(heading), _AS_WRITTEN)
    return unmarked(_without_header(listed, origin), origin)


def unmarked(lines: Sequence[str], origin: str) -> list[str]:
    """Return the lines without their bullets or numbers, if they are only those of a list."""
    if names := _marked_names(lines):
        if not _mark(lines[0]):
            log.warning("%s: read %s as %s; %s.", origin, quoted(lines[0]), quoted(names[0]), _AS_WRITTEN)
        return list(map(_unwrapped, names))
    marked = list(filter(_mark, lines))
    if len(lines) > len(marked) > len(lines) / 2:
        log.warning(
            "%s: only some names have a number or a bullet, so %s keeps it; give one to all or to none.",
            *(origin, quoted(marked[0])),
        )
    elif len(lines) > 1 and _bare_numbered(lines):
        log.warning(
            '%s: %s keeps its number; if that is no part of the name, write "1." for "1".',
            *(origin, quoted(lines[0])),
        )
    return list(lines)


def without_mark(line: str) -> str:
    return _unwrapped(mark["name"]) if (mark := _mark(line)) else line


def is_name_title(cell: str) -> bool:
    """Return whether the cell can hardly be anything but the title of a column of names."""
    return bool(_NAME_TITLE.fullmatch(title(cell))) or title(cell) in NAME_TITLES


def _check_size(names: Sequence[str], origin: str) -> None:
    limits.CLASSES.check(len(names) - 1, origin)  # One may be a header.
    check_length(max(names, key=len, default=""), f"{origin}: a name")


def _mark(line: str) -> re.Match[str] | None:
    return _BULLET.fullmatch(line) or _NUMBER.fullmatch(line)


def _marked_names(lines: Sequence[str]) -> list[str]:
    """Return the lines without their marks, or none unless every line has one."""
    if len(lines) < 2:
        return []
    if all(map(_mark, lines)):
        names = list(map(without_mark, lines))
        return names if _are_distinct(names) else []
    names = _bare_numbered(lines)
    return names if names and (len(names) >= _LEAST_COUNTED_TO or lines[0].startswith("0 ")) else []


def _bare_numbered(lines: Sequence[str]) -> list[str]:
    """Return the names of "0 cat", "1 dog", if the numbers count up from 0 or 1."""
    marks = list(filter(None, map(_BARE_NUMBER.fullmatch, lines)))
    numbers = [int(mark["number"]) for mark in marks]
    names = [mark["name"] for mark in marks]
    counts_up = any(numbers == list(range(start, start + len(lines))) for start in (0, 1))
    return names if counts_up and _are_distinct(names) else []


def _are_distinct(names: Sequence[str]) -> bool:
    return len({name.casefold().removesuffix("s") for name in names}) > _LEAST_DISTINCT * len(names)


def _unwrapped(name: str) -> str:
    return wrapped[1] or wrapped[2] if (wrapped := _WRAPPED.fullmatch(name)) else name


def _without_header(lines: list[str], origin: str) -> list[str]:
    first, *rest = lines
    words = title(first).split()
    if not rest or not words or _mark(first):
        return lines
    if words == ["name"]:
        return rest
    # "First class" is no header above "second class".
    has_fellows = any(title(line).split()[-1:] == words[-1:] for line in rest)
    names_a_group = not has_fellows and bool(_GROUP_TITLE.fullmatch(title(first)))
    stands_out = len(rest) > 1 and first[0].isupper() and not any(line[0].isupper() for line in rest)
    is_title = not has_fellows and is_name_title(first) and words not in (["label"], ["labels"])
    is_unmarked = bool(_marked_names(rest)) and not _BARE_NUMBER.fullmatch(first)
    if is_title or is_unmarked or (names_a_group and stands_out):
        log.warning("%s: took %s for a header, not a class; %s.", origin, quoted(first), _AS_WRITTEN)
        return rest
    if names_a_group or stands_out:
        log.warning(
            '%s: took %s for a class. If it is a header, change it to "name"; if not, put "name" above it.',
            *(origin, quoted(first)),
        )
    return lines
