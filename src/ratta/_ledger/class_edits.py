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
from ratta._inputs.classes.reader import Classes, name_key, read_classes
from ratta._ledger.state import NONE_OF_THESE, ProjectClass, State


class Edit(NamedTuple):
    summary: str
    classes: list[ProjectClass]
    labels: Mapping[str, int | None] = MappingProxyType({})
    """The labels that change with the classes, by image id. None takes one away."""


def first(classes: Classes) -> Edit:
    rows = zip(classes.names, classes.spoken, classes.descriptions, strict=True)
    made = [ProjectClass(class_id, *row) for class_id, row in enumerate(rows, 1)]
    return Edit(f"made the project, with {counted(len(made), 'class', 'classes')}", made)


def add(class_id: int, name: str, prompt: str | None, descriptions: Sequence[str]) -> Edit:
    made = ProjectClass(class_id, _tidy(name), _tidy(prompt or name), _tidy_all(descriptions))
    return Edit(f'added the class "{made.name}"', [made])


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
    return Edit(summary, [new])


def split(
    state: State, class_id: int, new_id: int, name: str, going: Collection[str], staying: Collection[str]
) -> Edit:
    """A new class takes some images of a class, or of *none of these*. They are given by id.

    Only a person can say on which side an audited image falls, or the audit would hold the model's own
    opinion. So those labels are taken away, and the audit asks for them again.
    """
    (made,) = add(new_id, name, None, ()).classes
    wanted = dict.fromkeys(staying, class_id) | dict.fromkeys(going, new_id)
    labels = {
        key: label for key, label in wanted.items() if key not in state.drawn and state.label_of(key) != label
    }
    audits = [key for key, label in state.audited.items() if label == class_id]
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
    return Edit(f'merged {names} into "{heir.name}"', [joined, *gone])


def remove(state: State, class_id: int) -> Edit:
    old = state.class_with(class_id)
    labels = [*state.taught.values(), *state.audited.values()].count(class_id)
    summary = f'removed the class "{old.name}", with {counted(labels, "label")}'
    return Edit(summary, [old._replace(removed=True)])


def check(state: State, edit: Edit) -> None:
    """Refuse an edit that would leave no class, too many, or two of one name."""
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


def _tidy(name: str) -> str:
    check_length(name, "a name or a prompt")
    return read_classes([name]).names[0]


def _tidy_all(descriptions: Sequence[str]) -> tuple[str, ...]:
    return read_classes({"the class": descriptions}).descriptions[0]
