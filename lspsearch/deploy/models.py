"""A trained model, whether of weights or in ONNX, as one thing that labels images."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lspsearch import devices
from lspsearch.config.files import argument
from lspsearch.data.batches import network_input
from lspsearch.deploy import folder
from lspsearch.errors import UserError
from lspsearch.networks.network import Network
from lspsearch.training import weights
from lspsearch.training.scoring import predict
from lspsearch.training.weights import Card


@dataclass(frozen=True)
class Model:
    card: Card
    logits: Callable[[np.ndarray], Tensor]
    """Of a batch of one uint8 image, at the card's size."""
    stride: int

    def labels(self, image: np.ndarray, size: tuple[int, ...]) -> Tensor:
        with torch.inference_mode():
            return predict(self.logits(np.array(image[None], order="C")), self.stride, self.card.size, size)


def load(path: Path) -> Model:
    if path.suffix.lower() == ".onnx" and path.is_file():
        return from_onnx(path.read_bytes(), path)
    return from_network(*network_at(path), devices.choose("auto", argument("")))


def from_network(network: Network, card: Card, device: str) -> Model:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Model(
        card,
        lambda image: network.coarse_logits(network_input(torch.tensor(image, device=device))),
        network.logit_stride,
    )


def from_onnx(graph: bytes, path: Path) -> Model:
    from lspsearch.profiling import sessions

    session = sessions.opened(graph, path)
    card = Card.parse(session.get_modelmeta().custom_metadata_map.get(weights.KEY), path)
    return Model(card, lambda image: torch.from_numpy(session.run(None, {"image": image})[0]), 1)


def network_at(path: Path) -> tuple[Network, Card]:
    """In evaluation mode, on the CPU."""
    file = weights_file(path)
    tensors, text = weights.unpacked(file)
    card = Card.parse(text, file)
    network = Network(card.network, len(card.classes))
    load_into(network, tensors, file)
    return network.eval(), card


def weights_file(path: Path) -> Path:
    if path.suffix.lower() == ".onnx" and path.is_file():
        raise UserError(f"{path} is in ONNX, and this needs the folder that `lspsearch train` wrote")
    file = path / folder.MODEL if path.is_dir() else path
    if (path / folder.RECORD).exists() and not file.exists():
        raise UserError(f"the training in {path} has not ended. The same `lspsearch train` command takes it up again.")
    if not file.is_file() or file.suffix != ".safetensors":
        raise UserError(f"there is no model at {path}. Give a folder that `lspsearch train` wrote, or an ONNX file.")
    return file


def load_into(network: Network, tensors: dict[str, Tensor], source: object) -> None:
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise UserError(
            f"{source}: the weights do not fit the network: {str(error).splitlines()[1].strip()[:200]}"
        ) from None
