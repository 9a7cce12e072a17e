"""Keeping a project's labels on their pictures when the index gives those other ids, or drops them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

from ratta._base.errors import ImageError, RattaError
from ratta._base.work import counted, log
from ratta._index.index import Index
from ratta._ledger.ledger import Ledger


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
    relatives = {present[each]: row for each, row in rows.items()}
    wanted = {each: relatives[image] for each, image in present.items() if image in relatives} | theirs | rows
    traced = {*wanted, *theirs.values(), *own.values()}
    by_path = _by_path(
        index, {each: sources[each] for each in own.keys() & sources.keys() - traced if not own[each]}, wanted
    )
    # An old id that is held stays untraced until its picture's digest is known.
    known = set(theirs.values())
    changes = {
        each: image
        for each, image in (wanted | by_path).items()
        if own.get(each, each) != image and (each != image or own[each] or each in known)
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
    found = {}
    latest = index.tables.aliases.successors(image_ids)
    met = defaultdict(set)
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


def _by_path(index: Index, sources: Mapping[str, str], placed: Mapping[str, str]) -> dict[str, str]:
    """Find images by their path alone, which is all that is left of a file retagged before the upgrade."""
    taken = set(placed.values()) if sources else set()
    found = {}
    for image_id, source in sources.items():
        for name in index.places_of(source):
            with suppress(ImageError):
                if (row := index.identify(name)) and row not in taken:
                    found[image_id] = row
                    break
    return found
