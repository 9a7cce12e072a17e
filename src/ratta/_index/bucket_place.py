"""An index on S3-compatible storage. Its one writer holds a lease, kept by conditional writes."""

import atexit
import os
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from ratta._base.errors import RattaError, first_line
from ratta._base.work import log
from ratta._index.place import LOCK_FILE, Place, manifest_name, version_of

# A lease that has not been renewed for this long, by the waiter's own clock, was left by a dead writer.
LEASE_SECONDS = 30.0
_RENEWALS_PER_LEASE = 6
_POLLS_PER_LEASE = 30
_CONNECT_SECONDS = 10
_READERS = ".readers/"
# A reader whose mark is older than this, by the store's clock, has died.
_READER_LIFE = timedelta(minutes=10)
_MARKS_PER_LIFE = 10
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_ABSENT_OR_CHANGED = ("NoSuchKey", "PreconditionFailed", "ConditionalRequestConflict")


class BucketPlace(Place):
    grace = timedelta(days=1)

    def __init__(self, url: str) -> None:
        self.uri = url.rstrip("/")
        self.path = self.uri
        self._bucket, _, prefix = self.uri.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), None)
        config = Config(connect_timeout=_CONNECT_SECONDS, retries={"mode": "standard"})
        with self._explaining():
            self._client = botocore.session.get_session().create_client(
                "s3", os.environ.get("AWS_REGION"), endpoint_url=endpoint, config=config
            )
        if endpoint:
            self.options = {"endpoint": endpoint, "region": self._client.meta.region_name}
            self.options["allow_http"] = str(endpoint.startswith("http:")).lower()
        self._lease: str | None = None
        self._renewing = threading.Lock()
        self._is_tested = False

    def read(self, name: str) -> bytes | None:
        found = self._call("get_object", Key=self._prefix + name)
        return found["Body"].read() if found else None

    def write(self, name: str, content: bytes) -> None:
        self._call("put_object", Key=self._prefix + name, Body=content)

    def names(self) -> list[str] | None:
        found = self._call("list_objects_v2", Prefix=self._prefix, Delimiter="/")
        keys = [each["Key"] for each in found.get("Contents", [])]
        keys += [each["Prefix"] for each in found.get("CommonPrefixes", [])]
        return [key.removeprefix(self._prefix) for key in keys if key != self._prefix] or None

    def has_table(self, table: str) -> bool:
        return self.newest_version(table) is not None

    def newest_version(self, table: str) -> int | None:
        return next(map(version_of, self._manifests(table)), None)

    def bytes_of(self, table: str) -> int:
        return sum(each["Size"] for each in self._objects(f"{table}.lance/"))

    def hold(self, table: str, version: int) -> Callable[[], None] | None:
        release = _marks.hold(self, f"{_READERS}{table}/{version}/{_marks.token}")
        if self.read(manifest_name(table, version)) is None:  # It was dropped before the mark was seen.
            release()
            return None
        return release

    def drop_versions(self, table: str, keep: int) -> int | None:
        _marks.withdraw_unused()
        held = set()
        listing = self._call("list_objects_v2", Prefix=f"{self._prefix}{_READERS}{table}/")
        now = parsedate_to_datetime(
            listing["ResponseMetadata"]["HTTPHeaders"]["date"].partition(" GMT")[0] + " GMT"
        )
        for mark in listing.get("Contents", []):
            if now - mark["LastModified"] < _READER_LIFE:
                held.add(int(mark["Key"].split("/")[-2]))
            else:
                self._call("delete_object", Key=mark["Key"])
        for key in list(self._manifests(table))[keep:]:
            if version_of(key) not in held:
                self._call("delete_object", Key=key)
        return min(held, default=None)

    def delete(self, name: str) -> None:
        self._call("delete_object", Key=self._prefix + name)

    def check_writable(self) -> None:
        """Only a write can tell, and taking the lease is one."""

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        self._acquire()
        done = threading.Event()

        def keep_alive() -> None:
            while not done.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
                with suppress(RattaError):  # The next commit finds out.
                    self._renew()

        keeper = threading.Thread(target=keep_alive, daemon=True)
        keeper.start()
        try:
            self._check_conditions()
            yield
        finally:
            done.set()
            keeper.join()
            with suppress(RattaError):
                self._renew()
                self.delete(LOCK_FILE)

    @contextmanager
    def committing(self) -> Iterator[None]:
        self._renew()
        yield

    def _check_conditions(self) -> None:
        """With the lease in hand, two more claims must fail. Some stores ignore a write's condition."""
        with self._renewing:
            if not self._is_tested and (self._claim(IfNoneMatch="*") or self._claim(IfMatch='"stale"')):
                raise RattaError(
                    f"cannot write to the index {self}: its store ignores conditional writes, so two writers "
                    "could not be kept apart; build the index in a folder, and copy it there to be read"
                )
            self._is_tested = True

    def _manifests(self, table: str) -> Iterator[str]:
        """List them, newest first, which is the order of their names."""
        keys = (each["Key"] for each in self._objects(f"{table}.lance/_versions/"))
        return (key for key in keys if key.endswith(".manifest"))

    def _objects(self, folder: str) -> Iterator[dict[str, Any]]:
        pages = self._client.get_paginator("list_objects_v2")
        with self._explaining():
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + folder):
                yield from page.get("Contents", [])

    def _acquire(self) -> None:
        seen = None
        since = time.monotonic()
        while not self._claim(IfNoneMatch="*"):
            if seen is None:
                log.warning("Another process is writing to %s; waiting for it to finish.", self)
            holder = self._call("get_object", Key=self._prefix + LOCK_FILE).get("ETag", "")
            if holder != seen:
                seen = holder
                since = time.monotonic()
            elif time.monotonic() - since > LEASE_SECONDS and self._claim(IfMatch=holder):
                return
            time.sleep(LEASE_SECONDS / _POLLS_PER_LEASE)

    def _renew(self) -> None:
        with self._renewing:
            if not (self._lease and self._claim(IfMatch=self._lease)):
                raise RattaError(f"another writer has taken over {self}; run the command again")

    def _claim(self, **condition: str) -> bool:
        written = self._call(
            "put_object", Key=self._prefix + LOCK_FILE, Body=secrets.token_hex(), **condition
        )
        self._lease = written.get("ETag", self._lease)
        return bool(written)

    def _call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """Return the reply, which is empty if the object is absent, or a condition on it fails."""
        with self._explaining():
            try:
                return getattr(self._client, operation)(Bucket=self._bucket, **arguments)
            except ClientError as error:
                if error.response["Error"]["Code"] in _ABSENT_OR_CHANGED:
                    return {}
                raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise RattaError(f"cannot use the index {self}: {first_line(error)}") from None


