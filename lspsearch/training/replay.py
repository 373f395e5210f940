"""CUDA graphs. A small network's step is a thousand brief kernels, which take longer to launch than to run."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


class Replay:
    """Calls a function once, records its kernels at the second call, and from then on only replays them.

    So the function must do the same to tensors of the same shapes each time, and read no value back from the GPU.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function, self.stream = function, _stream(torch.cuda.current_device())
        self.inputs: list[Tensor] = []
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self.inputs:
            self.inputs = [tensor.clone() for tensor in inputs]
            return self._rehearse()
        for kept, new in zip(self.inputs, inputs, strict=True):
            kept.copy_(new)
        if not self.graph:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.output = self.function(*self.inputs)
        self.graph.replay()
        return self.output.clone()

    def _rehearse(self) -> Tensor:
        """Whatever is set up on first use, such as an optimizer's state, must not be part of the recording."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            output = self.function(*self.inputs)
        torch.cuda.synchronize()
        return output


@cache
def _stream(gpu: int) -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(gpu)
