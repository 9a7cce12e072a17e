"""A tree over the classes. The classes are its leaves, and the other nodes are groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ratta._core.arrays import Array

ROOT = -1
"""In place of a node: the whole tree, which says nothing of the class."""
_SURE_CLASS = 0.9
"""The probability from which a class may be the answer. It is then right about nine times in ten."""
_SURE_GROUP = 0.62
"""The same for a group. Its sum understates it, as every far class keeps a little of the probability."""


@dataclass(frozen=True)
class Tree:
    """Its nodes are the classes, in their order, and then the groups. Every node has a name of its own."""

    names: Sequence[str]
    lineages: Sequence[Sequence[str]] = ()
    """Empty, or for each class the groups that it lies in, from the top down."""

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return (*self.names, *dict.fromkeys(group for lineage in self.lineages for group in lineage))

    @property
    def has_groups(self) -> bool:
        return len(self.nodes) > len(self.names)

    @property
    def depth(self) -> int:
        return self._paths.shape[1]

    @cached_property
    def members(self) -> Array:
        """[nodes, classes]: whether each class is that node, or lies in it."""
        members = np.zeros((len(self.nodes), len(self.names)), bool)
        members[self._paths, np.arange(len(self.names))[:, None]] = True
        return members

    @cached_property
    def bars(self) -> Array:
        """[nodes]: the probability from which each is sure."""
        return np.where(np.arange(len(self.nodes)) >= len(self.names), _SURE_GROUP, _SURE_CLASS)

    def at_level(self, level: int) -> Array:
        """[classes]: the node of each at a level, from 1 at the top. A class above that level is its own."""
        return self._paths[:, min(level, self.depth) - 1]

    def node_of(self, members: Array) -> int:
        """Return the deepest node that holds all of some classes, given as a mask [classes]."""
        return int(np.where(self.members[:, members].all(1), self._levels, 0).argmax())

    def summed(self, probabilities: Array) -> Array:
        """[images, classes] to [images, nodes]."""
        return (self._sums @ probabilities.T).T

    def deepest_sure(self, probabilities: Array) -> tuple[Array, Array]:
        """Return the deepest node that is sure [images] and its probability, from [images, classes].

        Where no node is sure, the answer is `ROOT`, with a probability of 1.
        """
        summed = np.pad(self.summed(probabilities), [(0, 0), (0, 1)], constant_values=1)
        # The sure nodes lie on one path, since each has more than half of the probability.
        deepest = np.where(summed >= np.append(self.bars, 0), np.append(self._levels, 0), -1).argmax(1)
        nodes = np.where(deepest == len(self.nodes), ROOT, deepest)
        return nodes, summed[np.arange(len(nodes)), nodes]

    @cached_property
    def _paths(self) -> Array:
        """[classes, depth]: the nodes from the top down. A short path repeats its class."""
        places = {name: place for place, name in enumerate(self.nodes)}
        lineages = self.lineages or [()] * len(self.names)
        paths = np.arange(len(self.names))[:, None].repeat(1 + max(map(len, lineages)), axis=1)
        for path, lineage in zip(paths, lineages, strict=True):
            path[: len(lineage)] = [places[group] for group in lineage]
        return paths

    @cached_property
    def _levels(self) -> Array:
        levels = np.empty(len(self.nodes), np.int64)
        for level in reversed(range(self.depth)):
            levels[self._paths[:, level]] = level + 1
        return levels

    @cached_property
    def _sums(self) -> csr_array:
        return csr_array(self.members, dtype=np.float32)
