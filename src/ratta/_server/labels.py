"""Scores for the candidate labels of a zero-shot request, which may or may not be the server's classes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.text import quoted
from ratta._classifier.classifier import Classifier
from ratta._index.view import ArrayView, IndexView
from ratta._inputs.classes.names import match_key
from ratta._inputs.classes.prompts import check_templates, fill
from ratta._inputs.classes.reader import Classes
from ratta._model.prior import Prior
from ratta._setup.queries import Encoded

_SETS_KEPT = 16
_LEAST_SCORE = 1e-60
"""Candidates that all score 0 share the whole equally."""


class LabelSets:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._setup = classifier.setup
        self._is_compiled = classifier.setup.is_compiled
        self._known: dict[str, list[int]] = {}
        for place, name in enumerate(classifier.classes):
            self._known.setdefault(match_key(name), []).append(place)
        self._classifier_for = lru_cache(_SETS_KEPT)(self._build)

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

    def scores(self, labels: Sequence[str], template: str | None, image: Encoded) -> dict[str, float]:
        """Return scores that sum to 1. Two spellings of a name share its score."""
        keys = {label: match_key(label) for label in labels}
        spellings = Counter(keys.values())
        templates = (
            self._setup.templates if template is None or self._is_compiled else check_templates(template)
        )
        if templates == self._setup.templates and spellings.keys() <= self._known.keys():
            every = next(self._classifier.posteriors([image])).probabilities
            found = {key: float(every[self._known[key]].sum()) for key in spellings}
        else:
            ordered = tuple(sorted(spellings))
            answer = next(self._classifier_for(ordered, templates).posteriors([image]))
            found = dict(zip(ordered, answer.probabilities.tolist(), strict=True))
        shares = np.array([found[key] / spellings[key] for key in keys.values()])
        shares += _LEAST_SCORE
        return dict(zip(keys, (shares / shares.sum()).tolist(), strict=True))

    def _build(self, keys: tuple[str, ...], templates: tuple[str, ...]) -> Classifier:
        names, descriptions, prompts = zip(*(self._entry(key, templates) for key in keys), strict=True)
        new_places = {old: new for new, key in enumerate(keys) for old in self._known.get(key, ())}
        setup = self._setup.changed(
            classes=Classes(names, descriptions, prompts),
            templates=templates,
            view=self._searched,
            examples=self._setup.examples.renumbered(new_places, len(keys)),
            is_temporary=True,
            threshold=None,
        )
        return self._classifier.on(setup)

    @cached_property
    def _searched(self) -> IndexView:
        """No client may set off a pass over a large index, nor fill the cache."""
        view = self._setup.view
        if isinstance(view, ArrayView):
            return view.uncached()
        return Prior.fit(view, self._setup.texts().names()).members

    def _entry(self, key: str, templates: tuple[str, ...]) -> tuple[str, tuple[str, ...], str]:
        if key not in self._known:
            return key, tuple(fill(template, key) for template in templates), key
        place = self._known[key][0]
        classes = self._setup.classes
        return classes.names[place], classes.descriptions[place], classes.spoken[place]
