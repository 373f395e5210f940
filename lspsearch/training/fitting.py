"""The training loop, which short and full trainings share."""

import math
import statistics
import time
import zlib
from collections.abc import Callable, Iterator

import torch
from torch import nn

from lspsearch import devices
from lspsearch.data.augmentation import Augmentation
from lspsearch.data.batches import training_batches
from lspsearch.data.cache import Cache
from lspsearch.errors import TrialFailure
from lspsearch.networks.layers import Residual
from lspsearch.networks.network import Network
from lspsearch.space.architecture import Architecture
from lspsearch.training import cpu_kernels, cuda_kernels
from lspsearch.training.auxiliary import Auxiliary
from lspsearch.training.loss import Loss
from lspsearch.training.optimizer import optimizers, schedule
from lspsearch.training.recipe import LOSS_STEPS, Compute, Recipe


class Fitting:
    """All that changes as a network trains. It seeds torch's generator, for the sake of users' blocks."""

    def __init__(
        self,
        architecture: Architecture,
        cache: Cache,
        recipe: Recipe,
        compute: Compute,
        seed: int,
        start: Callable[[Network], None] | None = None,
    ) -> None:
        """`start` gives the new network its earlier weights."""
        self.cache, self.recipe, self.compute, self.seed = cache, recipe, compute, seed
        devices.seed(compute.device, seed)
        self.network = network = Network(architecture, len(cache.classes))
        self.auxiliary = Auxiliary(architecture, recipe, cache.train_pixels, compute.device)
        initialize(network, seed)
        initialize(self.auxiliary, seed)
        if start:
            start(network)
        network.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if compute.device == "cpu":
            cpu_kernels.speed_up(network)
        else:
            cuda_kernels.make_repeatable(network)
        # Until they join, networks that differ only in these blocks are one network. They pass the early, chaotic
        # steps together, and so end closer to each other by chance.
        self.joining = int(recipe.delay * recipe.steps)
        blocks = [network.blocks[name] for name, block, _ in architecture.blocks() if block.stride == 1]
        self.late = [block for block in blocks if isinstance(block, Residual) and self.joining]
        self.late_parts = [part for block in self.late for part in (block.body, block.project)]
        self.whole = nn.ModuleList([network, self.auxiliary.to(compute.device)])
        self.early_solvers, late_solvers = _solvers(self.whole, self.late_parts, recipe, compute)
        self.solvers = self.early_solvers + late_solvers
        self.scaler = torch.amp.GradScaler(compute.device, init_scale=1024, enabled=compute.precision == "fp16")
        self.losses: list[float] = []
        """The mean over each run of steps."""
        self.durations: list[float] = []

    @property
    def done(self) -> int:
        return min(self.recipe.steps, LOSS_STEPS * len(self.losses))

    @property
    def step_s(self) -> float:
        """The mean of those taken by this process, without the odd slow step."""
        return sum(self._phases_s()) / len(self.durations)

    @property
    def opening_share(self) -> float:
        """Of the steps' time, what came before the late blocks joined."""
        early, late = self._phases_s()
        return early / (early + late)

    def _phases_s(self) -> list[float]:
        phases = self.durations[: self.joining], self.durations[self.joining :]
        return [statistics.median(phase) * len(phase) if phase else 0 for phase in phases]

    def runs(self, give_way: Callable[[], None]) -> Iterator[float]:
        """Takes the steps that are left, and yields the loss after each run of them."""
        recipe, cache, network, device = self.recipe, self.cache, self.network, self.compute.device
        augmentation = Augmentation(recipe.scale, recipe.rand_augment, recipe.class_uniform)
        crop, first = recipe.crop_for(cache.size), self.done
        batches = training_batches(cache, recipe.batch, crop, recipe.flip, self.seed, device, augmentation, first)
        criterion = Loss(recipe, cache.train_pixels, network.logit_stride, device)
        rates = [(group, group["lr"]) for solver in self.solvers for group in solver.param_groups]
        (images, labels), recent = next(batches), []
        for step in range(first, recipe.steps):
            give_way()
            start = time.perf_counter()
            devices.seed(device, zlib.crc32(f"{self.seed} {step}".encode()))
            for block in self.late:
                block.bypassed = step < self.joining
            with network.tapped() as stages, devices.autocast(device, self.compute.precision):
                logits = network.coarse_logits(images)
            loss = criterion(logits, labels) + self.auxiliary(stages, labels)
            self.scaler.scale(loss).backward()
            for group, rate in rates:
                group["lr"] = rate * schedule(recipe, step)
            for solver in self.solvers if step >= self.joining else self.early_solvers:
                self.scaler.step(solver)
                solver.zero_grad()
            self.scaler.update()
            recent.append(loss.detach())
            images, labels = next(batches)  # while a GPU is at work
            devices.synchronize(device)  # or a duration would cover only the launches
            self.durations.append(time.perf_counter() - start)
            if len(recent) == LOSS_STEPS or step == recipe.steps - 1:
                if not math.isfinite(mean := torch.stack(recent).mean().item()):
                    raise TrialFailure(f"diverged: the loss was {mean} by step {step + 1}")
                self.losses.append(mean)
                recent = []
                yield mean


@torch.no_grad()
def initialize(network: nn.Module, seed: int) -> None:
    """A layer's weights depend on the seed and its own name, so networks start alike wherever they are alike."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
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


def _solvers(
    whole: nn.Module, late: list[nn.Module], recipe: Recipe, compute: Compute
) -> tuple[list[torch.optim.Optimizer], list[torch.optim.Optimizer]]:
    """For the weights that train from the first step, and for those that join late."""
    waiting = {parameter for part in late for parameter in part.parameters()}
    groups: tuple[dict[str, nn.Parameter], ...] = ({}, {})
    for name, parameter in whole.named_parameters():
        if parameter.requires_grad:
            groups[parameter in waiting][name] = parameter
    dtype = torch.bfloat16 if compute.precision == "bf16" else torch.float32
    return optimizers(groups[0], recipe, dtype), optimizers(groups[1], recipe, dtype)
