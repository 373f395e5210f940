"""Trains one network and scores its last step."""

import json
import statistics
import time
import zlib
from collections.abc import Callable

import safetensors.torch
import torch
from torch import nn

from lspsearch import devices, gate
from lspsearch.data.batches import training_batches
from lspsearch.data.cache import Cache
from lspsearch.errors import TrialFailure
from lspsearch.networks.layers import Residual
from lspsearch.networks.network import Network
from lspsearch.space.architecture import Architecture
from lspsearch.training import cpu_kernels
from lspsearch.training.auxiliary import Auxiliary
from lspsearch.training.loss import Loss
from lspsearch.training.optimizer import optimizers, schedule
from lspsearch.training.recipe import LOSS_STEPS, Compute, Recipe, Trained, Trunk
from lspsearch.training.scoring import recompute_norms, validate
from lspsearch.training.trunk import FORK_RATE, graft


def train(
    architecture: Architecture, cache: Cache, recipe: Recipe, compute: Compute, seed: int, trunk: Trunk | None = None
) -> Trained:
    with devices.threads(compute.threads), gate.working(lambda: devices.synchronize(compute.device)) as give_way:
        network = Network(architecture, len(cache.classes))
        initialize(network, seed)
        if trunk:
            graft(network, architecture, len(cache.classes), trunk, recipe.trunk_stages or 0)
        network.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if compute.device == "cpu":
            cpu_kernels.speed_up(network)
        losses, step_s = _fit(network, architecture, cache, recipe, compute, seed, give_way)
        start = time.perf_counter()
        recompute_norms(network, cache, recipe.batch, compute, give_way)
        matrix, predictions = validate(network, cache, recipe.batch, compute, give_way)
        scoring_s = time.perf_counter() - start
        tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
        inputs = {"size": str(cache.size), "intensity": cache.intensity, "classes": cache.classes}
        weights = safetensors.torch.save(
            tensors, {"lspsearch": json.dumps({"network": architecture.as_data(), **inputs})}
        )
    return Trained(matrix.tolist(), losses, step_s, scoring_s, weights, predictions)


@torch.no_grad()
def initialize(network: nn.Module, seed: int) -> None:
    """A layer's weights depend on the seed and its own name, so networks start alike wherever they are alike."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d):
            generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
            bound = layer.weight[0].numel() ** -0.5
            layer.weight.uniform_(-bound, bound, generator=generator)
            if layer.bias is not None:
                layer.bias.zero_()
        elif isinstance(layer, Residual):
            # Blocks start near the identity, which lets deep networks get going as soon as shallow ones.
            layer.get_parameter("project.norm.weight").fill_(0.1)
        elif isinstance(layer, nn.BatchNorm2d) and name.startswith("head."):
            # At 0 the ReLU would shut half of the units. A narrow head has none to spare, and takes long to recover.
            layer.bias.fill_(1)


def _fit(
    network: Network,
    architecture: Architecture,
    cache: Cache,
    recipe: Recipe,
    compute: Compute,
    seed: int,
    give_way: Callable[[], None],
) -> tuple[list[float], float]:
    """Returns the mean loss over each run of steps, and the time of a step."""
    batches = training_batches(cache, recipe.batch, recipe.crop_for(cache.size), recipe.flip, seed, compute.device)
    criterion = Loss(recipe, cache.train_pixels, network.logit_stride, compute.device)
    auxiliary = Auxiliary(architecture, recipe, cache.train_pixels, compute.device)
    initialize(auxiliary, seed)
    # Until they join, networks that differ only in these blocks are one network. They pass the early, chaotic steps
    # together, and so end closer to each other by chance.
    joining = int(recipe.delay * recipe.steps)
    blocks = [network.blocks[name] for name, block, _ in architecture.blocks() if block.stride == 1]
    late = [block for block in blocks if isinstance(block, Residual) and joining]
    early_solvers, late_solvers = _solvers(
        nn.ModuleList([network, auxiliary.to(compute.device)]), late, recipe, compute
    )
    rates = [(group, group["lr"]) for solver in early_solvers + late_solvers for group in solver.param_groups]
    scaler = torch.amp.GradScaler(compute.device, init_scale=1024, enabled=compute.precision == "fp16")
    curve, recent, durations = [], [], []
    for step in range(recipe.steps):
        give_way()
        start = time.perf_counter()
        for block in late:
            block.bypassed = step < joining
        images, labels = next(batches)
        with network.tapped() as stages, devices.autocast(compute.device, compute.precision):
            logits = network.coarse_logits(images)
        loss = criterion(logits, labels) + auxiliary(stages, labels)
        scaler.scale(loss).backward()
        for group, rate in rates:
            group["lr"] = rate * schedule(recipe, step)
        for solver in early_solvers + (late_solvers if step >= joining else []):
            scaler.step(solver)
            solver.zero_grad()
        scaler.update()
        recent.append(loss.detach())
        # Reading the loss waits for a GPU, so it is not done at every step.
        if len(recent) == LOSS_STEPS or step == recipe.steps - 1:
            mean = torch.stack(recent).mean()
            if not mean.isfinite():
                raise TrialFailure(f"diverged: the loss was {mean.item()} by step {step + 1}")
            curve.append(mean.item())
            recent = []
        durations.append(time.perf_counter() - start)
    phases = filter(None, (durations[:joining], durations[joining:]))
    return curve, sum(statistics.median(phase) * len(phase) for phase in phases) / recipe.steps


def _solvers(
    whole: nn.Module, late: list[Residual], recipe: Recipe, compute: Compute
) -> tuple[list[torch.optim.Optimizer], list[torch.optim.Optimizer]]:
    """For the weights that train from the first step, and for those that join late."""
    waiting = {parameter for block in late for part in (block.body, block.project) for parameter in part.parameters()}
    groups: tuple[dict[str, nn.Parameter], ...] = ({}, {})
    for name, parameter in whole.named_parameters():
        if parameter.requires_grad:
            groups[parameter in waiting][name] = parameter
    if recipe.protocol == "trunk":
        recipe = recipe.model_copy(update={"lr": FORK_RATE * recipe.lr})
    dtype = torch.bfloat16 if compute.precision == "bf16" else torch.float32
    return optimizers(groups[0], recipe, dtype), optimizers(groups[1], recipe, dtype)
