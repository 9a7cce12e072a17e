"""The public `Task`: what any method may know. It never holds a test label."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ratta._inputs.classes.reader import Classes
from ratta._inputs.settings import Settings
from ratta._methods.database import Database
from ratta._methods.texts import Notes, Texts
from ratta._methods.wording import Wording


class Task(Wording):
    def __init__(
        self,
        classes: Classes,
        templates: Sequence[str],
        settings: Settings,
        logit_scale: float,
        database: Database,
        texts: Texts,
        notes: Notes,
    ) -> None:
        super().__init__(classes, templates, settings, logit_scale, notes)
        self.database = database
        self._texts = texts

    def embed(self, texts: Sequence[Sequence[str]]) -> list[Tensor]:
        """A list of texts for each class, to unit vectors [texts, dim] for each class."""
        return list(map(torch.from_numpy, self._texts.embed(texts, self._notes)))
