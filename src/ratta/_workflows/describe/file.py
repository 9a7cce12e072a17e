"""The file of descriptions, which the user may edit at any time, and the replies not yet in it."""

import json
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.files import read_text, replace_on_success, writing_to
from ratta._inputs.classes.names import name_key
from ratta._inputs.classes.reader import META_KEY, PARENTS_KEY, Classes, read_classes
from ratta._workflows.describe.reasoning import Reply

FORMAT_VERSION = 1

Key = tuple[str, int]
"""A name, and how often the list has had it before."""


@dataclass
class _Described:
    name: str
    texts: list[str]
    # Reading tidies names and texts, and saving must not.
    written_name: str
    written: str | list[str] | None


class _Object(dict[str, Any]):
    """A JSON object that remembers all of its members, since a file may repeat a name."""

    def __init__(self, members: list[tuple[str, Any]]) -> None:
        super().__init__(members)
        self.members = members


class DescriptionFile:
    def __init__(self, path: Path, classes: Classes) -> None:
        self._path = path
        self._classes = classes
        self._keys = list(_keys(classes.names))
        self._seen: str | None = None
        self._entries: dict[Key, _Described] = {}
        self._meta: dict[str, Any] = {}
        self.is_complete = False
        """Whether the file has an entry for every class."""
        self._refresh()

    @property
    def count(self) -> int | None:
        """How many descriptions the last finished run aimed at."""
        count = self._meta.get("count")
        return count if isinstance(count, int) else None

    def wanted(self) -> Iterator[tuple[Key, str, list[str]]]:
        return ((key, self._entries[key].name, self._entries[key].texts) for key in self._keys)

    def save(self, additions: dict[Key, list[str]], model: str, **facts: Any) -> None:
        self._refresh()
        for key, texts in additions.items():
            entry = self._entries[key]
            if fresh := [text for text in texts if text not in entry.texts]:
                entry.texts += fresh
                entry.written = [*_as_list(entry.written), *fresh]
        authors = _as_list(self._meta.get("written_by"))
        if any(additions.values()) and model not in authors:
            authors.append(model)
        self._meta |= {"format_version": FORMAT_VERSION, "written_by": authors, **facts}
        if self._classes.lineages:
            self._meta[PARENTS_KEY] = self._classes.parents
        members = [_member(entry.written_name, entry.written) for entry in self._entries.values()]
        members.append(_member(META_KEY, self._meta))
        content = "{\n" + ",\n".join(members) + "\n}\n"
        if content != self._seen:
            with replace_on_success(self._path) as file:
                file.write(content)
        self._seen = content

    def _refresh(self) -> None:
        text = ""
        if self._path.is_file():
            limits.CLASS_FILE_MB.check(self._path.stat().st_size / limits.MEGA, str(self._path))
            text = read_text(self._path)
        if text == self._seen:
            return
        stored, meta = self._parse(text if text.strip() else "{}")
        listed = zip(self._keys, self._classes.names, self._classes.descriptions, strict=True)
        self._entries = {key: _Described(name, list(texts), name, list(texts)) for key, name, texts in listed}
        self.is_complete = self._entries.keys() <= stored.keys()
        self._entries |= stored
        self._meta = meta
        self._seen = text

    def _parse(self, text: str) -> tuple[dict[Key, _Described], dict[str, Any]]:
        """Return the file's classes, and its facts about itself."""
        try:
            content = json.loads(text, object_pairs_hook=_Object)
        except json.JSONDecodeError as error:
            raise self._other_kind(f"{error.msg} on line {error.lineno}") from None
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, _Object):
            raise self._other_kind('it does not hold {"class": ["description", ...]}')
        metas = [value for name, value in content.members if _is_meta(name, value)]
        meta = metas[0] if metas else _Object([])
        self._check_version(meta.get("format_version", FORMAT_VERSION))
        if len(metas) > 1 or len(meta) < len(meta.members):
            raise self._other_kind(f"it repeats {META_KEY}, or a name in it")
        entries = [self._entry(name, value) for name, value in content.members if not _is_meta(name, value)]
        stored = dict(zip(_keys(entry.name for entry in entries), entries, strict=True))
        # A table of texts, such as {image: label}, would pass for classes with one description each.
        is_related = bool(metas) or not stored.keys().isdisjoint(self._keys)
        if not is_related and any(not isinstance(entry.written, list) for entry in entries):
            raise self._other_kind("it has none of the classes")
        return stored, meta

    def _entry(self, name: str, written: Any) -> _Described:
        try:
            read = read_classes({name: _as_list(written)})
        except UsageError:
            raise self._other_kind(f"{name!r} is not a class with a list of texts") from None
        return _Described(read.names[0], list(read.descriptions[0]), name, written)

    def _check_version(self, version: object) -> None:
        if version != FORMAT_VERSION:
            raise UsageError(
                f"{self._path} has format version {version!r}, and this release of ratta writes "
                f"version {FORMAT_VERSION}; upgrade ratta, or name another file"
            )

    def _other_kind(self, cause: str) -> UsageError:
        return UsageError(
            f"{self._path} exists and is not a JSON file of descriptions ({cause}); mend it, or name another"
        )


class ReplyLog:
    """Every reply as it arrives, so that an interrupted run pays for none of them twice."""

    def __init__(self, output: Path, model: str) -> None:
        self._path = output.with_name(f".{output.name}.replies")
        self._model = model
        self._lock = threading.Lock()
        self._earlier: dict[str, list[Reply]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # A kill may have cut the line.
                author, prompt, replies = json.loads(line)
                if author == model:
                    self._earlier.setdefault(prompt, []).extend(Reply(*reply) for reply in replies)

    def earlier(self, prompt: str) -> list[Reply]:
        return self._earlier.get(prompt, [])

    def keep(self, prompt: str, replies: list[Reply]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, writing_to(self._path), self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([self._model, prompt, replies]))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


def _keys(names: Iterable[str]) -> Iterator[Key]:
    seen = Counter[str]()
    for name in map(name_key, names):
        yield name, seen[name]
        seen[name] += 1


def _is_meta(name: str, value: object) -> bool:
    return name == META_KEY and isinstance(value, dict)


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]


def _member(name: str, value: object) -> str:
    """Write one member at a time, because a dict cannot repeat a name."""
    whole = json.dumps({name: value}, indent=2, ensure_ascii=False)
    # Half of a surrogate pair has no UTF-8, and goes back as the escape that it was.
    whole = whole.encode(errors="backslashreplace").decode()
    return whole.removeprefix("{\n").removesuffix("\n}")
