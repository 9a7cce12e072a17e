"""The settings of the methods. The defaults are the paper's, but for the preset."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

from ratta._base.errors import UsageError
from ratta._inputs.classes.prompts import check_templates

DEFAULT_TEMPLATE = "a photo of a {}."
_MOST_VIEWS = 1000
_LEAST_REGULARISATION = 0.005  # Below this the solver's kernel underflows.


@dataclass(frozen=True, kw_only=True)
class Settings:
    preset: Literal["fast", "paper"] = "fast"
    """`fast` pools 24 views from one pass of the model. `paper` encodes 100 real crops."""
    views: int | None = None
    """M, the number of random views beside the plain image. None leaves it to the preset or the method."""
    top_descriptions: int = 20
    """K_D, how many descriptions are chosen for an image."""
    neighbours: int = 20
    """K_S, how many images are retrieved for a class."""
    percentile: float = 0.75
    """p, the quantile over the views that scores a description."""
    min_group: int = 5
    """How many of the chosen descriptions a class needs, if it has that many."""
    regularisation: float = 0.1
    """The entropy term of the transport solver."""
    iterations: int = 100
    """The most steps that the solver takes."""
    tolerance: float = 1e-2
    """The error in the marginals at which the solver stops."""
    seed: int = 0
    """Fixes the views, and all else that is random."""
    regime: Literal["transfer", "imagenet", "shift"] = "transfer"
    """Which of their published settings the rivals take: most have others for ImageNet and its shifts."""
    ensemble_templates: tuple[str, ...] = ()
    """The templates of `ensemble`, `neural-priming` and `tda`, in place of OpenAI's 80."""

    def __post_init__(self) -> None:
        if self.preset not in ("fast", "paper"):
            raise UsageError(f"the preset must be fast or paper, not {self.preset!r}")
        if self.regime not in ("transfer", "imagenet", "shift"):
            raise UsageError(f"the regime must be transfer, imagenet or shift, not {self.regime!r}")
        if self.ensemble_templates:
            object.__setattr__(self, "ensemble_templates", check_templates(self.ensemble_templates))
        ranges = {
            "views": (int, 0, _MOST_VIEWS),
            "top_descriptions": (int, 1, math.inf),
            "neighbours": (int, 1, math.inf),
            "percentile": (float, 0, 1),
            "min_group": (int, 1, math.inf),
            "regularisation": (float, _LEAST_REGULARISATION, math.inf),
            "iterations": (int, 1, math.inf),
            "tolerance": (float, 0, math.inf),
            "seed": (int, 0, 2**32),
        }
        for name, (kind, low, high) in ranges.items():
            value = getattr(self, name)
            if name == "views" and value is None:
                continue
            if not (hasattr(value, "__index__" if kind is int else "__float__") and low <= value <= high):
                span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
                raise UsageError(f"{name} must be a {'whole ' * (kind is int)}number {span}, not {value!r}")


def changed_fields(settings: Settings, usual: Settings) -> list[str]:
    return [name for name, value in asdict(settings).items() if value != getattr(usual, name)]
