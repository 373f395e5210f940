"""Effective receptive fields (Luo et al., 2016): which input pixels the middle of a stage's output depends on."""

import numpy as np
import safetensors.torch
import torch
from scipy import ndimage

from lspsearch import devices, gate
from lspsearch.config.settings import Size
from lspsearch.data.batches import network_input
from lspsearch.data.cache import Cache
from lspsearch.networks.layers import resize
from lspsearch.networks.network import Network
from lspsearch.profiling.field import Field
from lspsearch.space.architecture import Architecture

_IMAGES = 32
_FLOOR = 0.005
"""Of the middle cell. What is fainter cannot count as a rise."""


def effective_fields(
    name: str, protocol: str, architecture: Architecture, weights: bytes, cache: Cache, size: Size, device: str
) -> list[Field]:
    network = Network(architecture, len(cache.classes))
    network.load_state_dict(safetensors.torch.load(weights))
    images = cache.images("val")
    with gate.working(), devices.memory_failures(f"taking gradients at {size}"):
        chosen = network_input(torch.tensor(images[:: -(-len(images) // _IMAGES)]))
        maps = influences(network.to(device), chosen.to(device), size)
    found = []
    for stage, (influence, feature) in enumerate(zip(maps, architecture.stage_outputs(), strict=True), 1):
        # Pooling shifts a cell's field by up to half a stride, so its middle is found and not assumed.
        middle = [round(at) for at in ndimage.center_of_mass(influence**2 + 1e-30)]
        sides = side(influence, middle, 0.5), side(influence, middle, 0.9)
        found.append(
            Field(name, protocol, stage, str(size), *sides, gridding(influence, middle, feature.stride), influence)
        )
    return found


def influences(network: Network, images: torch.Tensor, size: Size) -> list[np.ndarray]:
    """For each stage, the size of the gradient of its middle cell's channels, as a mean over the images."""
    network.eval().requires_grad_(False)
    totals = torch.zeros(len(network.stage_ends), *size, dtype=torch.float64)
    for image in images.split(1):
        image = resize(image, size).requires_grad_()
        with network.tapped() as outputs:
            network.coarse_logits(image)
        for total, output in zip(totals, outputs, strict=True):
            middle = output[..., output.shape[2] // 2, output.shape[3] // 2].abs().sum()
            gradient = torch.autograd.grad(middle, image, retain_graph=True)[0].abs().sum((0, 1)).cpu()
            total += gradient / gradient.sum().clamp(min=1e-30)
    return list((totals / len(images)).numpy())


def side(influence: np.ndarray, middle: list[int], share: float) -> int:
    rows, columns = np.ogrid[: influence.shape[0], : influence.shape[1]]
    rings = np.maximum(abs(rows - middle[0]), abs(columns - middle[1]))
    return 2 * int(np.searchsorted(np.bincount(rings.ravel(), influence.ravel()).cumsum(), share * influence.sum())) + 1


def gridding(influence: np.ndarray, middle: list[int], stride: int) -> float:
    """Follows the middle row and the middle column outwards, a cell of the stage's output at a time."""
    rises = []
    for plane, (row, column) in ((influence, middle), (influence.T, middle[::-1])):
        band = plane[max(0, row - stride // 2) : row + stride // 2 + 1].sum(0)
        distances = (abs(np.arange(len(band)) - column) + stride // 2) // stride
        cells = np.bincount(distances, band) / np.bincount(distances)
        cells += _FLOOR * cells[0] + 1e-30
        rises.append(float((cells / np.minimum.accumulate(cells)).max()))
    return max(rises)
