"""Starts a network from a trained trunk, with which it shares all but the stride-1 blocks of its late stages."""

import safetensors.torch
import torch
from torch import nn

from lspsearch.networks.layers import Residual
from lspsearch.networks.network import Network
from lspsearch.space.architecture import Architecture, Widening
from lspsearch.training.recipe import Trunk

_KEPT = 0.5


def graft(architecture: Architecture, classes: int, trunk: Trunk, stages: int, network: Network) -> None:
    """Copies what is shared into the network, and freezes it, statistics and all."""
    source = Network(trunk.architecture, classes)
    source.load_state_dict(safetensors.torch.load(trunk.weights))
    shared = _shared(network, architecture, stages)
    for own, trained in zip(shared, _shared(source, trunk.architecture, stages), strict=True):
        own.load_state_dict(trained.state_dict())
        own.requires_grad_(False).eval()


@torch.no_grad()
def temper(network: Network) -> None:
    """Halves what each new block adds to its shortcut, which averages the trained network with its trunk.

    Near an optimum, that costs a quarter of the blocks' gain, and takes away half of what is chance.
    """
    for block in network.blocks.values():
        if isinstance(block, Residual) and block.project.training:
            for parameter in block.project.norm.parameters():
                parameter.mul_(_KEPT)


def _shared(network: Network, architecture: Architecture, stages: int) -> list[nn.Module]:
    modules = [network.stem, network.attention, network.head]
    for name, fixed in architecture.skeleton(stages).items():
        block = network.blocks[name]
        if isinstance(fixed, Widening):
            # The new block keeps its shortcut, so that the frozen layers after it get features that they know.
            block = block.shortcut if isinstance(block, Residual) else nn.Identity()
        modules.append(block)
    return modules
