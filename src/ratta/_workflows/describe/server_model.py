"""A language model behind an OpenAI-compatible server."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx2
import tenacity

from ratta._base.errors import RattaError, UsageError
from ratta._inputs.files.urls import shown
from ratta._workflows.describe.questions import TEMPERATURE
from ratta._workflows.describe.reasoning import TOKENS_TO_THINK, ReasoningStyle, Reply
from ratta._workflows.harvest.robots import LONGEST_WAIT, seconds_to_wait

_ATTEMPTS = 6
_LEAST_ROOM = 256  # In tokens: a refusal of so few is not about their number.
_MODELS_LISTED = 10
_QUOTED_CHARACTERS = 200
_TIMEOUT_SECONDS = 300
# The jitter keeps requests that failed together from returning together.
_BACKOFF = tenacity.wait_exponential(0.4, max=8) + tenacity.wait_random(0, 0.2)
_TRANSIENT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_CUT_SHORT = ("length", "model_length")
# OpenAI's words for a reasoning model that spent its tokens before it answered.
_RAN_OUT = re.compile(r"could not finish the message|output limit was reached", re.IGNORECASE)
_HEADER_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class ServerModel:
    prompts_at_once = 1

    def __init__(self, base_url: str, name: str | None, concurrency: int) -> None:
        if not base_url.startswith(("http://", "https://")):
            raise UsageError("the server's address must start with http:// or https://")
        self.concurrency = concurrency
        self._server = shown(base_url)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError("OPENAI_API_KEY holds characters that no key has")
        headers = {key: os.environ[each] for key, each in _HEADER_VARIABLES.items() if each in os.environ}
        with self._explaining():
            self._client = httpx2.Client(
                base_url=base_url,
                headers={"Authorization": f"Bearer {self._key or 'none'}", **headers},
                timeout=_TIMEOUT_SECONDS,
                limits=httpx2.Limits(max_connections=concurrency),
                follow_redirects=True,
            )
            self.name = name or self._only_model()
        # Servers differ in what they accept, and each refusal teaches one of these.
        self._limit_name = "max_tokens"
        self._sets_temperature = True
        self._takes_n = True
        self._most_tokens = TOKENS_TO_THINK
        self._reasoning = ReasoningStyle()

    def ask(self, prompts: list[str], count: int, tokens: int) -> list[list[Reply]]:
        with self._explaining():
            return [self._reasoning.answers(partial(self._complete, each, count), tokens) for each in prompts]

    def _complete(self, prompt: str, count: int, tokens: int) -> list[Reply]:
        body: dict[str, Any] = {"model": self.name, "messages": [{"role": "user", "content": prompt}]}
        tokens = min(tokens, self._most_tokens)
        body[self._limit_name] = tokens
        if self._sets_temperature:
            body["temperature"] = TEMPERATURE
        if self._takes_n and count > 1:
            body["n"] = count
        response = self._send("POST", "chat/completions", body)
        if _may_refuse_n(response, body):
            self._takes_n = False
            return self._complete(prompt, count, tokens)
        if response.status_code in _REFUSED:
            if _RAN_OUT.search(response.text):
                return [Reply("", cut=True)]
            if "max_tokens" in body and "max_completion_tokens" in response.text:
                self._limit_name = "max_completion_tokens"
            elif "temperature" in body and "temperature" in response.text:
                self._sets_temperature = False
            elif tokens > _LEAST_ROOM and "token" in response.text.lower():
                self._most_tokens = tokens // 2  # The room to think is more than the model's context.
            elif "n" in body:
                self._takes_n = False
            else:
                response.raise_for_status()
            return self._complete(prompt, count, tokens)
        return [
            Reply(_text(each["message"].get("content")), each.get("finish_reason") in _CUT_SHORT)
            for each in response.raise_for_status().json()["choices"]
        ]

    def _only_model(self) -> str:
        listing = self._send("GET", "models").raise_for_status().json()
        names = [model["id"] for model in listing.get("data") or []]
        if len(names) != 1:
            listed = ", ".join(names[:_MODELS_LISTED]) or "none"
            raise UsageError(f"name a model with --llm; the server has {listed}")
        return names[0]

    def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> httpx2.Response:
        def may_pass(response: httpx2.Response) -> bool:
            is_transient = response.is_server_error or response.status_code in _TRANSIENT
            return is_transient and not _may_refuse_n(response, body)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(httpx2.RequestError) | tenacity.retry_if_result(may_pass),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=_pause,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        return retrying(self._client.request, method, path, json=body)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPStatusError as error:
            raise RattaError(f"{self._server} {self._refusal(error.response)}") from None
        except httpx2.TimeoutException:
            raise RattaError(f"cannot reach {self._server}: Request timed out.") from None
        except (httpx2.RequestError, httpx2.InvalidURL):
            raise RattaError(f"cannot reach {self._server}: Connection error.") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise RattaError(f"{self._server} does not answer as an OpenAI-compatible server does") from None

    def _refusal(self, response: httpx2.Response) -> str:
        status = response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            # The server's own words may quote a part of the key.
            return f"refused the key (HTTP {status}); set it in OPENAI_API_KEY"
        try:
            said = response.json()
        except ValueError:
            said = response.text
        for field in ("error", "message"):
            said = said.get(field, said) if isinstance(said, dict) else said
        said = str(said).replace(self._key, "***") if self._key else str(said)
        cause = " ".join(said.split())[:_QUOTED_CHARACTERS]
        hint = "; check --llm, and that the address ends in /v1" if status == HTTPStatus.NOT_FOUND else ""
        return f"answered HTTP {status} ({cause}){hint}"


def _pause(state: tenacity.RetryCallState) -> float:
    """Return the seconds to wait, which are those that the server asked for if it did."""
    response = state.outcome.result() if state.outcome and not state.outcome.failed else None
    asked = seconds_to_wait(response.headers.get("Retry-After", "")) if response else 0
    return asked if 0 < asked <= LONGEST_WAIT else _BACKOFF(state)


def _may_refuse_n(response: httpx2.Response, body: dict[str, Any] | None) -> bool:
    """Return whether this may be llama.cpp, which refuses several replies at once with a bare 500."""
    return response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR and "n" in (body or {})


def _text(content: str | list[Any] | None) -> str:
    """Return a reply's text. A list has parts of several types, and the reasoning is one of them."""
    if isinstance(content, str):
        return content
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content or []]
    return "".join(part["text"] for part in parts if part["type"] in ("text", "output_text"))
