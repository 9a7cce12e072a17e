"""The part of a task that is words and settings, which needs neither arrays nor tensors."""

from collections.abc import Sequence
from functools import cached_property

from ratta._base.work import counted
from ratta._inputs.classes.prompts import BUILT_IN_TEMPLATES, fill
from ratta._inputs.classes.reader import Classes
from ratta._inputs.settings import Settings
from ratta._methods.texts import Notes


class Wording:
    def __init__(
        self, classes: Classes, templates: Sequence[str], settings: Settings, logit_scale: float, notes: Notes
    ) -> None:
        self.names = classes.names
        self.templates = tuple(templates)
        self.settings = settings
        self.logit_scale = logit_scale
        self._classes = classes
        self._notes = notes

    def note(self, text: str) -> None:
        """Tell the user, once, of a fall-back or a substitute."""
        self._notes.add(text)

    @cached_property
    def descriptions(self) -> tuple[tuple[str, ...], ...]:
        """Each class's descriptions. Built-in templates stand in for a class that has none."""
        given = self._classes.descriptions
        if bare := sum(not texts for texts in given):
            whose = "" if bare == len(given) else f" for {counted(bare, 'class', 'classes')}"
            self.note(f"No descriptions were given{whose}, so built-in templates stand in for them.")
        return tuple(
            texts or tuple(fill(template, name) for template in BUILT_IN_TEMPLATES)
            for name, texts in zip(self._classes.spoken, given, strict=True)
        )

    def prompts(self, templates: Sequence[str]) -> list[list[str]]:
        """For each class, `templates` filled with its name."""
        return [[fill(template, name) for template in templates] for name in self._classes.spoken]
