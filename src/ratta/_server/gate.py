"""What every request passes first: the host, the origin, the token, the size of the body and the load."""

import asyncio
import ipaddress
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._server.errors import busy, refusal

_SILENT_SECONDS = 30
_READING = ("GET", "HEAD")


@dataclass(frozen=True)
class Access:
    token: str | None = None
    hosts: tuple[str, ...] | None = ()
    """The names that a client may use beside loopback's. None allows any."""


@dataclass(frozen=True)
class Rules:
    open_paths: tuple[str, ...]
    """They need no token. One that ends in a slash, but for the root, covers all below it."""
    capacity: int
    """Requests that may be sending their bodies at once."""
    cookie: str | None = None
    """One that may hold the token, as a page's pictures cannot send a header."""
    own_pages_only: bool = False
    """Whether to refuse what the pages of other origins ask."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def access_for(host: str, token: str | None, allowed_hosts: Sequence[str]) -> Access:
    if token and not (token.isascii() and token.isprintable() and token == token.strip()):
        raise UsageError("the token must be printable ASCII, with no space at either end")
    is_restricted = is_loopback(host) or allowed_hosts
    return Access(token, tuple(map(str.lower, allowed_hosts)) if is_restricted else None)


def is_token(given: str, token: str | None) -> bool:
    return bool(token and secrets.compare_digest(given.encode(errors="replace"), token.encode()))


class Gate:
    def __init__(self, app: ASGIApp, access: Access, rules: Rules) -> None:
        self._app = app
        self._access = access
        self._rules = rules
        self._uploading = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        uploads = scope["method"] == "POST"
        added = [(b"x-content-type-options", b"nosniff")]
        if self._rules.own_pages_only:
            added.append((b"cross-origin-resource-policy", b"same-origin"))

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        if error := self._objection(HTTPConnection(scope), uploads):
            return await refusal(error)(scope, receive, with_headers)
        self._uploading += uploads
        try:
            return await self._app(scope, _bounded(receive) if uploads else receive, with_headers)
        finally:
            self._uploading -= uploads

    def _objection(self, request: HTTPConnection, uploads: bool) -> HTTPException | None:
        hosts = self._access.hosts
        host = request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        host = name if port.isdecimal() else host
        # Otherwise a web page could point its own name at 127.0.0.1, and read the answers.
        if hosts is not None and not is_loopback(host) and host not in hosts:
            return HTTPException(400, "this Host is not allowed; start the server with --allow-host NAME")
        if self._rules.own_pages_only and _is_foreign(request):
            return HTTPException(403, "a page of another origin may not use this server")
        if self._access.token and not (self._has_token(request) or self._is_open(request.scope["path"])):
            return HTTPException(401, "this server needs its token", {"WWW-Authenticate": "Bearer"})
        if int(request.headers.get("content-length", 0)) > limits.BODY_MB.value * limits.MEGA:
            return _too_large()
        return busy() if uploads and self._uploading >= self._rules.capacity else None

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and is_token(given, self._access.token):
            return True
        cookie = self._rules.cookie
        return cookie is not None and is_token(unquote(request.cookies.get(cookie, "")), self._access.token)

    def _is_open(self, path: str) -> bool:
        folders = tuple(each for each in self._rules.open_paths if each.endswith("/") and each != "/")
        return path in self._rules.open_paths or path.startswith(folders)


def _is_foreign(request: HTTPConnection) -> bool:
    """A link from elsewhere may open the page, and nothing more."""
    if request.scope["method"] in _READING and request.scope["path"] == "/":
        return False
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Browsers send that header only to loopback and over TLS.
    origin = request.headers.get("origin")
    return (
        origin is not None and origin.lower().partition("://")[2] != request.headers.get("host", "").lower()
    )


def _bounded(receive: Receive) -> Receive:
    """A chunked body states no length, and a stalled one would hold its place for ever."""
    received = 0

    async def next_part() -> Message:
        nonlocal received
        try:
            message = await asyncio.wait_for(receive(), _SILENT_SECONDS)
        except TimeoutError:
            raise HTTPException(408, "the upload stalled") from None
        received += len(message.get("body", b""))
        if received > limits.BODY_MB.value * limits.MEGA:
            raise _too_large()
        return message

    return next_part


def _too_large() -> HTTPException:
    return HTTPException(413, f"the request is {limits.BODY_MB.refusal()}")
