"""How a class is spelled as a folder, for those who write such folders and those who read them."""

import re
from collections.abc import Iterable
from itertools import count

from ratta._inputs.classes.names import match_key

_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^\.|[. ]$')
# The names that Windows keeps for devices, and that of the sheet which lies beside class folders.
_RESERVED = re.compile(
    r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?|ratta-labels\.csv", re.IGNORECASE
)
_LONGEST_NAME_BYTES = 200
NO_LABEL = "none of these"


def folder_name(label: str) -> str:
    """Return one visible folder name, valid on Linux, macOS and Windows."""
    return portable_name(label.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").rstrip())


def portable_name(name: str) -> str:
    """Return the name of a file or folder without what Windows refuses, or what would hide it."""
    name = _FORBIDDEN.sub("_", name)
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def folder_names(labels: Iterable[str]) -> dict[str | None, str]:
    """Return a different folder for each label, and one under None for the images that have no label."""
    folders: dict[str | None, str] = {}
    taken: set[str] = set()
    for label in dict.fromkeys(labels):
        folders[label] = _unused(folder_name(label), taken)
        taken.add(folders[label].casefold())
    # Nor may the last folder be one that a reader would take for a class's.
    folders[None] = _unused(NO_LABEL, taken | set(map(match_key, taken)))
    return folders


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name} ({number})"


def _unused(name: str, taken: set[str]) -> str:
    candidates = (numbered(name, number) for number in count(1))
    return next(each for each in candidates if each.casefold() not in taken)
