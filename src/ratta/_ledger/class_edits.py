"""Changes to the classes. Each gives the new versions of those that it touches."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.text import check_length
from ratta._base.work import counted
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.classes.names import name_key
from ratta._inputs.classes.reader import Classes, read_classes
from ratta._ledger.state import NONE_OF_THESE, SEPARATOR, Label, ProjectClass, State, ids_in, label_with

_MOST_LEVELS = 100


class Edit(NamedTuple):
    summary: str
    classes: list[ProjectClass]
    labels: Mapping[str, Label | None] = MappingProxyType({})
    """The labels that change with the classes, by image id. None takes one away."""
    several: bool = False
    """Whether this edit lets an image have several classes."""


def first(classes: Classes, several: bool = False) -> Edit:
    parents = classes.parents
    groups = [(name, name, ()) for name in dict.fromkeys(parents.values())]
    rows = [*zip(classes.names, classes.spoken, classes.descriptions, strict=True), *groups]
    ids = {row[0]: class_id for class_id, row in enumerate(rows, 1)}
    made = [
        ProjectClass(class_id, *row, parent=ids[parents[row[0]]] if row[0] in parents else None)
        for class_id, row in enumerate(rows, 1)
    ]
    summary = f"made the project, with {counted(len(classes), 'class', 'classes')}"
    return Edit(summary, made, several=several)


def allow_several(state: State) -> Edit:
    if state.several:
        raise UsageError("an image of this project may have several classes already")
    return Edit("let an image have several classes", [], several=True)


def add(
    class_id: int, name: str, prompt: str | None, descriptions: Sequence[str], parent: int | None = None
) -> Edit:
    made = ProjectClass(class_id, _tidy(name), _tidy(prompt or name), _tidy_all(descriptions), parent=parent)
    return Edit(f'added the class "{made.name}"', [made])


def move(state: State, class_ids: Sequence[int], parent: str | None, new_id: int) -> Edit:
    """Put classes or groups in a group, or at the top. A group that the project lacks is made."""
    moved = [state.class_with(each) for each in dict.fromkeys(class_ids)]
    if not moved:
        raise UsageError("name a class to move")
    made: list[ProjectClass] = []
    group = None
    if parent is not None and state.find(parent) is None:
        made = add(new_id, parent, None, ()).classes
        group = made[0]
    elif parent is not None:
        group = state.class_with(state.id_named(parent))
    names = ", ".join(f'"{each.name}"' for each in moved)
    summary = f'moved {names} into "{group.name}"' if group else f"moved {names} to the top"
    return Edit(summary, [*made, *(each._replace(parent=group.id if group else None) for each in moved)])


def rename(state: State, class_id: int, name: str, prompt: str | None) -> Edit:
    old = state.class_with(class_id)
    new = old._replace(name=_tidy(name), prompt=_tidy(prompt) if prompt else old.prompt)
    return Edit(f'renamed "{old.name}" to "{new.name}"', [new])


def describe(state: State, class_id: int, descriptions: Sequence[str] | None, prompt: str | None) -> Edit:
    old = state.class_with(class_id)
    texts = old.descriptions if descriptions is None else _tidy_all(descriptions)
    new = old._replace(prompt=_tidy(prompt) if prompt else old.prompt, descriptions=texts)
    return Edit(f'described "{old.name}"', [new])


def revise(state: State, class_id: int, name: str, prompt: str, descriptions: Sequence[str]) -> Edit:
    """Replace all of a class's texts at once. An empty prompt means the name."""
    old = state.class_with(class_id)
    (new,) = add(class_id, name, prompt, descriptions).classes
    summary = f'described "{old.name}"' if new.name == old.name else f'renamed "{old.name}" to "{new.name}"'
    return Edit(summary, [new._replace(parent=old.parent)])


def split(
    state: State, class_id: int, new_id: int, name: str, going: Collection[str], staying: Collection[str]
) -> Edit:
    """A new class takes some images of a class, or of *none of these*. They are given by id.

    Only a person can say on which side an audited image falls, or the audit would hold the model's own
    opinion. So those labels are taken away, and the audit asks for them again.
    """
    parent = None if class_id == NONE_OF_THESE else state.class_with(class_id).parent
    is_group = class_id not in state.outputs
    (made,) = add(new_id, name, None, (), class_id if is_group else parent).classes
    sides = dict.fromkeys(staying, class_id) | dict.fromkeys(going, new_id)
    wanted = {key: _on_side(state, key, class_id, side) for key, side in sides.items()}
    labels = {
        key: label for key, label in wanted.items() if key not in state.drawn and state.label_of(key) != label
    }
    audits = [key for key, label in state.audited.items() if label == class_id or class_id in ids_in(label)]
    if class_id == NONE_OF_THESE:
        summary = f'added the class "{made.name}"'
    else:
        summary = f'split "{made.name}" from "{state.class_with(class_id).name}"'
    summary += f", labelling {counted(len(labels), 'image')}"
    summary += f", with {counted(len(audits), 'audit')} to answer again" if audits else ""
    return Edit(summary, [made], {**labels, **dict.fromkeys(audits)})


