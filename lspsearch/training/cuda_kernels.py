"""The same maths by routes that give the same result each time on CUDA.

Training magnifies the least rounding error, so without them two runs of one seed would not share their noise.
"""

from functools import partial

from torch import nn

from lspsearch.networks.layers import Double, Resize
from lspsearch.training.resampling import by_matrices, doubled, pooled, resized


def make_repeatable(network: nn.Module) -> None:
    """Changes how the network computes, and none of its parameters or their names."""
    for layer in network.modules():
        if isinstance(layer, Double | Resize):
            along = doubled if isinstance(layer, Double) else resized
            layer.forward = partial(by_matrices, along)  # type: ignore[method-assign]
        elif type(layer) is nn.AdaptiveAvgPool2d and isinstance(bins := layer.output_size, int) and bins > 1:
            layer.forward = partial(by_matrices, pooled, size=(bins, bins))  # type: ignore[method-assign]
