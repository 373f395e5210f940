"""The memory that one image needs, counted and not measured, so that it holds on any machine."""

import weakref
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lspsearch.config.settings import Size

_BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "int8": 1}


@torch.no_grad()
def peak_mb(network: nn.Module, size: Size, precision: str) -> float:
    """Its weights, and the most activations that are alive at once. A runtime's scratch space comes on top."""
    weights = {id(tensor.untyped_storage()): tensor.numel() for tensor in (*network.parameters(), *network.buffers())}
    with _Alive(weights) as alive:
        network(torch.zeros(1, 3, *size))
    return alive.peak * _BYTES[precision] / 1e6


class _Alive(TorchFunctionMode):
    def __init__(self, values: dict[int, int]) -> None:
        super().__init__()
        self.values, self.peak = values, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **kwargs or {})
        if isinstance(output, Tensor) and id(storage := output.untyped_storage()) not in self.values:
            self.values[id(storage)] = output.numel()
            weakref.finalize(storage, self.values.pop, id(storage))
            self.peak = max(self.peak, sum(self.values.values()))
        return output
