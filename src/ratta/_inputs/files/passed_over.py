"""The one line that counts, by kind, what a folder holds and ratta did not read."""

import logging
from collections import Counter

from ratta._base.text import printable
from ratta._base.work import counted, log

_DOCUMENTS = ".txt .md .csv .tsv .json .jsonl .xml .xmp .xlsx .html .log .yaml .yml"
DOCUMENT_SUFFIXES = frozenset(_DOCUMENTS.split())
"""Nobody takes these for images, so passing them over is no cause for a warning."""
_FORMATS = {
    **dict.fromkeys((".fits", ".fit", ".fts"), "FITS"),
    **dict.fromkeys((".dcm", ".dicom"), "DICOM"),
}
_KINDS_NAMED = 12
_LONGEST_SUFFIX = 10


class PassedOver:
    def __init__(self, has_flags: bool = False) -> None:
        """Start a count. `has_flags` says whether the command can be asked to read more."""
        self._counts = Counter[tuple[str, str | None]]()
        self._expected: set[tuple[str, str | None]] = set()
        self._has_flags = has_flags
        self._flags: set[str] = set()

    def add(
        self,
        noun: str,
        plural: str | None = None,
        *,
        count: int = 1,
        flag: str | None = None,
        is_expected: bool = False,
    ) -> None:
        self._counts[noun, plural] += count
        if is_expected:
            self._expected.add((noun, plural))
        if flag and self._has_flags:
            self._flags.add(flag)

    def add_file(self, suffix: str) -> None:
        if suffix in _FORMATS:
            self.add(f"{_FORMATS[suffix]} file ({suffix})", f"{_FORMATS[suffix]} files ({suffix})")
        elif 0 < len(suffix) <= _LONGEST_SUFFIX:
            self.add(f"{printable(suffix)} file", is_expected=suffix in DOCUMENT_SUFFIXES)
        else:
            self.add("file of no known kind", "files of no known kind")

    def tell(self) -> None:
        if not self._counts:
            return
        # What a person would most want to know of comes first.
        kinds = sorted(
            self._counts,
            key=lambda kind: (kind[0] != "broken link", kind in self._expected, -self._counts[kind]),
        )
        listed = [counted(self._counts[kind], *kind) for kind in kinds[:_KINDS_NAMED]]
        if others := sum(self._counts[kind] for kind in kinds[_KINDS_NAMED:]):
            listed.append(counted(others, "other file"))
        advice = f"; to read more, add {' and '.join(sorted(self._flags))}" if self._flags else ""
        level = logging.INFO if self._expected.issuperset(kinds) else logging.WARNING
        log.log(level, "Passed over %s%s.", ", ".join(listed), advice)