def merge(state: State, class_ids: Sequence[int], into: int) -> Edit:
    heir = state.class_with(into)
    others = [state.class_with(each) for each in dict.fromkeys(class_ids) if each != into]
    if not others:
        raise UsageError(f'name another class to merge into "{heir.name}"')
    joined = heir._replace(
        prompt=" or ".join(dict.fromkeys(each.prompt for each in (heir, *others))),
        descriptions=tuple(dict.fromkeys(text for each in (heir, *others) for text in each.descriptions)),
    )
    names = ", ".join(f'"{each.name}"' for each in others)
    gone = [each._replace(removed=True, merged_into=into) for each in others]
    parent = heir.parent
    while parent is not None and parent in class_ids:  # The heir may lie in a group that goes.
        parent = state.every_class[parent].parent
    edited = _without_nodes(state, gone, into) | {into: joined._replace(parent=parent)}
    return Edit(f'merged {names} into "{heir.name}"', list(edited.values()))


def remove(state: State, class_id: int) -> Edit:
    old = state.class_with(class_id)
    labels = labels_with(state, class_id)
    summary = f'removed the class "{old.name}", with {counted(labels, "label")}'
    return Edit(summary, list(_without_nodes(state, [old._replace(removed=True)], old.parent).values()))


def labels_with(state: State, class_id: int) -> int:
    """Count the labels that name a class."""
    return sum(class_id in ids_in(label) for label in (*state.taught.values(), *state.audited.values()))


def check(state: State, edit: Edit) -> None:
    """Refuse an edit that would leave no class, too many, two of one name, or no tree."""
    after = {**state.every_class, **{each.id: each for each in edit.classes}}
    names = [each.name for each in after.values() if not each.removed]
    if not names:
        raise UsageError("a project needs at least one class")
    limits.CLASSES.check(len(names), "the class list")
    uses = Counter(map(name_key, names))
    if NO_LABEL in uses:
        raise UsageError(f'"{NO_LABEL}" is a label that every project has, so no class can have that name')
    if repeated := [name for name in names if uses[name_key(name)] > 1]:
        raise UsageError(f"two classes would be called {repeated[0]!r}; in a project each needs its own name")
    nodes = {each.id: each for each in after.values() if not each.removed}
    for each in nodes.values():
        _check_lineage(nodes, each)
    if state.several or edit.several:
        _check_for_several(state, nodes)


def _check_lineage(nodes: Mapping[int, ProjectClass], node: ProjectClass) -> None:
    passed = {node.id}
    while node.parent is not None:
        if node.parent not in nodes:
            raise UsageError(f'the project no longer has the group of "{node.name}"')
        node = nodes[node.parent]
        if node.id in passed:
            raise UsageError(f'"{node.name}" would lie inside itself')
        passed.add(node.id)
    if len(passed) > _MOST_LEVELS:
        raise UsageError(f"a tree of classes may have at most {_MOST_LEVELS} levels")


def _check_for_several(state: State, nodes: Mapping[int, ProjectClass]) -> None:
    if joined := [each.name for each in nodes.values() if SEPARATOR in each.name]:
        raise UsageError(f'"{SEPARATOR}" joins the classes of an image, so rename the class "{joined[0]}"')
    groups = {each.parent for each in nodes.values() if each.parent is not None}
    for label in {*state.taught.values(), *state.audited.values()}:
        if coarse := groups.intersection(ids_in(label)):
            raise UsageError(
                f'some images are labelled "{nodes[min(coarse)].name}", which would be a group; '
                "where an image may have several classes, a label names the classes themselves"
            )


def _on_side(state: State, image_id: str, class_id: int, side: int) -> Label:
    """Return an image's label after a split. With several classes, it keeps its others."""
    others = set(ids_in(state.label_of(image_id) or NONE_OF_THESE)) - {class_id} if state.several else ()
    return label_with([*others, side])


def _without_nodes(state: State, gone: list[ProjectClass], parent: int | None) -> dict[int, ProjectClass]:
    """Return the classes that go, and their children under a new parent, by id."""
    going = {each.id: each for each in gone}
    return {each.id: each._replace(parent=parent) for each in state.nodes if each.parent in going} | going


def _tidy(name: str) -> str:
    check_length(name, "a name or a prompt")
    return read_classes([name]).names[0]


def _tidy_all(descriptions: Sequence[str]) -> tuple[str, ...]:
    return read_classes({"the class": descriptions}).descriptions[0]
