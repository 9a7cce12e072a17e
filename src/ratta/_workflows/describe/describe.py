"""Asking until each class has enough distinct descriptions."""

import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple, Protocol

from ratta._base.errors import RattaError
from ratta._base.work import batched, progress
from ratta._inputs.classes.reader import Classes
from ratta._workflows.describe import cleaning
from ratta._workflows.describe.file import DescriptionFile, Key, ReplyLog
from ratta._workflows.describe.questions import TOKENS, Brief
from ratta._workflows.describe.reasoning import Reply

_SAVE_SECONDS = 2
_REPLIES_PER_DESCRIPTION = 4
_LEAST_PATIENCE = 12  # In replies, however few descriptions are wanted.
_MOST_IN_A_REQUEST = 10


class LanguageModel(Protocol):
    name: str
    concurrency: int
    prompts_at_once: int

    def ask(self, prompts: list[str], count: int, tokens: int) -> list[list[Reply]]:
        """Return up to `count` replies to each prompt. Some servers give one, whatever they are asked."""


class DescribeResult(NamedTuple):
    written: int
    kept: int
    """Classes that already had their descriptions."""
    short: dict[str, int]
    """How many each class has, of those for which the model gave too few."""


def describe(classes: Classes, output: Path, model: LanguageModel, brief: Brief) -> DescribeResult:
    file = DescriptionFile(output, classes)
    # A list that is short may have been pruned by hand, so only a larger count than before refills it.
    more = brief.count > (file.count or brief.count)
    todo = [
        (key, name, had) for key, name, had in file.wanted() if not had or (more and len(had) < brief.count)
    ]
    if not todo and file.is_complete:
        return DescribeResult(0, len(classes), {})
    unsaved: dict[Key, list[str]] = {}
    written = 0
    short = {}
    saved_at = time.monotonic()
    questioner = _Questioner(model, brief, ReplyLog(output, model.name))
    class_threads = ThreadPoolExecutor(model.concurrency)
    try:
        running = {
            class_threads.submit(questioner.about, name, had): (key, name, had) for key, name, had in todo
        }
        with progress("Describing", len(todo), "class") as bar:
            for future in as_completed(running):
                key, name, had = running[future]
                fresh = future.result()
                unsaved[key] = fresh
                written += len(fresh)
                if len(had) + len(fresh) < brief.count:
                    short[name] = len(had) + len(fresh)
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    file.save(unsaved, model.name, count=file.count or brief.count)
                    unsaved = {}
                    saved_at = time.monotonic()
                bar.update()
    except BaseException:
        questioner.stop()
        if unsaved:
            file.save(unsaved, model.name, count=file.count or brief.count)
        raise
    finally:
        class_threads.shutdown(cancel_futures=True)
        questioner.stop()
    file.save(unsaved, model.name, count=max(brief.count, file.count or 0), style=brief.style)
    questioner.reply_log.discard()
    return DescribeResult(written, len(classes) - len(todo), short)


class _Questioner:
    def __init__(self, model: LanguageModel, brief: Brief, reply_log: ReplyLog) -> None:
        self._model = model
        self._brief = brief
        self.reply_log = reply_log
        self._requests = ThreadPoolExecutor(model.concurrency)
        self._stopped = threading.Event()
        self._failure: BaseException = CancelledError()

    def about(self, name: str, had: list[str]) -> list[str]:
        """Return the new descriptions of one class."""
        brief = self._brief
        plain = brief.prompts(name)
        varied = brief.varied_prompts(name)
        patience = max(_REPLIES_PER_DESCRIPTION * brief.count, _LEAST_PATIENCE)
        clean = cleaning.sentences if brief.style == "sentences" else cleaning.attributes
        replies = [reply for prompt in (*plain, *varied) for reply in self.reply_log.earlier(prompt)]
        old = len(cleaning.distinct(had))
        while True:
            texts = [text for reply in replies for text in clean(reply)]
            fresh = cleaning.distinct([*had, *texts])[old:]
            missing = brief.count - len(had) - len(fresh)
            if missing <= 0 or len(replies) >= patience:
                return fresh[: brief.count - len(had)]
            prompts = plain if len(set(replies)) == len(replies) else varied
            # The questions take turns, and one reply in the other style is a whole list.
            asked = [prompts[(len(replies) + at) % len(prompts)] for at in range(min(missing, len(plain)))]
            each = min(_MOST_IN_A_REQUEST, missing // len(asked)) if brief.style == "sentences" else 1
            groups = batched(asked, self._model.prompts_at_once)
            for answers in chain.from_iterable(self._requests.map(self._ask, groups, repeat(each))):
                replies += answers or [Reply("", cut=False)]

    def stop(self) -> None:
        self._stopped.set()

    def _ask(self, prompts: list[str], count: int) -> list[list[Reply]]:
        if self._stopped.is_set():
            raise self._failure
        try:
            replies = self._model.ask(prompts, count, TOKENS[self._brief.style])
        except RattaError as error:
            self._failure = error
            self.stop()
            raise
        for prompt, some in zip(prompts, replies, strict=True):
            self.reply_log.keep(prompt, some)
        return replies
