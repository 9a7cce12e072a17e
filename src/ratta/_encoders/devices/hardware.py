"""What this machine has, found without torch, which takes seconds to import."""

import hashlib
import os
import platform
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ratta._base.cores import usable_cores
from ratta._encoders.remembered import remembered

CPU = "cpu"
CPU_INFO = Path("/proc/cpuinfo")
# What Linux has with a driver of NVIDIA's (on a PC, and on a Jetson), of AMD's, and under WSL.
_DRIVER_FILES = ("/dev/nvidia*", "/proc/driver/nvidia", "/dev/nv*gpu*", "/dev/kfd", "/dev/dxg")
_GPU_LIBRARIES = ("*torch_cuda*", "*torch_hip*")
_NARROW_ARITHMETIC = ("amx_bf16", "avx512_bf16", "avx512_vnni", "avx_vnni")


def may_have_gpu() -> bool:
    """False only where torch would surely find none. Once torch is loaded, asking it costs nothing."""
    if "torch" in sys.modules or sys.platform == "darwin":
        return True
    if sys.platform == "linux" and not any(any(Path("/").glob(name[1:])) for name in _DRIVER_FILES):
        return False
    return not _torch_is_for_cpu_only()


def _torch_is_for_cpu_only() -> bool:
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return False
    libraries = Path(spec.origin).with_name("lib")
    # A build that keeps its libraries elsewhere tells nothing.
    is_whole = any(libraries.glob("*torch_cpu*"))
    return is_whole and not any(any(libraries.glob(name)) for name in _GPU_LIBRARIES)


def narrow_arithmetic() -> set[str]:
    """Those of the processor's instruction sets that multiply in bf16 or int8, as Linux names them."""
    with suppress(OSError):
        return set(_NARROW_ARITHMETIC).intersection(CPU_INFO.read_text().split())
    # A cache folder may be shared between machines.
    machine = hashlib.sha256(repr(tuple(platform.uname())).encode()).hexdigest()
    return {*remembered(f"processors/{machine}", _ask_torch)["instructions"]}


def _ask_torch() -> dict[str, list[str]]:
    import torch

    found = torch.cpu.get_capabilities()
    return {"instructions": [name for name in _NARROW_ARITHMETIC if found.get(name)]}


def model_threads() -> int:
    """The cores that the process may use, or fewer if OMP_NUM_THREADS says so."""
    asked = re.match(r"[1-9][0-9]*", os.environ.get("OMP_NUM_THREADS", ""))
    return min(usable_cores(), int(asked[0])) if asked else usable_cores()
