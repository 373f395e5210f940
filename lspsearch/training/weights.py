"""Weights as safetensors, with a card that says how to use them. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from lspsearch.config.settings import ImageSize, Settings
from lspsearch.data.batches import MEAN, SPREAD
from lspsearch.errors import UserError
from lspsearch.space.architecture import Architecture

KEY = "lspsearch"
FORMAT = 1
"""Of a model, and of the folder and the checkpoint that a full training writes."""


class Card(Settings):
    format: int = FORMAT
    network: Architecture
    classes: tuple[str, ...]
    size: ImageSize
    """To which an image is resized, bilinearly. The network then takes RGB as (value - mean) / spread."""
    mean: float = MEAN
    spread: float = SPREAD
    intensity: tuple[float, ...] | None = None
    """The values of a picture of over 8 bits that stand for black and white."""
    exif: bool = True

    def text(self) -> str:
        return self.model_dump_json(exclude_none=True)

    @classmethod
    def parse(cls, text: str | None, path: Path) -> Card:
        try:
            data = json.loads(text or "")
            if data["format"] > FORMAT:
                raise UserError(f"{path}: was written by a newer lspsearch. Upgrade to open it.")
            return cls.model_validate(data)
        except ValueError, ValidationError, KeyError, TypeError:
            raise UserError(f"{path}: is not a model that lspsearch wrote") from None


def dump(network: nn.Module, card: Card) -> bytes:
    return packed(network.state_dict(), card.text())


def packed(tensors: dict[str, Tensor], text: str) -> bytes:
    return safetensors.torch.save(
        {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}, {KEY: text}
    )


def unpacked(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors of a file, and the text that was packed with them."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, (file.metadata() or {}).get(KEY)
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path}: cannot be read as safetensors: {error}") from None
