"""The classes and labels of a project at one moment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ratta._base.errors import UsageError
from ratta._core.arrays import Array
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.classes.names import name_key
from ratta._inputs.classes.reader import Classes
from ratta._inputs.labels.entries import SEPARATOR

if TYPE_CHECKING:
    from ratta._core.tree import Tree

Label = int | tuple[int, ...]
"""A set of classes: the id of one class or group, `NONE_OF_THESE`, or two or more ids in rising order."""

NONE_OF_THESE = 0
"""The label of no class. The ids of classes start at 1."""

LABEL = "label"
SKIP = "skip"
CLEAR = "clear"

TEACH = "teach"
VERIFY = "verify"
FIND = "find"
AUDIT = "audit"
BULK = "bulk"
"""The purpose of a label that was given to an image which was never on the screen."""


class ProjectClass(NamedTuple):
    id: int
    """It never changes, and is never used again."""
    name: str
    prompt: str
    """The words that the model reads in place of the name."""
    descriptions: tuple[str, ...]
    removed: bool = False
    merged_into: int | None = None
    parent: int | None = None
    """A class that is the parent of another is a group. The model's classes are the others."""


@dataclass(frozen=True)
class State:
    """A state is never changed once made, so threads may share one. Images are known by their ids."""

    revision: int = 0
    """The id of the latest change."""
    stamp: str = ""
    """Names the revision in a way that no other project, and no copy that went another way, shares."""
    every_class: Mapping[int, ProjectClass] = field(default_factory=dict)
    """The classes by id, with the removed ones."""
    several: bool = False
    """Whether an image may have several classes."""
    taught: Mapping[str, Label] = field(default_factory=dict)
    """Every label but those of audits."""
    audited: Mapping[str, Label] = field(default_factory=dict)
    skipped: frozenset[str] = frozenset()
    purposes: Mapping[str, str] = field(default_factory=dict)
    """The purposes of the taught labels, where that is not `TEACH`."""
    confirmed: frozenset[str] = frozenset()
    """The images that a person has looked at and given the same label twice running."""
    changed_at: Mapping[str, int] = field(default_factory=dict)
    """The change that last labelled, skipped or cleared each image."""
    drawn: frozenset[str] = frozenset()
    """The images whose labels are stored as audits."""
    alias_serial: int | None = None
    """It grows whenever an image's labels move to another id."""

    @cached_property
    def waiting(self) -> frozenset[str]:
        """The drawn images that have no checked label, the skipped ones included."""
        return frozenset(key for key in self.drawn if not self.is_checked(key))

    @cached_property
    def unchecked(self) -> frozenset[str]:
        """The taught images that no person has looked at."""
        return frozenset(key for key, purpose in self.purposes.items() if purpose == BULK)

    @cached_property
    def nodes(self) -> tuple[ProjectClass, ...]:
        """The classes and the groups that the project has now."""
        return tuple(each for _, each in sorted(self.every_class.items()) if not each.removed)

    @cached_property
    def classes(self) -> tuple[ProjectClass, ...]:
        return _leaves(self.nodes)

    @cached_property
    def tree(self) -> "Tree":
        from ratta._core.tree import Tree  # It loads SciPy, which storing a label does without.

        classes = self.class_list()
        return Tree(classes.names, classes.lineages)

    @cached_property
    def node_ids(self) -> tuple[int, ...]:
        """The id of each node of `tree`."""
        return tuple(map(self.id_named, self.tree.nodes))

    @cached_property
    def output_ids(self) -> tuple[int, ...]:
        """The learner's outputs are the classes and, last, *none of these*."""
        return (*(each.id for each in self.classes), NONE_OF_THESE)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return (*(each.name for each in self.classes), NO_LABEL)

    @cached_property
    def outputs(self) -> dict[int, int]:
        """The place of each class among the outputs, by its id."""
        return {class_id: place for place, class_id in enumerate(self.output_ids)}

    def label_of(self, image_id: str) -> Label | None:
        return self.taught.get(image_id, self.audited.get(image_id))

    def is_checked(self, image_id: str) -> bool:
        """Say whether an image has a label from a person who looked at it."""
        return self.label_of(image_id) is not None and self.purposes.get(image_id) != BULK

    def heir(self, label: Label) -> Label | None:
        """Return what a label counts for after merges and removals, or None if it no longer counts."""
        ids = ids_in(label)
        if len(ids) > 1 and not self.several:
            return None
        kept = [self._heirs[each] for each in ids if each in self._heirs]
        # One look gives an image's whole set, so what is left of the set still holds.
        return label_with(kept) if kept or not ids or self.several else None

    def members(self, label: Label) -> Array:
        """[classes]: whether each class is in a label, or in the group that it names."""
        return np.any(self.tree.members[[self._node_places[each] for each in ids_in(label)]], axis=0)

    def members_of(self, labels: Iterable[Label]) -> Array:
        """[labels, classes]: the members of each label."""
        rows = list(map(cache(self.members), labels))
        return np.array(rows, bool).reshape(len(rows), len(self.classes))

    def names_of(self, label: Label) -> tuple[str, ...]:
        return tuple(self.every_class[each].name for each in ids_in(label))

    def name_of(self, label: Label) -> str:
        return SEPARATOR.join(self.names_of(label)) or NO_LABEL

    def label_named(self, names: str | Iterable[str]) -> Label:
        """Return the label for a name, for several names, or for names joined by `SEPARATOR`."""
        if isinstance(names, str) and self.find(names) is None:
            parts = [each for each in names.split(SEPARATOR) if each.strip()]
            if parts and (self.several or all(self.find(each) is not None for each in parts)):
                names = parts
        is_one = isinstance(names, str) or not isinstance(names, Iterable)
        ids = {self.id_named(each) for each in ([str(names)] if is_one else names)}
        if NONE_OF_THESE in ids and len(ids) > 1:
            raise UsageError(f'"{NO_LABEL}" cannot be given together with a class')
        self.check_label(label := label_with(ids))
        return label

    def check_label(self, label: Label) -> None:
        """Refuse a label that this project cannot hold."""
        ids = ids_in(label)
        if label != label_with(ids) or any(self._heirs.get(each) != each for each in ids):
            raise UsageError("a label names a class that the project no longer has; nothing was stored")
        if len(ids) > 1 and not self.several:
            raise UsageError(
                f'"{self.name_of(label)}" is several classes, and this project gives an image one; '
                "to allow several and keep the labels, run `ratta project several FILE`"
            )
        if self.several and (groups := [each for each in ids if each not in self.outputs]):
            raise UsageError(
                f'"{self.name_of(groups[0])}" is a group, and where an image may have several classes, '
                "a label names the classes themselves"
            )

    def find(self, name: str) -> int | None:
        """Return the id of a class, of a group, or of *none of these*."""
        return self._ids_by_name.get(name_key(name))

    def id_named(self, name: str) -> int:
        found = self.find(name) if isinstance(name, str) else None
        if found is None:
            raise UsageError(f"the project has no class {name!r}")
        return found

    def class_with(self, class_id: int) -> ProjectClass:
        if class_id == NONE_OF_THESE:
            raise UsageError(f'"{NO_LABEL}" is not a class, and cannot be changed')
        if self._heirs.get(class_id) != class_id:
            raise UsageError(f"the project has no class with the id {class_id}")
        return self.every_class[class_id]

    def class_list(self) -> Classes:
        return class_list(self.nodes)

    @cached_property
    def _heirs(self) -> dict[int, int]:
        return _heirs(self.every_class)

    @cached_property
    def _ids_by_name(self) -> dict[str, int]:
        return {name_key(each.name): each.id for each in self.nodes} | {NO_LABEL: NONE_OF_THESE}

    @cached_property
    def _node_places(self) -> dict[int, int]:
        return {node_id: place for place, node_id in enumerate(self.node_ids)}


