"""BatchNorm folded into the convolution before it, as any deployment does."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from lspsearch.networks.layers import Normed


@torch.no_grad()
def fold(network: nn.Module) -> None:
    for layer in list(network.eval().modules()):
        if isinstance(layer, Normed) and isinstance(layer.norm, nn.BatchNorm2d):
            layer.conv = fuse_conv_bn_eval(layer.conv, layer.norm)
            del layer.norm


@torch.no_grad()
def checked_fold(network: nn.Module, example: Tensor) -> None:
    """Folds in place, and checks on the example that the output has not changed."""
    before = network.eval()(example)
    fold(network)
    error = (network(example) - before).abs().max() / before.abs().max()
    if not error < 1e-3:
        raise RuntimeError(f"folding BatchNorm changed the output by {error:.2g} of its range")
