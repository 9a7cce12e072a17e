"""The label that a text of a label file means, though the project's classes may have changed since."""

from collections.abc import Collection, Mapping

from ratta._base.errors import UsageError
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.labels.entries import names_in
from ratta._inputs.labels.labelled import label_meanings
from ratta._ledger.state import NONE_OF_THESE, Label, State, ids_in, label_with


class UnknownLabelError(Exception):
    """A text does not lead to a label that the project can hold."""


class Vocabulary:
    def __init__(
        self, now: State, former: Mapping[str, int], texts: Collection[str], as_folders: bool
    ) -> None:
        """`former` has every name that a class has had, and `texts` every text that will be asked for."""
        self._now = now
        self._words = {word for text in texts for word in (text, *names_in(text))}
        self._as_folders = as_folders
        self._former = self._meanings(former)
        self._by_revision: dict[int, dict[str, int]] = {}
        self.followed: dict[str, Label] = {}
        """The old names that were met, with the class that each stands for now."""

    def at(self, state: State, text: str) -> Label | None:
        """Return the label that a text named at one moment."""
        known = self._names_at(state)
        words = [text] if text in known else names_in(text)
        return label_with(known[word] for word in words) if words and known.keys() >= set(words) else None

    def meaning(self, text: str, then: State | None) -> Label:
        """Return the present label. `then` is the project as it was when the text's row was exported."""
        is_one_name = text in self._names_at(self._now) or text in self._former
        words = [text] if is_one_name else names_in(text) or [text]
        return self.union([self._class(word, then) for word in words])

    def union(self, labels: Collection[Label]) -> Label:
        label = label_with(class_id for each in labels for class_id in ids_in(each))
        if NONE_OF_THESE in labels and label != NONE_OF_THESE:
            raise UnknownLabelError(f'"{NO_LABEL}" cannot be given together with a class')
        try:
            self._now.check_label(label)
        except UsageError as error:
            raise UnknownLabelError(str(error)) from None
        return label

    def _class(self, word: str, then: State | None) -> Label:
        present = self._names_at(self._now).get(word)
        exported = self._heir(self._names_at(then).get(word)) if then else None
        if present is not None and exported is not None and exported != present:
            raise UnknownLabelError(
                f"{word!r} is ambiguous: when this was exported it named the class that is now "
                f"{self._now.name_of(exported)!r}; export again"
            )
        if present is not None:
            return present
        heir = exported or self._heir(self._former.get(word))
        if heir is None:
            raise UnknownLabelError(f"{word!r} matches no class")
        self.followed[word] = heir
        return heir

    def _heir(self, class_id: int | None) -> Label | None:
        return (self._now.heir(class_id) or None) if class_id else None

    def _names_at(self, state: State) -> dict[str, int]:
        if state.revision not in self._by_revision:
            self._by_revision[state.revision] = self._meanings(
                {name: state.id_named(name) for name in node_names(state)}
            )
        return self._by_revision[state.revision]

    def _meanings(self, ids_by_name: Mapping[str, int]) -> dict[str, int]:
        ids = list(ids_by_name.values())
        places = label_meanings(self._words, list(ids_by_name), self._as_folders)
        return {word: NONE_OF_THESE if place is None else ids[place] for word, place in places.items()}


def node_names(state: State) -> list[str]:
    """List the classes and then the groups, in the order in which they are given folders."""
    return list(dict.fromkeys(each.name for each in (*state.classes, *state.nodes)))
