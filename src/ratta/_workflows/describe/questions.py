"""What the language model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from ratta._base.errors import UsageError
from ratta._inputs.classes.prompts import fill

QUESTIONS = {
    "sentences": (
        "In one sentence, what would I see in a picture of {}?",
        "In one sentence, which colours, shapes and textures are typical of {}?",
        "In one sentence, which visible details set {} apart from things like it?",
        "Write one plain sentence that could stand under a typical photo of {}.",
    ),
    "attributes": (
        "List visible features by which to recognise {} in a photo. One on each line, in a few words.",
        "List the colours, shapes and parts that a picture of {} shows. One on each line, in a few words.",
    ),
}
# Some servers do not sample, and answer a question the same way every time.
_ANGLES = ("colour", "outline", "size", "surface", "parts", "pattern", "surroundings", "look from afar")
COUNTS = {"sentences": 20, "attributes": 8}
# The paper's sentences have 55 tokens at most. A list needs more room.
TOKENS = {"sentences": 55, "attributes": 120}
TEMPERATURE = 0.99


@dataclass(frozen=True)
class Brief:
    style: str
    count: int
    domain: str | None = None
    own_questions: Sequence[str] = ()

    def __post_init__(self) -> None:
        for question in self.own_questions:
            if "{}" not in question:
                raise UsageError(f"the question {question!r} needs {{}} where the class name goes")

    def prompts(self, name: str) -> list[str]:
        context = f"The pictures are of this kind: {self.domain}. " if self.domain else ""
        return [context + fill(question, name) for question in self.own_questions or QUESTIONS[self.style]]

    def varied_prompts(self, name: str) -> list[str]:
        return [f"{prompt} Mention its {angle}." for angle in _ANGLES for prompt in self.prompts(name)]
