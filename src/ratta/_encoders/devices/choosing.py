"""Finding a device that really works, and keeping within its memory."""

import os
import sys
import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from ratta._base.cores import usable_cores
from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.work import log
from ratta._encoders.runtime import AUTO

_KINDS = ("cuda", "mps", "cpu")
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


def choose_device(name: str) -> torch.device:
    if name == AUTO:
        return _best_device()
    kind, _, number = name.partition(":")
    if kind not in _KINDS or not (name == kind or number.isdecimal()):
        raise UsageError(f"unknown device {name!r}; use auto, cpu, cuda, cuda:N or mps")
    if int(number or 0) >= _count(kind):
        raise UsageError(f"the device {name} is not available on this machine")
    if kind == "cuda" and (fault := _cuda_fault(name)):
        raise UsageError(f"the device {name} cannot be used ({fault}); pass --device cpu")
    return torch.device(name)


def _best_device() -> torch.device:
    if _count("cuda"):
        if not (fault := _cuda_fault("cuda")):
            return torch.device("cuda")
        log.warning("Using the CPU, because the GPU cannot be used: %s", fault)
    return torch.device("mps" if _count("mps") else "cpu")


def _count(kind: str) -> int:
    if kind == "cuda":
        return torch.cuda.device_count()
    return int(kind == "cpu" or torch.backends.mps.is_available())


def _cuda_fault(name: str) -> str | None:
    """torch counts a GPU whose driver is too old, or for which it has no kernels. Only work on it tells."""
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.ones(1, device=name).add(1).item()
        except (RuntimeError, AssertionError) as error:
            return first_line(error)
    return None


@cache
def limit_threads() -> None:
    """torch takes a thread a core, whatever the quota. Any other number is somebody's choice, and stays."""
    if any(name in os.environ for name in _THREAD_SETTINGS):
        return
    threads = torch.get_num_threads()
    defaults = {os.cpu_count(), torch.cpu.get_capabilities().get("num_physical_cores")}
    if threads in defaults and threads > usable_cores():
        torch.set_num_threads(usable_cores())


class Fitting:
    """Runs a model on as many inputs at once as the device has room for. It learns that by running out."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._most = sys.maxsize

    def run(self, model: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        while True:
            try:
                return torch.cat([model(some) for some in inputs.split(self._most)])
            except RuntimeError as error:
                if "out of memory" not in str(error):  # MPS has no type of error for it.
                    raise
            tried = min(self._most, len(inputs))
            if tried == 1:
                raise RattaError(
                    f"the device {self._device} is out of memory; free some, or pass --device cpu"
                )
            self._most = tried // 2
            log.info(
                "The device %s ran out of memory, so it now takes %d at a time.", self._device, self._most
            )
