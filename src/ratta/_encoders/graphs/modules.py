"""A tower as a torch module, to be exported, and to say what the exported graph should give."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from ratta._core.arrays import Array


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

    def mean_inputs(self, inputs: Array) -> dict[str, Array]:
        """Return the mean input of each linear map, by the name of its module."""
        means = {}

        def note(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
            means[name] = arguments[0].flatten(0, -2).mean(0).numpy()

        with ExitStack() as hooks:
            for name, module in self.named_modules():
                if isinstance(module, nn.Linear):
                    hooks.enter_context(module.register_forward_pre_hook(partial(note, name)))
            self.on_arrays(inputs)
        return means
