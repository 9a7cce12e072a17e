"""Downloading one URL by the rules: deadlines, retries, robots.txt and a limit for each host."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
import tenacity
from protego import Protego
from yarl import URL

from ratta._base.limits import MEGA
from ratta._workflows.harvest import causes, robots
from ratta._workflows.harvest.causes import Failure

CONNECTIONS_PER_HOST = 4
_ATTEMPTS = 3
_FIRST_PAUSE = 1.0
_FAILURES_BEFORE_GIVING_UP = 32
_ROBOTS_BYTES = 512_000
_BLOCK_BYTES = 2**16
_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(frozen=True)
class DownloadRules:
    allow_private: bool
    seconds: float
    megabytes: float
    redirects: int


@dataclass
class _Host:
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(CONNECTIONS_PER_HOST))
    not_before: float = 0
    crawl_delay: float = 0
    failures_in_a_row: int = 0

    async def turn(self) -> None:
        if self.failures_in_a_row >= _FAILURES_BEFORE_GIVING_UP:
            raise Failure(causes.HOST_DOWN)
        while (wait := self.not_before - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self.not_before = time.monotonic() + self.crawl_delay


class Downloader:
    """A downloader, to be built and used inside one event loop."""

    def __init__(self, rules: DownloadRules) -> None:
        self._rules = rules
        self._hosts: dict[str | None, _Host] = {}
        self._robots: dict[URL, asyncio.Future[Protego | str]] = {}
        guard = None if rules.allow_private else robots.public_socket
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=guard, happy_eyeballs_delay=None),
            headers={"User-Agent": robots.USER_AGENT, "Accept": "image/*, */*;q=0.5"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    async def fetch(self, url: str) -> bytes | Failure:
        try:
            return await _retrying()(self._follow, _parsed(url), is_image=True)
        except Failure as failure:
            return failure

    async def _follow(self, url: URL, is_image: bool) -> bytes:
        """Follow redirects under one deadline, which does not run while a request waits for its turn."""
        remaining = self._rules.seconds
        for _ in range(self._rules.redirects + 1):
            host = self._hosts.setdefault(url.host, _Host())
            if is_image:
                await self._ask_robots(url, host)
            async with host.slots:
                await host.turn()
                started = time.monotonic()
                try:
                    outcome = await self._request(url, is_image, remaining)
                except Failure as failure:
                    host.failures_in_a_row = (
                        host.failures_in_a_row + 1 if causes.is_transient(str(failure)) else 0
                    )
                    wait = failure.retry_after
                    if 0 < wait <= robots.LONGEST_WAIT:
                        host.not_before = max(host.not_before, time.monotonic() + wait)
                    raise
            host.failures_in_a_row = 0
            remaining -= time.monotonic() - started
            if isinstance(outcome, bytes):
                return outcome
            url = outcome
        raise Failure(causes.REDIRECTS)

    async def _request(self, url: URL, is_image: bool, seconds: float) -> bytes | URL:
        try:
            async with asyncio.timeout(seconds), self.session.get(url, allow_redirects=False) as response:
                if response.status in _REDIRECTS and "Location" in response.headers:
                    return _parsed(response.headers["Location"], url)
                if response.status != HTTPStatus.OK:
                    cause = f"HTTP {response.status}"
                    wait = robots.seconds_to_wait(response.headers.get("Retry-After", ""))
                    raise Failure(cause, wait if causes.is_transient(cause) else math.inf)
                if is_image and robots.opts_out(response.headers.getall("X-Robots-Tag", ())):
                    raise Failure(causes.OPTED_OUT)
                return await _body(response, self._rules.megabytes * MEGA if is_image else None)
        except TimeoutError:
            raise Failure(causes.TIMEOUT) from None
        except aiohttp.ClientConnectorDNSError:
            raise Failure(causes.DNS, retry_after=0) from None
        except ValueError:
            raise Failure(causes.BAD_URL) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            raise Failure(causes.CONNECTION, retry_after=0) from None

    async def _ask_robots(self, url: URL, host: _Host) -> None:
        origin = url.origin()
        if origin not in self._robots:
            self._robots[origin] = asyncio.ensure_future(self._read_robots(origin))
        rules = await self._robots[origin]
        if isinstance(rules, str):
            raise Failure(rules)
        host.crawl_delay = rules.crawl_delay(robots.AGENT) or 0
        if host.crawl_delay > robots.LONGEST_WAIT or not rules.can_fetch(str(url), robots.AGENT):
            raise Failure(causes.ROBOTS)

    async def _read_robots(self, origin: URL) -> Protego | str:
        """Fetch robots.txt. By RFC 9309 an absent one allows everything, and one out of reach nothing."""
        try:
            content: bytes = await _retrying()(self._follow, origin / "robots.txt", is_image=False)
        except Failure as failure:
            cause = str(failure)
            if cause == causes.PRIVATE or causes.is_transient(cause):
                return causes.NO_ROBOTS if cause.startswith("HTTP") else cause
            content = b""
        return Protego.parse(content.decode("utf-8-sig", errors="replace"))


def _asked_wait(error: object) -> float:
    return error.retry_after if isinstance(error, Failure) else math.inf


def _retrying() -> tenacity.AsyncRetrying:
    backoff = tenacity.wait_exponential(_FIRST_PAUSE)
    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: _asked_wait(error) <= robots.LONGEST_WAIT),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=lambda state: max(_asked_wait(state.outcome and state.outcome.exception()), backoff(state)),
        reraise=True,
    )


async def _body(response: aiohttp.ClientResponse, most_bytes: float | None) -> bytes:
    """Read a body. With no limit it is a robots.txt, whose start is enough."""
    content = bytearray()
    async for block in response.content.iter_chunked(_BLOCK_BYTES):
        content += block
        if most_bytes is None and len(content) > _ROBOTS_BYTES:
            break
        if most_bytes is not None and max(len(content), response.content_length or 0) > most_bytes:
            raise Failure(causes.TOO_LARGE)
    return bytes(content)


def _parsed(text: str, base: URL | None = None) -> URL:
    try:
        url = base.join(URL(text)) if base else URL(text)
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    raise Failure(causes.BAD_URL)
