"""Keeping a project's labels on their pictures when the index gives those other ids, or drops them."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ratta._base.errors import ImageError, RattaError
from ratta._base.work import counted, log
from ratta._index.folders import common_folder
from ratta._index.index import Index
from ratta._index.moves import Move, rebased_path
from ratta._index.origins import is_gone
from ratta._ledger.ledger import Ledger

_PATHS_TRIED = 100


def follow(index: Index, ledger: Ledger) -> None:
    """Move the labels of ids from format 1 to the rows that now hold their pictures.

    The project also keeps the index's aliases, so that it can do so after the index has been deleted.
    """
    own = ledger.aliases()
    theirs = index.tables.aliases.every()
    if not own and not theirs:
        return
    sources = ledger.labelled_sources()
    present = {each: own.get(each) or each for each in (*own, *sources)}
    rows = index.resolve(present)
    # If the index knows any id of a picture, all its other ids go to that row.
    by_relative = {present[each]: row for each, row in rows.items()}
    wanted = {each: by_relative[image] for each, image in present.items() if image in by_relative}
    wanted |= theirs | rows
    traced = {*theirs.values(), *own.values()}
    lost = [
        each for each in sources if own.get(each, "") is None and each not in wanted and each not in traced
    ]
    by_path = _by_path(index, lost, sources, {wanted.get(each, each) for each in sources}) if lost else {}
    # An old id that the index holds stays untraced until its picture's digest is known.
    untraced = {each for each, row in rows.items() if each == row and each not in traced}
    changes = {
        each: image
        for each, image in (wanted | by_path).items()
        if own.get(each, each) != image and (each not in untraced or own.get(each))
    }
    if changes:
        with suppress(RattaError):  # A project on a read-only disk stays as it is.
            ledger.set_aliases(changes)
    if by_path:
        log.warning(
            "%s changed since being labelled in an earlier release, and may show another picture. "
            "They keep their labels: check any that you edited or replaced, such as %s.",
            counted(len(by_path), "file has", "files have"),
            sources[next(iter(by_path))],
        )


def edited_since(index: Index, image_ids: Collection[str]) -> dict[str, str]:
    """Return, for those of some dropped images that were edited, the id of the picture that is there now."""
    found: dict[str, str] = {}
    latest = index.tables.aliases.successors(image_ids)
    met: dict[str, set[str]] = defaultdict(set)
    while latest:
        held = index.store.held(set(latest.values()))
        found |= {old: new for old, new in latest.items() if new in held}
        for old, new in latest.items():
            met[old].add(new)
        onward = index.tables.aliases.successors(set(latest.values()) - held)
        latest = {
            old: onward[new] for old, new in latest.items() if new in onward and onward[new] not in met[old]
        }
    return found


def _by_path(index: Index, lost: list[str], sources: Mapping[str, str], labelled: set[str]) -> dict[str, str]:
    """Find images by their path alone, which is all that is left of a file retagged before the upgrade."""
    moves = _moves_of(index, list(sources.values()))
    found = {}
    for image_id in lost:
        with suppress(ImageError):
            row = index.identify(rebased_path(sources[image_id], moves))
            if row and row not in labelled:
                found[image_id] = row
    return found


def _moves_of(index: Index, sources: list[str]) -> list[Move]:
    """Tell how a reviewed folder has moved: its hidden index is in it, and most of its files are too."""
    place = index.path
    if not (isinstance(place, Path) and place.name.startswith(".")):
        return []
    some = sources[:: max(1, len(sources) // _PATHS_TRIED)]
    common = Path(common_folder(filter(os.path.isabs, sources)))
    likely = [[Move(str(each), os.path.abspath(place.parent))] for each in (common, *common.parents)]
    return max([*likely, []], key=lambda moves: sum(not is_gone(rebased_path(each, moves)) for each in some))
