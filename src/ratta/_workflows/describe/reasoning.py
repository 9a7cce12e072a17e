"""Telling a model's reasoning from its answer, and giving it room for both."""

import re
import threading
from collections.abc import Callable
from typing import NamedTuple

from ratta._base.errors import RattaError

TOKENS_TO_THINK = 4096
_MOST_FRUITLESS_ROUNDS = 8
# Tags as most models have them, then Mistral's, Kimi's, Gemma's and those of gpt-oss.
_TAG = r"(?:seed:)?(?:think|thinking|thought)"
_OPENING = rf"(?:<{_TAG}>|\[THINK]|◁think▷|<\|channel>thought|<\|channel\|>analysis)"
_CLOSING = rf"(?:</{_TAG}>|\[/THINK]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>)"
_FLAGS = re.DOTALL | re.IGNORECASE
_FINISHED_THOUGHT = re.compile(rf"\A.*{_CLOSING}", _FLAGS)
_UNFINISHED_THOUGHT = re.compile(rf"{_OPENING}.*\Z", _FLAGS)
_OPEN_AT_THE_END = re.compile(rf"{_OPENING}\s*\Z", _FLAGS)


class Reply(NamedTuple):
    text: str
    cut: bool
    """Whether the token limit ended it."""


def without_thoughts(text: str) -> str:
    return _UNFINISHED_THOUGHT.sub("", _FINISHED_THOUGHT.sub("", text)).strip()


def opens_a_thought(prompt: str) -> bool:
    return bool(_OPEN_AT_THE_END.search(prompt))


class ReasoningStyle:
    """What a model's replies have shown of how it reasons.

    A chat template may put the opening tag into the prompt. A reply that is cut short then has no tag at all,
    and looks like an answer. Only a reply that ends by itself shows which kind of model this is.
    """

    def __init__(self, starts_in_thought: bool | None = None) -> None:
        self._starts_in_thought = starts_in_thought
        """None while it is not known."""
        self._needs_room = bool(starts_in_thought)
        self._fruitless_rounds = 0
        self._lock = threading.Lock()

    def answers(self, complete: Callable[[int], list[Reply]], tokens: int) -> list[Reply]:
        """Return the replies that `complete` gives for a limit of tokens, each without its reasoning."""
        if not self._needs_room:
            answers = self._read(complete(tokens))
            if not any(map(_ran_out, answers)):
                return answers
        answers = self._read(complete(TOKENS_TO_THINK))
        self._count_round(is_fruitless=bool(answers) and all(map(_ran_out, answers)))
        return answers

    def _read(self, replies: list[Reply]) -> list[Reply]:
        with self._lock:
            for reply in replies:
                self._learn(reply)
            return [Reply(self._answer(reply), reply.cut) for reply in replies]

    def _learn(self, reply: Reply) -> None:
        if thought := _FINISHED_THOUGHT.match(reply.text):
            self._needs_room = True
            if not _UNFINISHED_THOUGHT.search(thought[0]):
                self._starts_in_thought = True
        if reply.cut:
            self._needs_room |= not without_thoughts(reply.text)
        elif self._starts_in_thought is None and reply.text.strip():
            self._starts_in_thought = False

    def _answer(self, reply: Reply) -> str:
        may_be_a_thought = self._starts_in_thought is not False and not _FINISHED_THOUGHT.match(reply.text)
        return "" if reply.cut and may_be_a_thought else without_thoughts(reply.text)

    def _count_round(self, is_fruitless: bool) -> None:
        with self._lock:
            self._fruitless_rounds = self._fruitless_rounds + 1 if is_fruitless else 0
            if self._fruitless_rounds >= _MOST_FRUITLESS_ROUNDS:
                raise RattaError(
                    f"the model ran out of tokens before it answered, {_MOST_FRUITLESS_ROUNDS} times "
                    "in a row; turn its reasoning down, or name another with --llm"
                )


def _ran_out(answer: Reply) -> bool:
    return answer.cut and not answer.text
