"""The names of the methods, and the settings that each reads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ratta._base.errors import UsageError

MethodMaker = Callable[[Any], Any]
"""Builds a `ratta.methods.Method` from a `Task`."""

_VIEWS = ("views", "seed")
_RETRIEVAL = ("top_descriptions", "neighbours", "percentile", "min_group")
_SOLVER = ("regularisation", "iterations", "tolerance")
_SETTINGS_READ = {
    "zero-shot": (),
    "ensemble": ("ensemble_templates",),
    "cupl": (),
    "visdesc": ("regime",),
    "waffle": ("seed",),
    "tpt": (*_VIEWS, "regime"),
    "c-tpt": (*_VIEWS, "regime"),
    "rlcf": (*_VIEWS, "regime"),
    "sus-x": ("seed",),
    "neural-priming": ("ensemble_templates",),
    "zero": _VIEWS,
    "mta": _VIEWS,
    "tda": (*_VIEWS, "regime", "ensemble_templates"),
    "transclip": (),
    "text": (),
    "ratta": ("preset", *_VIEWS, *_RETRIEVAL, *_SOLVER),
    "ratta-plus": (),
}
NAMES = tuple(_SETTINGS_READ)
RECOMMENDED = "ratta-plus"
PRODUCT = (RECOMMENDED, "text", "zero-shot")
"""These are the fitted model, in NumPy. The others are in the research package."""
COMPILED = (RECOMMENDED, "ratta", "text", "zero-shot")


def check_name(name: str) -> str:
    if name not in NAMES:
        raise UsageError(f"unknown method {name!r}; choose from {', '.join(NAMES)}")
    return name


def check_compilable(names: Sequence[str]) -> None:
    if not names or not set(names) <= set(COMPILED):
        raise UsageError(f"the methods that can be compiled are {', '.join(COMPILED)}")


def name_of(method: str | MethodMaker) -> str:
    return str(getattr(method, "__name__", method))


def unread(settings: Iterable[str], methods: Sequence[str]) -> list[str]:
    """Return those fields of `Settings` that none of `methods` reads. A user's method may read any."""
    if not set(methods) <= set(NAMES):
        return []
    return [name for name in settings if not any(name in _SETTINGS_READ[each] for each in methods)]
