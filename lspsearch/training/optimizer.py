"""Optimizers and their schedule."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from lspsearch.training.recipe import Compute, Recipe

_HEAD_WIDTH = 96
_BLOCK = 128
# Each is the odd quintic that comes closest to 1 over the range that the last one left, starting from 0.01 to 1.01.
_QUINTICS = ((8.017, -22.941, 16.611), (3.612, -2.652, 0.512), (2.661, -1.945, 0.436))


def schedule(recipe: Recipe, step: int) -> float:
    """The share of the full learning rate at a step counted from 0. It falls to nothing after the last one."""
    rising = (step + 1) / max(1.0, recipe.warmup * recipe.steps)
    falling = (recipe.steps - step) / max(1.0, recipe.decay * recipe.steps)
    return min(1.0, rising, min(1.0, falling) ** recipe.decay_power)


class Rates:
    """The solvers' learning rates. On CUDA they lie on the device, where a replayed step reads them anew."""

    def __init__(self, solvers: list[torch.optim.Optimizer], device: str) -> None:
        self.groups = [group for solver in solvers for group in solver.param_groups]
        self.full = [group["lr"] for group in self.groups]
        self.on_gpu = torch.tensor([self.full, self.full], device=device).unbind() if device == "cuda" else None
        for group, rate in zip(self.groups, self.on_gpu[1] if self.on_gpu else self.full, strict=True):
            group["lr"] = rate

    def scale(self, share: float) -> None:
        if self.on_gpu:
            torch.mul(self.on_gpu[0], share, out=self.on_gpu[1])
        else:
            for group, rate in zip(self.groups, self.full, strict=True):
                group["lr"] = rate * share


def optimizers(parameters: dict[str, nn.Parameter], recipe: Recipe, compute: Compute) -> list[torch.optim.Optimizer]:
    if not parameters:
        return []
    on_gpu = compute.device == "cuda"
    if recipe.by_sgd:
        settings: dict[str, Any] = {"weight_decay": recipe.weight_decay, "fused": on_gpu}
        return [torch.optim.SGD(parameters.values(), recipe.lr, recipe.momentum, **settings)]
    filters: list[nn.Parameter] = []
    adam: list[dict[str, Any]] = [{"params": []}]
    for name, parameter in parameters.items():
        if parameter.ndim < 4:
            adam[0]["params"].append(parameter)
        elif "classifier" in name:
            # Adam moves every weight equally fast, so at one rate a narrow head's logits would grow more slowly.
            adam.append({"params": [parameter], "lr": recipe.adam_lr * _HEAD_WIDTH / max(8, parameter.shape[1])})
        else:
            filters.append(parameter)
    dtype = torch.bfloat16 if compute.precision == "bf16" else torch.float32
    muon = [Muon(filters, recipe.lr, recipe.momentum, recipe.weight_decay, dtype)] if filters else []
    adamw = torch.optim.AdamW(adam, recipe.adam_lr, betas=(0.9, 0.95), weight_decay=0, fused=True)
    if on_gpu:
        adamw.register_step_pre_hook(_allow_recording)
    return [*muon, adamw]


def _allow_recording(solver: torch.optim.Optimizer, *_: Any) -> None:
    """The fused kernel is the same either way. But torch refuses a recording without this, and warns at other times."""
    for group in solver.param_groups:
        group["capturable"] = torch.cuda.is_current_stream_capturing()


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised for each layer (Jordan et al., 2024).

    torch's own takes only matrices, one at a time. This one takes filters, stacks those of one shape, and makes
    three matrix iterations do for five, with a polynomial for each.
    """

    def __init__(
        self, filters: Iterable[nn.Parameter], lr: float, momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for parameter in filters:
            by_shape[parameter.shape].append(parameter)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            filters = group["params"]
            # Channels-last is how the filters lie in memory, so flattening them that way copies nothing.
            grads = torch.stack([parameter.grad.permute(0, 2, 3, 1).flatten(1) for parameter in filters])
            state = self.state[filters[0]]
            if not state:
                state["momentum"] = torch.zeros_like(grads)
            state["momentum"].lerp_(grads, 1 - group["momentum"])
            updates = orthogonalize(grads.lerp_(state["momentum"], group["momentum"]).to(self.dtype))
            width, inputs, rows, columns = filters[0].shape
            scale = max(1, width / updates.shape[2]) ** 0.5
            updates = updates.float().contiguous().view(-1, width, rows, columns, inputs).permute(0, 1, 4, 2, 3)
            rate = group["lr"]
            if group["weight_decay"]:
                torch._foreach_mul_(filters, 1 - rate * group["weight_decay"])
            if isinstance(rate, Tensor):
                updates, rate = updates.mul_(rate), 1
            torch._foreach_add_(filters, updates.unbind(), alpha=-rate * scale)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Brings each singular value that is over a hundredth of its matrix's norm to within 0.3 of 1.

    The work grows with the square of the shorter side, so a long one is cut into blocks that are treated apart.
    """
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    rows, columns = wide.shape[1:]
    x = wide.reshape(-1, rows // math.gcd(rows, math.ceil(rows / _BLOCK)), columns)
    x = x / (1.01 * x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for a, b, c in _QUINTICS:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.view(wide.shape).mT if tall else x.view(wide.shape)
