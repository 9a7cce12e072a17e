"""Downloading one URL by the rules: deadlines, retries, robots.txt and a limit for each host."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
from protego import Protego
from yarl import URL

from ratta._workflows.harvest import causes
from ratta._workflows.harvest import robots as manners
from ratta._workflows.harvest.causes import Failure

CONNECTIONS_PER_HOST = 4
_ATTEMPTS = 3
_FIRST_PAUSE = 1.0
_LONGEST_WAIT = 60
_FAILURES_BEFORE_GIVING_UP = 32
_ROBOTS_BYTES = 512_000
_BLOCK_BYTES = 2**16
_MEGABYTE = 1e6
_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(frozen=True)
class Rules:
    allow_private: bool
    seconds: float
    megabytes: float
    redirects: int


@dataclass
class _Host:
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(CONNECTIONS_PER_HOST))
    not_before: float = 0
    crawl_delay: float = 0
    failures: int = 0
    """In a row."""

    async def turn(self) -> None:
        if self.failures >= _FAILURES_BEFORE_GIVING_UP:
            raise Failure(causes.HOST_DOWN)
        while (wait := self.not_before - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self.not_before = time.monotonic() + self.crawl_delay


class Client:
    """Build and use it inside one event loop."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._hosts: dict[str | None, _Host] = {}
        self._robots: dict[URL, asyncio.Future[Protego | str]] = {}
        guard = None if rules.allow_private else manners.public_socket
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=guard, happy_eyeballs_delay=None),
            headers={"User-Agent": manners.USER_AGENT, "Accept": "image/*, */*;q=0.5"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    async def fetch(self, url: str) -> bytes | Failure:
        try:
            return await _with_retries(lambda: self._follow(_parsed(url), is_image=True))
        except Failure as failure:
            return failure

    async def _follow(self, url: URL, is_image: bool) -> bytes:
        """The deadline spans all redirects, and does not run while a request waits for its turn."""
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
                    host.failures = host.failures + 1 if causes.is_transient(str(failure)) else 0
                    wait = failure.retry_after or 0
                    if 0 < wait <= _LONGEST_WAIT:
                        host.not_before = max(host.not_before, time.monotonic() + wait)
                    raise
            host.failures = 0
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
                    wait = manners.seconds_to_wait(response.headers.get("Retry-After", ""))
                    raise Failure(cause, wait if causes.is_transient(cause) else None)
                if is_image and manners.opts_out(response.headers.getall("X-Robots-Tag", ())):
                    raise Failure(causes.OPTED_OUT)
                return await _body(response, self._rules.megabytes * _MEGABYTE if is_image else None)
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
        robots = await self._robots[origin]
        if isinstance(robots, str):
            raise Failure(robots)
        host.crawl_delay = robots.crawl_delay(manners.AGENT) or 0
        if host.crawl_delay > _LONGEST_WAIT or not robots.can_fetch(str(url), manners.AGENT):
            raise Failure(causes.ROBOTS)

    async def _read_robots(self, origin: URL) -> Protego | str:
        """As in RFC 9309, a file that is absent allows everything, and one that is out of reach nothing."""
        try:
            content = await _with_retries(lambda: self._follow(origin / "robots.txt", is_image=False))
        except Failure as failure:
            cause = str(failure)
            if cause == causes.PRIVATE or causes.is_transient(cause):
                return causes.NO_ROBOTS if cause.startswith("HTTP") else cause
            content = b""
        return Protego.parse(content.decode("utf-8-sig", errors="replace"))


async def _with_retries(attempt: Callable[[], Awaitable[bytes]]) -> bytes:
    for number in range(_ATTEMPTS - 1):
        try:
            return await attempt()
        except Failure as failure:
            if failure.retry_after is None or failure.retry_after > _LONGEST_WAIT:
                raise
            await asyncio.sleep(max(failure.retry_after, _FIRST_PAUSE * 2**number))
    return await attempt()


async def _body(response: aiohttp.ClientResponse, most_bytes: float | None) -> bytes:
    """With no limit it is a robots.txt, whose start is enough."""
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
