"""Labels and answers as whole numbers, at one level of a project's tree."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._base.errors import UsageError
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.codes import Codebook
from ratta._index.view import IndexView
from ratta._ledger.rounds import Scheme
from ratta._ledger.state import NONE_OF_THESE, Label, State, label_with


class TaughtLabels(NamedTuple):
    rows: Array
    """[labels], in rising order."""
    labels: Array
    """The outputs [labels], or if any label is a set or a group, the members [labels, classes]."""


def labelled(images: IndexView, labels: Mapping[str, Label], state: State) -> TaughtLabels:
    rows = images.rows_of(labels)
    found = [labels[each.id] for each in images.samples(rows.tolist())]
    if state.several or not state.outputs.keys() >= set(found):
        return TaughtLabels(rows, state.members_of(found))
    return TaughtLabels(
        rows, np.array([state.outputs[label] for label in found if isinstance(label, int)], int)
    )


def checked_level(state: State, level: int | None) -> int | None:
    """Return None for the leaves."""
    if level is None:
        return None
    if not 1 <= level <= state.tree.depth:
        has = (
            f"levels from 1 to {state.tree.depth}" if state.tree.has_groups else "no groups, so only level 1"
        )
        raise UsageError(f"the project's classes have {has}, and there is no level {level}")
    if state.several and level < state.tree.depth:
        raise UsageError("where an image may have several classes, there are no figures for their groups")
    return level if level < state.tree.depth else None


class Grading:
    """Its outputs are the nodes of one level and, last, *none of these*. Its codes are those of `book`."""

    def __init__(self, state: State, level: int | None = None, bursts: bool = False) -> None:
        """With no `level`, or one at the leaves or below, the nodes are the classes."""
        tree = state.tree
        self.state = state
        self._bursts = bursts
        self.level = level if level and level < tree.depth and not state.several else None
        self.nodes, self.of_classes = np.unique(tree.at_level(self.level or tree.depth), return_inverse=True)
        self.ids = (*(state.node_ids[node] for node in self.nodes), NONE_OF_THESE)
        self.names = tuple(map(state.name_of, self.ids))
        self.book = Codebook(len(self.nodes), state.several)

    @property
    def place(self) -> int:
        """That of this level among a round's answers."""
        return (self.level or 0) - 1

    @cached_property
    def scheme(self) -> Scheme:
        state = self.state
        levels = [] if state.several else range(1, state.tree.depth)
        nodes = [[state.node_ids[node] for node in state.tree.at_level(level)] for level in levels]
        return Scheme(list(state.output_ids), nodes, state.several, self._bursts)

    def understands(self, scheme: Scheme) -> bool:
        """Say whether answers that were frozen under `scheme` still mean the same at this level."""
        here = slice(self.place, self.level) if self.level else slice(0)
        return scheme._replace(levels=scheme.levels[here]) == self.scheme._replace(
            levels=self.scheme.levels[here]
        )

    def codes_of(self, labels: Iterable[Label]) -> Array:
        """A label that is coarser than this level says too little, and is `UNLABELLED`."""
        labels = list(labels)
        distinct = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        codes = self.book.encode(self.members_of(distinct))
        if not self.state.several:
            codes[codes >= self.book.outputs] = UNLABELLED
        return codes[[distinct[label] for label in labels]].astype(np.int32)

    def members_of(self, labels: Iterable[Label]) -> Array:
        """Return [labels, nodes]: the nodes that each label has a class in."""
        return self._summed(self.state.members_of(labels).astype(np.float32)) > 0

    def label_of(self, code: int) -> Label:
        if code < len(self.ids):
            return self.ids[code]
        return label_with(self.ids[output] for output in self.book.members(np.array([code]))[0].nonzero()[0])

    def name_of(self, code: int) -> str:
        return self.names[code] if code < len(self.names) else self.state.name_of(self.label_of(code))

    def chances(self, of_classes: Array) -> Array:
        """Sum the probabilities [images, classes + 1] over each node."""
        return np.hstack([self._summed(of_classes[:, :-1]), of_classes[:, -1:]]) if self.level else of_classes

    def stored(self, codes: Array) -> tuple[Array, list[list[int]]]:
        """Return codes that do not depend on this codebook, with the outputs of their larger sets."""
        larger = np.unique(codes[codes >= len(self.ids)])
        sets = [each.nonzero()[0].tolist() for each in self.book.members(larger)]
        return np.where(codes < len(self.ids), codes, len(self.ids) + np.searchsorted(larger, codes)), sets

    def restored(self, codes: Array, sets: list[list[int]]) -> Array:
        if not sets:
            return codes
        members = np.array([np.isin(np.arange(len(self.nodes)), each) for each in sets])
        return np.concatenate([np.arange(len(self.ids)), self.book.encode(members)])[codes]

    def _summed(self, of_classes: Array) -> Array:
        return self.state.tree.summed(of_classes)[:, self.nodes] if self.level else of_classes
