"""A tower as a torch module, to be exported, and to say what the exported graph should give."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from ratta._core.arrays import Array

Moments = Mapping[str, tuple[Array, Array]]


class TowerModule(nn.Module):
    def __init__(
        self, model: nn.Module, run: Callable[[Tensor], Sequence[Tensor]], outputs: Sequence[str], heads: int
    ) -> None:
        """`run` uses the weights of `model`, and gives the tensors that `outputs` names."""
        super().__init__()
        self.model = model
        self.run = run
        self.outputs = outputs
        self.heads = heads
        self.eval()

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.run(inputs))

    @torch.no_grad()
    def on_arrays(self, inputs: Array) -> list[Array]:
        return [output.numpy() for output in self(torch.from_numpy(inputs))]

    def input_moments(self, inputs: Array) -> Moments:
        """Return the mean and the variance of each linear map's input, by the name of its module."""
        moments = {}

        def note(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
            tokens = arguments[0].flatten(0, -2).numpy()
            moments[name] = tokens.mean(0), tokens.var(0)

        with ExitStack() as hooks:
            for name, module in self.named_modules():
                if isinstance(module, nn.Linear):
                    hooks.enter_context(module.register_forward_pre_hook(partial(note, name)))
            self.on_arrays(inputs)
        return moments
