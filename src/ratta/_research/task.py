"""The public `Task`: what any method may know. It never holds a test label."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ratta._inputs.settings import Settings
from ratta._research.database import Database
from ratta._setup.setup import Setup


class Task:
    def __init__(self, setup: Setup, settings: Settings) -> None:
        self.setup = setup
        self.settings = settings
        self.texts = setup.texts()
        self.names = setup.classes.names
        self.logit_scale = setup.encoder.logit_scale
        self.database = Database(setup)

    @property
    def templates(self) -> tuple[str, ...]:
        return self.texts.templates

    @property
    def descriptions(self) -> tuple[tuple[str, ...], ...]:
        """Each class's descriptions. Built-in templates stand in for a class that has none."""
        return self.texts.descriptions

    def prompts(self, templates: Sequence[str]) -> list[list[str]]:
        """Return `templates` filled with each class's name."""
        return self.texts.prompts(templates)

    def embed(self, texts: Sequence[Sequence[str]]) -> list[Tensor]:
        """Turn a list of texts for each class into unit vectors [texts, dim] for each class."""
        return list(map(torch.from_numpy, self.texts.embed(texts)))

    def note(self, text: str) -> None:
        """Tell the user, once, of a fall-back or a substitute."""
        self.texts.notes.add(text)
