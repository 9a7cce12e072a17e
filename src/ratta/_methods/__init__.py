"""The methods by name. Each module loads torch, so it is imported only when its method is used."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from ratta.errors import UsageError

if TYPE_CHECKING:
    from ratta._methods.interface import Method
    from ratta._methods.task import Task

MethodMaker = Callable[["Task"], "Method"]

RECOMMENDED = "ratta-plus"
_HOMES = {
    "zero-shot": "text_only.ZeroShot",
    "ensemble": "prompt_sets.Ensemble",
    "cupl": "prompt_sets.Cupl",
    "visdesc": "prompt_sets.VisDesc",
    "waffle": "prompt_sets.Waffle",
    "tpt": "prompt_tuning.Tpt",
    "c-tpt": "prompt_tuning.CalibratedTpt",
    "rlcf": "prompt_tuning.Rlcf",
    "sus-x": "support_sets.SusX",
    "neural-priming": "support_sets.NeuralPriming",
    "zero": "view_sets.Zero",
    "mta": "view_sets.Mta",
    "tda": "transductive.Tda",
    "transclip": "transductive.TransClip",
    "text": "text_only.Text",
    "ratta": "ra_tta.RaTta",
    "ratta-plus": "plus.RattaPlus",
}
NAMES = tuple(_HOMES)
COMPILED = ("ratta-plus", "ratta", "text", "zero-shot")


def check_name(name: str) -> str:
    if name not in _HOMES:
        raise UsageError(f"unknown method {name!r}; choose from {', '.join(NAMES)}")
    return name


def check_compilable(names: Sequence[str]) -> None:
    if not names or not set(names) <= set(COMPILED):
        raise UsageError(f"the methods that can be compiled are {', '.join(COMPILED)}")


def maker(method: str | MethodMaker | None) -> MethodMaker:
    if callable(method):
        return method
    module, attribute = _HOMES[check_name(RECOMMENDED if method is None else method)].split(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
