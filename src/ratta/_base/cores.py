"""The cores that this process may really use. joblib knows them too, but adds 0.15 s to every start."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")
# The files that hold a quota and its period, in cgroup v2 and in v1.
_QUOTA_V2 = ("cpu.max",)
_QUOTA_V1 = ("cpu.cfs_quota_us", "cpu.cfs_period_us")


def usable_cores() -> int:
    """Count the logical cores by affinity and by any quota, as of `docker run --cpus`, rounding up."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas()])


def _quotas() -> Iterator[int]:
    for files in _quota_files():
        # No such file, or "max" or -1 in it, means no quota.
        with suppress(OSError, ValueError):
            quota, period = (int(word) for file in files for word in file.read_bytes().split())
            if quota > 0 and period > 0:
                yield math.ceil(quota / period)


def _quota_files() -> Iterator[list[Path]]:
    """Yield the files of the process's group and of each above it, up to a container's own."""
    try:
        lines = os.fsdecode(_OWN_GROUPS.read_bytes()).splitlines()
    except OSError:
        return
    for line in lines:
        controllers, _, name = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount, names = (_MOUNT / "cpu", _QUOTA_V1) if controllers else (_MOUNT, _QUOTA_V2)
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):
            yield [mount / level / file for file in names]
