"""What this machine has, found without torch, which takes seconds to import."""

import os
import platform
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ratta._base.cores import usable_cores

CPU = "cpu"
CPU_INFO = Path("/proc/cpuinfo")
# What Linux has with a driver of NVIDIA's (on a PC, and on a Jetson), of AMD's, and under WSL.
_DRIVER_FILES = ("/dev/nvidia*", "/proc/driver/nvidia", "/dev/nv*gpu*", "/dev/kfd", "/dev/dxg")
_GPU_LIBRARIES = ("*torch_cuda*", "*torch_hip*")
_MODEL_OR_INSTRUCTIONS = re.compile(r"^(?:model name|flags|Features|CPU part)\s*:.*", re.MULTILINE)


def may_have_gpu() -> bool:
    """Return False only where torch would surely find none. Once torch is loaded, asking it costs nothing."""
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


def processor() -> list[str]:
    """Return what tells this kind of processor from others. Only Linux gives more than the machine's name."""
    with suppress(OSError):
        if lines := _MODEL_OR_INSTRUCTIONS.findall(CPU_INFO.read_text()):
            return sorted(set(lines))
    return [platform.node(), platform.machine()]


def model_threads() -> int:
    """Count the cores that the process may use, or fewer if OMP_NUM_THREADS says so."""
    asked = re.match(r"[1-9][0-9]*", os.environ.get("OMP_NUM_THREADS", ""))
    return min(usable_cores(), int(asked[0])) if asked else usable_cores()
