"""SpeciesNet's class list, whose lines are `uuid;class;order;family;genus;species;common name`."""

import re
from collections import Counter

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.text import check_length
from ratta._inputs.classes.class_lists import ClassEntry
from ratta._inputs.classes.names import name_key, tidy
from ratta._inputs.tables.csv_files import Table

_RANKS = ("class", "order", "family", "genus", "species")
_FIELDS = len(_RANKS) + 2
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_LINE = re.compile(rf'^ *"?{_UUID}"? *([;,\t|])(?:[^\n]{{0,200}}?\1){{{len(_RANKS)}}}', re.I | re.M)
_OPENING_CHARACTERS = 2_000

_Taxon = tuple[tuple[str, str], ...]
"""The rank and the name at each level, from the top down."""


def separator_in(text: str) -> str | None:
    """Return what separates the fields, if the text looks like such a list."""
    return line[1] if (line := _LINE.search(text[:_OPENING_CHARACTERS])) else None


def is_list(table: Table) -> bool:
    """Return whether the table is such a list. Another table may have UUIDs too, under its own header."""
    has_ranks = table.header is None or tuple(table.header[1 : 1 + len(_RANKS)]) == _RANKS
    return has_ranks and _first_row(table) is not None


def entries(table: Table, origin: str) -> list[ClassEntry]:
    """Return the tree. A line that stops at a family or a genus gives that group its name."""
    limits.CLASSES.check(len(table.rows), origin)
    start = _first_row(table)
    lines: dict[tuple[_Taxon, str], str] = {}
    for number, row in zip(table.numbers[start:], table.rows[start:], strict=True):
        check_length(max(row, key=len), f"{origin}: a cell of row {number}")
        if row[0].startswith("```"):
            continue
        taxon, name = _parse(row, len(table.rows[start or 0]), f"{origin}: row {number}")
        lines.setdefault((taxon, name_key(name)), name)
    lines_of_taxon = Counter(taxon for taxon, _ in lines)
    taken: set[str] = set()
    names: dict[_Taxon, str] = {}
    listed = []
    for (taxon, _), name in lines.items():
        name = _unused(name, taken, *(each for _, each in taxon[::-1]))
        if taxon and lines_of_taxon[taxon] == 1:
            names[taxon] = name
            taxon = taxon[:-1]
        listed.append((name, taxon))
    for _, parent in list(listed):
        for group in (parent[:depth] for depth in range(1, len(parent) + 1)):
            if group not in names:
                rank, name = group[-1]
                names[group] = _unused(name, taken, rank, *(each for _, each in group[:-1]))
                listed.append((names[group], group[:-1]))
    return [ClassEntry(name, parent=names.get(parent, "")) for name, parent in listed]


def _first_row(table: Table) -> int | None:
    for at, row in enumerate(table.rows):
        if len(row) >= _FIELDS and re.fullmatch(_UUID, row[0], re.IGNORECASE):
            return at
    return None


def _parse(row: list[str], width: int, place: str) -> tuple[_Taxon, str]:
    if len(row) < _FIELDS or any(row[width:]):
        raise UsageError(f"{place} is not uuid;{';'.join(_RANKS)};common name, as the other rows are")
    *levels, genus, species, name = map(tidy, row[1:_FIELDS])
    levels += [genus, f"{genus} {species}".strip() if species else ""]
    taxon = tuple((rank, name_key(level)) for rank, level in zip(_RANKS, levels, strict=True) if level)
    if not (name or taxon):
        raise UsageError(f"{place} has no name")
    return taxon, name or taxon[-1][1]


def _unused(name: str, taken: set[str], *qualifiers: str) -> str:
    """Claim a name. A puma is of the genus Puma, and two species may have one common name."""
    for qualifier in qualifiers:
        if name_key(name) in taken:
            name = f"{name} ({qualifier})"
    taken.add(name_key(name))
    return name
