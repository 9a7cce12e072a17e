"""Finding class names in captions, as whole words in any case, with one pass over each caption."""

import unicodedata
from collections.abc import Iterable, Sequence

import ahocorasick

from ratta._inputs.classes.names import match_key


class NameMatcher:
    def __init__(self, names: Sequence[Iterable[str]]) -> None:
        """Build a matcher from every way to say each class."""
        labels: dict[str, set[int]] = {}
        for label, synonyms in enumerate(names):
            for name in filter(None, (match_key(each.replace("-", " ")) for each in synonyms)):
                for joiner in (" ", "-", "_"):
                    labels.setdefault(name.replace(" ", joiner), set()).add(label)
            for name in filter(None, map(match_key, synonyms)):  # As written: "red-winged blackbird".
                labels.setdefault(name, set()).add(label)
        self._automaton = ahocorasick.Automaton()
        for name, owners in labels.items():
            self._automaton.add_word(name, (len(name), owners))
        self._automaton.make_automaton()

    def find(self, captions: Sequence[str | None]) -> dict[int, set[int]]:
        """Return the classes that each caption names, by its place, for those that name any."""
        return {row: labels for row, labels in enumerate(map(self, captions)) if labels}

    def __call__(self, caption: str | None) -> set[int]:
        """Return the classes that a caption names."""
        found: set[int] = set()
        if not caption or not len(self._automaton):
            return found
        words = unicodedata.normalize("NFC", caption).casefold().split()
        text = f" {' '.join(words)} "  # The spaces give every match a neighbour on each side.
        for end, (length, owners) in self._automaton.iter(text):
            if not (_joins_words(text[end + 1]) or _joins_words(text[end - length])):
                found |= owners
        return found


def _joins_words(character: str) -> bool:
    # Chinese and Japanese put no spaces between words.
    return character.isalnum() and unicodedata.east_asian_width(character) != "W"
