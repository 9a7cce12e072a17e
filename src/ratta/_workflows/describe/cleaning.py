"""From a model's reply to usable descriptions: no reasoning, Markdown, chatter, refusal or broken end."""

import re

from ratta._inputs.tables.csv_files import title
from ratta._workflows.describe.reasoning import Reply, without_thoughts

_LONGEST_WORDS = 45  # A text tower reads about this many.
_SHORTEST_WORDS = 3
_SHORTEST_CHARACTERS = 9  # For scripts that put no spaces between words.
_LONGEST_ATTRIBUTE_WORDS = 10
_STOPS = tuple(".!。！")
_QUESTION_MARKS = tuple("?？")
_BULLET = re.compile(r"\s*(?:[-*•+>]|\d+[.)])\s+")
_MARKUP = re.compile(r"\*+|`+|\b_+|_+\b|</?\w+>|<\|\w+\|>")
_LINK = re.compile(r"\[([^]]*)]\([^)]*\)")
_REFUSAL = re.compile(
    r"\b(as an ai|language model|i apologi[sz]e|i(['’]m| am) (so )?(sorry|unable|not able|not sure|afraid)"
    r"|i (cannot|can['’]t|can not|won['’]t|do not|don['’]t))\b|^sorry\b",
    re.IGNORECASE,
)
_CHATTER = re.compile(
    r"(sure|certainly|of course|okay|absolutely)[!,.]"
    r"|here(['’]s| is| are) .*(description|sentence|list|features)"
    r"|let me know|i hope|would you like|feel free",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(
    r"((sure|certainly|of course|okay)[!,.] *)?(here(['’]s| is| are)\b[^:]*: *)?", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\bSt\.)\s+(?![a-z])|(?<=[。！？])")


def sentences(reply: Reply) -> list[str]:
    """Return one description, of the reply's first whole sentences, or none."""
    parts = [part.strip() for line in _lines(reply) for part in _SENTENCE_END.split(line) if part.strip()]
    if parts and reply.cut and not parts[-1].endswith(_STOPS + _QUESTION_MARKS):
        parts.pop()
    kept: list[str] = []
    for part in parts:
        if part.endswith("?") or _CHATTER.match(part):
            continue
        if kept and len(" ".join([*kept, part]).split()) > _LONGEST_WORDS:
            break
        kept.append(part if part.endswith(_STOPS) else f"{part.rstrip(',;')}.")
    text = " ".join(kept)
    has_words = len(text.split()) >= _SHORTEST_WORDS
    has_characters = not text.isascii() and len(text) >= _SHORTEST_CHARACTERS
    return [text] if has_words or has_characters else []


def attributes(reply: Reply) -> list[str]:
    """Return short phrases that can follow "which has"."""
    lines = [line for line in _lines(reply) if not _CHATTER.match(line)]
    if len(lines) == 1:
        lines = re.split(r"[,;] *(?:and )?", lines[0].rpartition(":")[2])
    whole = lines[:-1] if reply.cut else lines
    phrases = (line.replace(":", "").strip(" .,;") for line in whole)
    return [
        phrase if phrase[1:2].isupper() else phrase[0].lower() + phrase[1:]
        for phrase in phrases
        if title(phrase) and len(phrase.split()) <= _LONGEST_ATTRIBUTE_WORDS
    ]


def distinct(texts: list[str]) -> list[str]:
    """Drop repeats. Case and punctuation do not make a text new."""
    first: dict[str, str] = {}
    for text in texts:
        first.setdefault(title(text), text)
    return list(first.values())


def _lines(reply: Reply) -> list[str]:
    text = without_thoughts(reply.text).encode(errors="replace").decode()
    if _REFUSAL.search(text):
        return []
    lines = []
    for line in text.splitlines():
        if line.lstrip().startswith(("#", "```", "|")):
            continue
        line = _BULLET.sub("", line, count=1) if _BULLET.match(line) else line
        line = _LINK.sub(r"\1", line)
        line = " ".join(_MARKUP.sub("", line).split())
        line = _INTRODUCTION.sub("", line, count=1).strip('"“”')
        if any(map(str.isalpha, line)) and not line.endswith(":"):
            lines.append(line)
    return lines
