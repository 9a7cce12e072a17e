"""Where and how a model runs, and how images are shown to it."""

import os
from dataclasses import dataclass

from ratta._base.errors import UsageError
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

AUTO = "auto"
TORCH = "torch"
BACKENDS = (
    AUTO,
    TORCH,
    "onnx",
    "onnx-int8",
    "onnx-fp32",
    "openvino",
    "openvino-bf16",
    "openvino-int8",
    "openvino-fp32",
)


@dataclass(frozen=True)
class Runtime:
    """None leaves a choice open: to an index that is already loaded, or else to `AUTO`."""

    device: str | None = None
    backend: str | None = None
    rendering: Rendering = AUTOMATIC

    def __post_init__(self) -> None:
        if self.backend and self.backend not in BACKENDS:
            raise UsageError(f"unknown back end {self.backend!r}; choose from {', '.join(BACKENDS)}")

    def chosen_backend(self) -> str:
        """Return the back end that was asked for. `RATTA_BACKEND` stands in for `AUTO`."""
        if self.backend and self.backend != AUTO:
            return self.backend
        return Runtime(backend=os.environ.get("RATTA_BACKEND")).backend or AUTO

    def over(self, other: "Runtime") -> "Runtime":
        """Return this runtime, with `other`'s choices where this one leaves them open."""
        return Runtime(
            self.device or other.device, self.backend or other.backend, self.rendering.over(other.rendering)
        )
