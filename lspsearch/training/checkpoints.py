"""A training's whole state as one safetensors file, from which it goes on exactly."""

import json
from typing import Any

import torch
from torch import Tensor

from lspsearch.training import weights
from lspsearch.training.fitting import Fitting


def dump(fitting: Fitting, seconds: float) -> bytes:
    return weights.packed(*state(fitting, seconds))


def state(fitting: Fitting, seconds: float = 0) -> tuple[dict[str, Tensor], str]:
    tensors = {f"weights {name}": tensor for name, tensor in fitting.whole.state_dict().items()}
    for n, solver in enumerate(fitting.solvers):
        for place, parameter in enumerate(_parameters(solver)):
            tensors |= {f"solver {n} {place} {name}": value for name, value in solver.state.get(parameter, {}).items()}
    tensors["losses"] = torch.tensor(fitting.losses, dtype=torch.float64)
    return tensors, json.dumps({"scaler": fitting.scaler.state_dict(), "seconds": seconds})


def restore(fitting: Fitting, tensors: dict[str, Tensor], text: str) -> float:
    """Returns the seconds that it had trained for."""
    fitting.losses = tensors.pop("losses").tolist()
    fitting.whole.load_state_dict({name[8:]: value for name, value in tensors.items() if name.startswith("weights ")})
    parameters = [_parameters(solver) for solver in fitting.solvers]
    for name in (name for name in tensors if name.startswith("solver ")):
        _, n, place, key = name.split()
        parameter, value = parameters[int(n)][int(place)], tensors[name]
        # What has a parameter's shape must lie in memory as it does, or the arithmetic would round differently.
        like = torch.empty_like(parameter).copy_(value) if value.shape == parameter.shape else value.clone()
        fitting.solvers[int(n)].state[parameter][key] = like.detach().to(parameter.device)
    notes = json.loads(text)
    fitting.scaler.load_state_dict(notes["scaler"])
    return notes["seconds"]


def _parameters(solver: torch.optim.Optimizer) -> list[Any]:
    return [parameter for group in solver.param_groups for parameter in group["params"]]
