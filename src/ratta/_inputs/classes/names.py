"""When two spellings are one class name."""

import unicodedata


def tidy(text: str) -> str:
    """Return the text without invisible marks and stray spaces."""
    text = text.encode(errors="replace").decode().replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", text).split())


def match_key(name: str) -> str:
    """Return what a folder's name and a class's name share when they mean the same class."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def name_key(name: str) -> str:
    """Return `match_key`, without a closing full stop."""
    key = match_key(name)
    return key.rstrip(".") or key
