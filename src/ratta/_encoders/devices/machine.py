"""The hardware, in words, to stand beside a timing."""

import platform
import re
from contextlib import suppress

import torch

from ratta._encoders.devices.hardware import CPU_INFO


def describe_machine(device: torch.device | str) -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", CPU_INFO.read_text())[0]
    return f"{name}, {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
