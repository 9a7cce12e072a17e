"""Classes in JSON: names with their descriptions, and the shapes in which other tools keep names."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ratta._base.errors import UsageError
from ratta._base.text import quoted
from ratta._base.work import log
from ratta._inputs.classes.class_lists import NAME_TITLES, ClassEntry
from ratta._inputs.tables.csv_files import title

_OPENING = re.compile(r"""\s*(\{\s*(["'\n]|[0-9]+:)|\[\s*["'{\n])""")
_LIST_KEYS = ("id2label", "label2id", "classes", "class names", "classnames", "label names")
_DOUBTFUL_LIST_KEYS = ("labels", "names", "categories", "species")
"""Each may also be a class."""
_DESCRIPTION_KEYS = ("descriptions", "description", "desc")
_WHOLE_NUMBER = re.compile("-?[0-9]{1,9}")
_WORDNET_ID = re.compile("n[0-9]{8}")
_PLACEHOLDER = re.compile("LABEL_[0-9]+")
"""What transformers calls the classes of a model that was given no names."""
_SHORT_KEY = 100

Pairs = Sequence[tuple[Any, Any]]


class Members(tuple[tuple[str, Any], ...]):
    """An object's pairs, because a dict would drop a repeated name without a word."""


def is_json(text: str) -> bool:
    return _OPENING.match(text) is not None


def parse(text: str, origin: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=Members)
    except json.JSONDecodeError as error:
        raise UsageError(f"{origin} is not valid JSON: {error.msg} on line {error.lineno}") from None
    except (RecursionError, ValueError):  # Too deep, or a number of too many digits.
        raise _other_shape(origin) from None


def entries(content: object, origin: str) -> list[ClassEntry]:
    if isinstance(content, Members):
        listed = _list_within(content, origin)
        if listed is not None:
            content = listed
        elif len(content) == 1 and isinstance(content[0][1], list) and len(content[0][1]) > 1:
            log.warning(
                '%s has one class, %s, with descriptions. If those are the names, call the key "classes".',
                *(origin, quoted(content[0][0])),
            )
    if isinstance(content, Members):
        return from_pairs(content, origin)
    if isinstance(content, list):
        return [_from_record(each) if isinstance(each, Members) else ClassEntry(each) for each in content]
    raise _other_shape(origin)


def from_pairs(pairs: Pairs, origin: str) -> list[ClassEntry]:
    """Read names with descriptions, unless one side of the pairs only numbers the other."""
    if all(type(value) is int for _, value in pairs):
        return _in_order([(number, name) for name, number in pairs], origin)
    names = [_name_in(value) for _, value in pairs]
    has_lists = any(value and not name for (_, value), name in zip(pairs, names, strict=True))
    if any(names) and not has_lists and all(_is_number(key) for key, _ in pairs):
        numbers = [int(key) for key, _ in pairs]
        if min(numbers) <= 1 or isinstance(pairs[0][0], int):
            return _in_order(list(zip(numbers, names, strict=True)), origin)
        log.warning(
            "%s: took the numbers for class names, as they do not start at 0 or 1. If they are not, give a "
            "list of the names; if they are, put each description in a list.",
            origin,
        )
    return [ClassEntry(*each) for each in pairs]


def _list_within(members: Members, origin: str) -> object | None:
    """Return the value that holds the classes, if the object is only their wrapper."""
    nested = {_key(key): (key, value) for key, value in members if isinstance(value, list | Members)}
    described = [key for key, value in members if _is_texts(value)]
    for wanted in (*_LIST_KEYS, *_DOUBTFUL_LIST_KEYS):
        if wanted not in nested:
            continue
        key, value = nested[wanted]
        if wanted == "id2label" and isinstance(value, Members) and not all(map(_is_number, dict(value))):
            raise UsageError(f'{origin}: every key of "id2label" must be a whole number')
        could_be_a_class = key in described and len(described) > 1
        if could_be_a_class and wanted in _DOUBTFUL_LIST_KEYS:
            continue
        if could_be_a_class:
            log.warning("%s: took the classes from the key %s, and read no other.", origin, quoted(key))
        return value
    if any(key == "model_type" for key, _ in members):
        raise UsageError(f'{origin} is the configuration of a model with no "id2label"; list the names')
    return None


def _in_order(numbered: Pairs, origin: str) -> list[ClassEntry]:
    names = [name for _, name in sorted(numbered, key=lambda each: each[0])]
    if names and all(_PLACEHOLDER.fullmatch(str(name)) for name in names):
        raise UsageError(f"{origin} has only placeholders such as {quoted(names[0])}; list the real names")
    return list(map(ClassEntry, names))


def _name_in(value: object) -> str | None:
    """Keras keeps each of ImageNet's names behind its WordNet id."""
    match value:
        case str():
            return value
        case [str(wordnet_id), str(name)] if _WORDNET_ID.fullmatch(wordnet_id):
            return name
    return None


def _from_record(record: Members) -> ClassEntry:
    """Read a class that is an object, as COCO's categories are."""
    fields = {_key(key): value for key, value in record}
    name = next((fields[key] for key in NAME_TITLES if isinstance(fields.get(key), str)), None)
    descriptions = next((fields[key] for key in _DESCRIPTION_KEYS if key in fields), ())
    prompt, parent = (
        text if isinstance(text := fields.get(key), str) else "" for key in ("prompt", "parent")
    )
    return ClassEntry(name, descriptions, prompt, parent)


def _key(key: str) -> str:
    return title(key[:_SHORT_KEY])


def _is_number(key: object) -> bool:
    return _WHOLE_NUMBER.fullmatch(str(key)) is not None


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _other_shape(origin: str) -> UsageError:
    return UsageError(f'{origin} must hold {{"class": ["description", ...]}} or a list of names')
