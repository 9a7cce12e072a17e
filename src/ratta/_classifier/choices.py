"""How a classifier answers, beside what it is made from."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ratta._base.errors import UsageError
from ratta._inputs.classes.prompts import StoredTemplates
from ratta._inputs.settings import Settings


@dataclass(frozen=True)
class Choices:
    settings: Settings = field(default_factory=Settings)
    top_k: int = 5
    min_score: float = 0

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise UsageError(f"top_k must be at least 1, not {self.top_k}")
        if not 0 <= self.min_score <= 1:
            raise UsageError(f"the least score must be from 0 to 1, not {self.min_score}")

    def changed(self, settings: Settings | None, top_k: int | None, min_score: float | None) -> "Choices":
        """None keeps a choice as it is."""
        given: dict[str, Any] = {"settings": settings, "top_k": top_k, "min_score": min_score}
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Choices":
        settings = dict(content.get("settings", {}))
        settings["ensemble_templates"] = StoredTemplates(settings.get("ensemble_templates", ()))
        return cls().changed(Settings(**settings), content.get("top_k"), content.get("min_score"))
