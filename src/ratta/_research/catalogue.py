"""The methods by name, and the bridge that makes the product's model one of them."""

from functools import partial
from importlib import import_module

import torch

from ratta._research.interface import Answer, Method, Query
from ratta._research.task import Task
from ratta._setup.methods import PRODUCT, MethodMaker, check_name

# A module is imported only when its method is used, because some bring in more libraries.
_HOMES = {
    "ensemble": "rivals.prompt_sets.Ensemble",
    "cupl": "rivals.prompt_sets.Cupl",
    "visdesc": "rivals.prompt_sets.VisDesc",
    "waffle": "rivals.prompt_sets.Waffle",
    "tpt": "rivals.prompt_tuning.Tpt",
    "c-tpt": "rivals.prompt_tuning.CalibratedTpt",
    "rlcf": "rivals.prompt_tuning.Rlcf",
    "sus-x": "rivals.support_sets.SusX",
    "neural-priming": "rivals.support_sets.NeuralPriming",
    "zero": "rivals.view_sets.Zero",
    "mta": "rivals.view_sets.Mta",
    "tda": "rivals.transductive.Tda",
    "transclip": "rivals.transductive.TransClip",
    "ratta": "ra_tta.method.RaTta",
}


class Bridge(Method):
    """The product's fitted model, on the bench."""

    def __init__(self, name: str, task: Task) -> None:
        self._model = task.setup.model(name, task.texts)

    def answer(self, query: Query) -> Answer:
        posterior = self._model.posterior(query.views[0].numpy(), query.id, columns=query.columns)
        return Answer(torch.from_numpy(posterior.probabilities))


def maker(method: str | MethodMaker) -> MethodMaker:
    if callable(method):
        return method
    if check_name(method) in PRODUCT:
        return partial(Bridge, method)
    module, _, attribute = _HOMES[method].rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), attribute)