def label_with(class_ids: Iterable[int]) -> Label:
    """Return the one form that a set of classes has as a label."""
    ids = sorted(set(class_ids) - {NONE_OF_THESE})
    return tuple(ids) if len(ids) > 1 else max(ids, default=NONE_OF_THESE)


def ids_in(label: Label) -> tuple[int, ...]:
    if isinstance(label, tuple):
        return label
    return () if label == NONE_OF_THESE else (label,)


def class_list(nodes: tuple[ProjectClass, ...]) -> Classes:
    """Return the classes among `nodes`, as the model reads them, each with its groups."""
    by_id = {each.id: each for each in nodes}

    def lineage(node: ProjectClass) -> tuple[str, ...]:
        return () if node.parent is None else (*lineage(by_id[node.parent]), by_id[node.parent].name)

    leaves = _leaves(nodes)
    return Classes(
        tuple(each.name for each in leaves),
        tuple(each.descriptions for each in leaves),
        tuple(each.prompt for each in leaves),
        tuple(map(lineage, leaves)) if len(leaves) < len(nodes) else (),
    )


def _leaves(nodes: tuple[ProjectClass, ...]) -> tuple[ProjectClass, ...]:
    groups = {each.parent for each in nodes}
    return tuple(each for each in nodes if each.id not in groups)


def _heirs(classes: Mapping[int, ProjectClass]) -> dict[int, int]:
    """Map each id whose labels count to the class that they count for."""
    heirs = {}
    for class_id, heir in classes.items():
        while heir.merged_into is not None:
            heir = classes[heir.merged_into]
        if not heir.removed:
            heirs[class_id] = heir.id
    return heirs
