"""Images inside zip files, which are named `export.zip#folder/a.jpg` and never unpacked to disk."""

import io
import os
import re
import struct
import zipfile
from functools import lru_cache
from threading import Lock
from typing import IO

from ratta._base import limits
from ratta._base.errors import ImageError, RattaError, first_line

_MEMBER = re.compile(r"(.*?\.zip)#(.+)", re.IGNORECASE | re.DOTALL)
# Python unpacks the other methods without a bound on what one read gives.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED = 1
# The records at the end of a zip, long and short, as far as their count of members.
_END_RECORDS = ((b"PK\x06\x06", struct.Struct("<32xQ")), (b"PK\x05\x06", struct.Struct("<10xH")))
_END_BYTES = 2**16 + 128
_ZIPS_HELD = 4
_reading = Lock()


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def split_member(name: str | os.PathLike[str]) -> tuple[str, str | None]:
    """Return the zip and the member that a name stands for. Any other name has no member."""
    name = os.fspath(name)
    found = _MEMBER.fullmatch(name) if "#" in name else None
    return (found[1], found[2]) if found and not os.path.exists(name) else (name, None)


def file_on_disk(name: str) -> str:
    return split_member(name)[0]


def open_bytes(name: str) -> IO[bytes]:
    """Open a file, or a member of a zip, for reading. A member that cannot be read raises `ImageError`."""
    path, member = split_member(name)
    if member is None:
        return open(path, "rb")
    with _reading:
        archive = _archive(path)
        try:
            facts = archive.getinfo(member)
        except KeyError:
            raise ImageError("the zip file has no such member") from None
        limits.IMAGE_MB.check(facts.file_size / limits.MEGA, "the file", ImageError)
        if facts.flag_bits & _ENCRYPTED or facts.compress_type not in _METHODS:
            raise ImageError("it has a password or an unusual compression; unpack the zip file first")
        try:
            with archive.open(facts) as file:
                return io.BytesIO(file.read(facts.file_size))
        except Exception as error:  # zipfile and zlib raise many types.
            raise ImageError(f"the zip file is damaged ({first_line(error)})") from None


def members(path: str) -> list[str]:
    """Return the names of the files in a zip, in order."""
    with _reading:
        return sorted({each.filename for each in _archive(path).infolist() if not each.is_dir()})


def close_zips() -> None:
    _opened.cache_clear()


def _archive(path: str) -> zipfile.ZipFile:
    try:
        facts = os.stat(path)
        if not os.path.isfile(path):
            raise ImageError("not a regular file")
        # A forked process would share its parent's place in the file.
        return _opened(os.path.abspath(path), facts.st_size, facts.st_mtime_ns, os.getpid())
    except RattaError:
        raise
    except Exception as error:
        raise ImageError(f"the zip file cannot be read ({first_line(error)})") from None


@lru_cache(_ZIPS_HELD)
def _opened(path: str, size: int, changed: int, process: int) -> zipfile.ZipFile:
    limits.ZIP_MB.check(size / limits.MEGA, "the zip file", ImageError)
    limits.ZIP_MEMBERS.check(_stated_members(path, size), "the zip file", ImageError)
    archive = zipfile.ZipFile(path)
    limits.ZIP_MEMBERS.check(len(archive.infolist()), "the zip file", ImageError)
    unpacked = sum(each.file_size for each in archive.infolist())
    limits.ZIP_MB.check(unpacked / limits.MEGA, "the zip file, unpacked,", ImageError)
    return archive


def _stated_members(path: str, size: int) -> int:
    """Return the count at the zip's end, since zipfile tells it only once it has read every name."""
    with open(path, "rb") as file:
        file.seek(max(0, size - _END_BYTES))
        end = file.read()
    for signature, record in _END_RECORDS:
        if 0 <= (start := end.rfind(signature)) <= len(end) - record.size:
            return record.unpack_from(end, start)[0]
    return 0
