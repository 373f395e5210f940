"""BatchNorm folded into the convolution before it, as any deployment does."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from lspsearch.networks.layers import Normed


@torch.no_grad()
def fold(network: nn.Module) -> None:
    for layer in list(network.eval().modules()):
        children = list(layer.named_children()) if isinstance(layer, nn.Sequential) else []
        for (first, conv), (second, norm) in itertools.pairwise(children):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d and norm.track_running_stats:
                setattr(layer, first, fuse_conv_bn_eval(conv, norm))
                if isinstance(layer, Normed):
                    del layer.norm
                else:  # a user's block may pick its layers by their places
                    setattr(layer, second, nn.Identity())


@torch.no_grad()
def checked_fold(network: nn.Module, example: Tensor) -> None:
    """Folds in place, and checks on the example that the output has not changed."""
    before = network.eval()(example)
    fold(network)
    error = (network(example) - before).abs().max() / before.abs().max()
    if not error < 1e-3:
        raise RuntimeError(f"folding BatchNorm changed the output by {error:.2g} of its range")
