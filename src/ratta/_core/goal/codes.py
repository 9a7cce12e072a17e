"""One whole number for each set of classes, so that any answer can be stored, compared and counted."""

from threading import Lock

import numpy as np

from ratta._core.arrays import Array
from ratta._core.learning.learner import EVEN_ODDS


class Codebook:
    """A class has its output's number, the empty set is the last output, and larger sets follow as they come.

    Several threads may share one.
    """

    def __init__(self, classes: int, several: bool = False) -> None:
        self.outputs = classes + 1
        self.several = several
        self._sets = np.empty((0, self.outputs), bool)
        self._codes: dict[bytes, int] = {}
        self._lock = Lock()

    def encode(self, members: Array) -> Array:
        """Return the codes [sets] of `members` [sets, classes]."""
        sizes = members.sum(1)
        codes = np.where(sizes, members.argmax(1), self.outputs - 1)
        larger, places = np.unique(members[sizes > 1], axis=0, return_inverse=True)
        with self._lock:
            new = [each for each in larger if each.tobytes() not in self._codes]
            for each in new:
                self._codes[each.tobytes()] = self.outputs + len(self._codes)
            self._sets = np.vstack([self._sets, *(np.append(each, False) for each in new)])
        codes[sizes > 1] = np.array([self._codes[each.tobytes()] for each in larger], int)[places.ravel()]
        return codes

    def members(self, codes: Array) -> Array:
        """Return [codes, outputs]: whether each output is in each set."""
        members = codes[:, None] == np.arange(self.outputs)
        members[codes >= self.outputs] = self._sets[codes[codes >= self.outputs] - self.outputs]
        return members

    def holds(self, codes: Array, output: int) -> Array:
        """Return [codes]: whether each set has one output."""
        return np.isin(codes, [output, *(self.outputs + np.flatnonzero(self._sets[:, output]))])

    def tally(self, codes: Array) -> Array:
        """Return [outputs]: how many of the sets have each output."""
        sets = self._sets
        counts = np.bincount(codes, minlength=self.outputs + len(sets))
        return counts[: self.outputs] + counts[self.outputs :] @ sets

    def tally_shared(self, codes: Array, others: Array) -> Array:
        """Return [outputs]: in how many pairs both sets have each output."""
        differ = (codes != others) & (np.maximum(codes, others) >= self.outputs)
        shared = self.members(codes[differ]) & self.members(others[differ])
        return self.tally(codes[codes == others]) + shared.sum(0)

    def best(self, chances: Array) -> Array:
        """Return the likeliest codes [images], from each output's probability [images, outputs]."""
        return self.encode(chances[:, :-1] > EVEN_ODDS) if self.several else chances.argmax(1)

    def chance_of(self, codes: Array, chances: Array) -> Array:
        """Return [images]: the chance that the whole of each answer is right."""
        if self.several:
            return np.where(self.members(codes), chances, 1 - chances)[:, :-1].prod(1)
        return chances[np.arange(len(codes)), codes]
