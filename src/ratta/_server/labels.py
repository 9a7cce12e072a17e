"""Scores for the candidate labels of a zero-shot request, which may or may not be the server's classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ratta import _methods
from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.text import quoted
from ratta._classifier.predictor import Predictor
from ratta._inputs.classes.prompts import check_templates, fill
from ratta._inputs.classes.reader import Classes, match_key
from ratta._methods.native import NativeMethod, NativeQuery, NativeTask, build_method
from ratta._methods.states import States
from ratta._methods.texts import Texts

_SETS_KEPT = 16
_LEAST_SCORE = 1e-60
"""Candidates that all score 0 share the whole equally."""


class LabelSets:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._setup = predictor.setup
        self._is_compiled = not predictor.setup.pile.searchable
        self._known: dict[str, list[int]] = {}
        for place, name in enumerate(predictor.classes):
            self._known.setdefault(match_key(name), []).append(place)
        self._method_for = lru_cache(_SETS_KEPT)(self._build)

    def check(self, labels: Sequence[str], template: str | None) -> None:
        if template is not None:
            check_templates(template)
        if not all(map(match_key, labels)):
            raise UsageError("a candidate label is empty")
        new = list(dict.fromkeys(label for label in labels if match_key(label) not in self._known))
        if new and self._is_compiled:
            raise UsageError(
                f"this server runs a compiled classifier, and cannot encode the new label {quoted(new[0])}; "
                "use its own classes, or serve from --classes and --index"
            )
        limits.NEW_LABELS.check(len(new), f"a request with {len(new):,} new labels")

    def scores(self, labels: Sequence[str], template: str | None, query: NativeQuery) -> dict[str, float]:
        """They sum to 1. Two spellings of a name share its score."""
        keys = {label: match_key(label) for label in labels}
        spellings = Counter(keys.values())
        templates = (
            self._setup.templates if template is None or self._is_compiled else check_templates(template)
        )
        if templates == self._setup.templates and spellings.keys() <= self._known.keys():
            every = self._predictor.method.answer(query).probabilities
            found = {key: float(every[self._known[key]].sum()) for key in spellings}
        else:
            ordered = tuple(sorted(spellings))
            answer = self._method_for(ordered, templates).answer(query)
            found = dict(zip(ordered, answer.probabilities.tolist(), strict=True))
        shares = np.array([found[key] / spellings[key] for key in keys.values()])
        shares += _LEAST_SCORE
        return dict(zip(keys, (shares / shares.sum()).tolist(), strict=True))

    def _build(self, keys: tuple[str, ...], templates: tuple[str, ...]) -> NativeMethod:
        names, descriptions, prompts = zip(*(self._entry(key, templates) for key in keys), strict=True)
        new_places = {old: new for new, key in enumerate(keys) for old in self._known.get(key, ())}
        materials = replace(
            self._setup.materials(),
            classes=Classes(names, descriptions, prompts),
            templates=templates,
            pile=self._setup.pile.at_hand(),  # No client may set off a pass over a large index.
            examples=self._setup.examples.renumbered(new_places),
        )
        # Clients' labels must not fill the disk.
        texts = Texts(materials.encoder, keep=False)
        task = NativeTask(materials, self._predictor.choices.settings, texts, States(keep=False))
        return build_method(_methods.maker(self._predictor.method_name), task)

    def _entry(self, key: str, templates: tuple[str, ...]) -> tuple[str, tuple[str, ...], str]:
        if key not in self._known:
            return key, tuple(fill(template, key) for template in templates), key
        place = self._known[key][0]
        classes = self._setup.classes
        return classes.names[place], classes.descriptions[place], classes.spoken[place]