class _ReaderMarks:
    """The small objects by which this process tells a writer which versions it still reads."""

    def __init__(self) -> None:
        self.token = secrets.token_hex(8)
        self._places: dict[tuple[str, str], BucketPlace] = {}
        self._uses = Counter[tuple[str, str]]()
        self._released: list[tuple[str, str]] = []
        self._lock = threading.Lock()
        self._keeper: threading.Thread | None = None

    def hold(self, place: BucketPlace, name: str) -> Callable[[], None]:
        """Return what ends the hold. The garbage collector calls that, so it takes no lock."""
        key = (place.uri, name)
        with self._lock:
            self._uses[key] += 1
            if key not in self._places:
                self._places[key] = place
                self._write(key)
            if self._keeper is None:
                self._keeper = threading.Thread(target=self._keep_alive, daemon=True)
                self._keeper.start()
                atexit.register(self.withdraw_unused, everything=True)
        return partial(self._released.append, key)

    def withdraw_unused(self, everything: bool = False) -> None:
        with self._lock, suppress(RattaError):  # A mark that stays expires.
            while self._released:
                self._uses[self._released.pop()] -= 1
            for key in [key for key in self._places if everything or not self._uses[key]]:
                del self._uses[key]
                self._places.pop(key).delete(key[1])

    def _keep_alive(self) -> None:
        while True:
            time.sleep(_READER_LIFE.total_seconds() / _MARKS_PER_LIFE)
            self.withdraw_unused()
            with self._lock:
                for key in self._places:
                    self._write(key)

    def _write(self, key: tuple[str, str]) -> None:
        with suppress(RattaError):  # A reader need not have the right to write.
            self._places[key].write(key[1], b"")


_marks = _ReaderMarks()
