"""Inputs that are named by a path or by an fsspec URL."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import urlsplit

from ratta._base.errors import UsageError, first_line
from ratta._base.extras import require

_CONNECT_SECONDS = 30
_STALL_SECONDS = 120


def is_url(name: str) -> bool:
    scheme, separator, _ = name.partition("://")
    return bool(separator) and len(scheme) > 1 and scheme.isalnum()


def shown(name: str) -> str:
    """Return a URL without its password and query, which must be neither stored nor printed."""
    if not _is_web(name):
        return name
    parts = urlsplit(name)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def cause(error: Exception, name: str) -> str:
    if isinstance(error, FileNotFoundError) and is_url(name):
        error = error.__cause__ if isinstance(error.__cause__, Exception) else UsageError("not found")
    if isinstance(error, TimeoutError) and is_url(name):
        return "the server did not answer in time"
    status = getattr(error, "status", None)
    return f"HTTP {status}" if status else first_line(error).replace(name, shown(name))


def expand(url: str) -> list[str]:
    """Return the files under a URL, which may hold `*` or a range such as `{00000..00099}`."""
    import fsspec
    from braceexpand import braceexpand

    if url.startswith("s3://"):
        require("s3", "reading from S3", "s3fs")
    found = []
    try:
        for each in braceexpand(url):
            if _is_web(each):
                found.append(each)
                continue
            system, path = fsspec.url_to_fs(each, use_listings_cache=False)
            matches = system.glob(path) if "*" in path else [path]
            files = sorted(file for match in matches for file in system.find(match))
            if not files:
                raise FileNotFoundError
            found += map(system.unstrip_protocol, files)
    except Exception as error:  # Each file system has errors of its own.
        raise UsageError(f"cannot list {shown(url)}: {cause(error, url)}") from None
    return found


@contextmanager
def opened(name: str, seekable: bool = False) -> Iterator[IO[bytes]]:
    if not is_url(name):
        with open(name, "rb") as file:
            yield file
        return
    import fsspec

    system, path = fsspec.url_to_fs(name, **(_web_options() if _is_web(name) else {}))
    # Not every web server can send a range, so its files are streamed.
    options = {"block_size": 0} if _is_web(name) else {}
    with system.open(path, **options) as remote:
        if not (seekable and _is_web(name)):
            yield remote
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(remote, copy)
            copy.seek(0, os.SEEK_SET)
            yield copy


def _web_options() -> dict[str, Any]:
    from aiohttp import ClientTimeout

    # A shard is streamed at the pace of the model, which may take hours, so only silence is limited.
    timeout = ClientTimeout(total=None, connect=_CONNECT_SECONDS, sock_read=_STALL_SECONDS)
    return {"client_kwargs": {"timeout": timeout}}


def _is_web(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))
