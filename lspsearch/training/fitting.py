"""The training loop, which short and full trainings share."""

import math
import statistics
import time
import zlib
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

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
from lspsearch.training.optimizer import Rates, optimizers, schedule
from lspsearch.training.recipe import LOSS_STEPS, Compute, Recipe
from lspsearch.training.replay import Replay

Step = Callable[[Tensor, Tensor], Tensor]
"""From a batch's images and labels to its loss."""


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
        # A user's block may decide something in Python at each step, which a replay would silently freeze.
        self.replays = compute.device == "cuda" and not architecture.has_own_blocks
        # Until they join, networks that differ only in these blocks are one network. They pass the early, chaotic
        # steps together, and so end closer to each other by chance.
        self.joining = int(recipe.delay * recipe.steps)
        blocks = [network.blocks[name] for name, block, _ in architecture.blocks() if block.stride == 1]
        self.late = [block for block in blocks if isinstance(block, Residual) and self.joining]
        self.late_parts = [part for block in self.late for part in (block.body, block.project)]
        self.whole = nn.ModuleList([network, self.auxiliary.to(compute.device)])
        self.early_solvers, late_solvers = _solvers(self.whole, self.late_parts, recipe, compute)
        self.solvers = self.early_solvers + late_solvers
        self.rates = Rates(self.solvers, compute.device)
        self.criterion = Loss(recipe, cache.train_pixels, network.logit_stride, compute.device)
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
        recipe, cache, device = self.recipe, self.cache, self.compute.device
        augmentation = Augmentation(recipe.scale, recipe.rand_augment, recipe.class_uniform)
        crop, first = recipe.crop_for(cache.size), self.done
        batches = training_batches(cache, recipe.batch, crop, recipe.flip, self.seed, device, augmentation, first)
        batch, recent = next(batches), []
        for step in range(first, recipe.steps):
            give_way()
            start = time.perf_counter()
            if step in (first, self.joining):
                take = self._phase(joined=step >= self.joining)
            devices.seed(device, zlib.crc32(f"{self.seed} {step}".encode()))
            self.rates.scale(schedule(recipe, step))
            recent.append(take(*batch))
            batch = next(batches)  # while a GPU is at work
            devices.synchronize(device)
            self.durations.append(time.perf_counter() - start)
            if len(recent) == LOSS_STEPS or step == recipe.steps - 1:
                if not math.isfinite(mean := torch.stack(recent).mean().item()):
                    raise TrialFailure(f"diverged: the loss was {mean} by step {step + 1}")
                self.losses.append(mean)
                recent = []
                yield mean

    def _phase(self, joined: bool) -> Step:
        for block in self.late:
            block.bypassed = not joined
        solvers = self.solvers if joined else self.early_solvers

        def updating(gradients: Step) -> Step:
            def step(images: Tensor, labels: Tensor) -> Tensor:
                loss = gradients(images, labels)
                for solver in solvers:
                    self.scaler.step(solver)
                self.scaler.update()
                return loss

            return step

        if not self.replays:
            return updating(self._gradients)
        # In fp16, whether to update depends on the gradients, so only they can be replayed.
        return updating(Replay(self._gradients)) if self.scaler.is_enabled() else Replay(updating(self._gradients))

    def _gradients(self, images: Tensor, labels: Tensor) -> Tensor:
        for solver in self.solvers:
            solver.zero_grad()
        with self.network.tapped() as stages, devices.autocast(self.compute.device, self.compute.precision):
            logits = self.network.coarse_logits(images)
        loss = self.criterion(logits, labels) + self.auxiliary(stages, labels)
        self.scaler.scale(loss).backward()
        return loss.detach()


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
    return optimizers(groups[0], recipe, compute), optimizers(groups[1], recipe, compute)
