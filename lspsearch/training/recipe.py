"""What a training needs and what it yields. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator, with_config

from lspsearch.config.settings import ImageSize, Number, Positive, Settings, Share, Size, Whole
from lspsearch.data.naming import words
from lspsearch.profiling.costs import Device, Precision, Threads
from lspsearch.space.architecture import Architecture

NUMERICS = 5
"""Part of every stored training's key. Raise it with any change that alters what a training computes."""

LOSS_STEPS = 10
"""How many steps each point of a loss curve is the mean of."""

Rate = Annotated[Number, Field(gt=0)]
Weight = Annotated[Number, Field(ge=0)]
Steps = Annotated[Positive, Field(le=10_000_000)]

_SHORT = {
    "lr": 0.03,
    "momentum": 0.9,
    "weight_decay": 0.1,
    "warmup": 0.1,
    "decay": 0.6,
    "decay_power": 1,
    "class_balance": 0.5,
    "iou_loss": 1,
}
_SGD = {
    "lr": 0.05,
    "momentum": 0.9,
    "weight_decay": 1e-4,
    "warmup": 0,
    "decay": 1,
    "decay_power": 0.9,
    "class_balance": 0,
    "iou_loss": 0,
}
_AUGMENTED = {"rand_augment": 0.2, "class_uniform": 0.5}
FULL_RECIPES: dict[str, dict[str, Any]] = {
    "full": _SHORT | _AUGMENTED | {"steps": 5000, "lr": 0.015, "adam_lr": 0.005, "warmup": 0.03, "scale": (0.7, 1.5)},
    # 1,000 epochs of Cityscapes, whose short side of 1,024 is resized to between 400 and 1,600.
    "lightseg": _SGD | _AUGMENTED | {"steps": 372_000, "crop": "768x768", "scale": (400 / 1024, 1600 / 1024)},
    "dsnet": _SGD | {"steps": 100_000, "lr": 0.02, "scale": (0.5, 2), "aux_loss": (0.4, 0.6), "boundary_weight": 2},
}
RECIPES: dict[str, dict[str, Any]] = {"short": _SHORT | {"delay": 0.5}, "sgd": _SGD, **FULL_RECIPES}


class Recipe(Settings):
    recipe: Literal["short", "sgd", "full", "lightseg", "dsnet"] = "short"
    """Names the optimizer, and the defaults in RECIPES."""
    steps: Steps = 200
    batch: Annotated[Positive, Field(le=4096)] = 8
    crop: ImageSize | None = None
    flip: bool = True
    scale: Annotated[tuple[Annotated[Number, Field(ge=0.1, le=10)], ...], Field(min_length=2, max_length=2)] = (
        1.0,
        1.0,
    )
    """The least and the greatest factor by which an image is resized before it is cropped."""
    rand_augment: Share = 0.0
    class_uniform: Share = 0.0
    lr: Rate
    adam_lr: Rate = 0.01
    momentum: Annotated[Number, Field(ge=0, lt=1)]
    weight_decay: Weight
    warmup: Share
    decay: Annotated[Number, Field(gt=0, le=1)]
    decay_power: Rate
    class_balance: Share
    iou_loss: Weight
    delay: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    """The share of the steps for which stride-1 blocks are bypassed."""
    aux_loss: Annotated[tuple[Rate, ...], Field(max_length=8)] = ()
    """A weight for each of the last stages, in order."""
    boundary_weight: Rate = 1.0
    boundary_width: Annotated[Positive, Field(le=64)] = 2
    protocol: Literal["scratch", "trunk"] = "scratch"
    trunk_stages: Annotated[Whole, Field(ge=0)] | None = None
    trunk_steps: Steps | None = None

    @field_validator("scale")
    @classmethod
    def _rising(cls, ends: tuple[float, ...]) -> tuple[float, ...]:
        if ends[0] > ends[1]:
            raise ValueError("must be [least, greatest], with the lower factor first")
        return ends

    @property
    def by_sgd(self) -> bool:
        return self.recipe not in ("short", "full")

    def crop_for(self, size: Size) -> Size:
        """By default the largest multiple of 32 that leaves the crop room to move. For `full`, about two thirds."""
        if self.crop is None and self.recipe == "full":
            return Size(*(min(side, max(96, -(-side // 48) * 32)) for side in size))
        return self.crop or Size(*((side - 1) // 32 * 32 if side > 96 else side for side in size))


class TrainingSettings(Recipe):
    """A study's `training` section: a named recipe, changes to it, and what it runs on."""

    device: Device = "auto"
    precision: Precision = "auto"
    threads: Threads | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_named_recipe(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
        return RECIPES.get(str(given.get("recipe")), RECIPES["short"]) | given

    def resolved(self, classes: Sequence[str] = ()) -> Recipe:
        """Settings that have no effect go back to their defaults, so that equal trainings have equal recipes."""
        flip = self.flip if "flip" in self.model_fields_set else not sided(classes)
        idle = {
            "adam_lr": self.by_sgd,
            "boundary_width": self.boundary_weight == 1,
            "delay": self.protocol == "trunk",
            "trunk_stages": self.protocol == "scratch",
            "trunk_steps": self.protocol == "scratch",
        }
        return Recipe(
            **{name: getattr(self, name) for name in Recipe.model_fields if not idle.get(name)} | {"flip": flip}
        )


def sided(classes: Sequence[str]) -> str | None:
    """A class whose name says left or right, which a mirrored picture would show on the wrong side."""
    return next((name for name in classes if {"left", "right", "l", "r"} & set(words(name))), None)


@dataclass(frozen=True)
class Compute:
    """What a training runs on. Each of these changes its result."""

    device: str
    precision: str
    threads: int


@dataclass(frozen=True)
class Trunk:
    architecture: Architecture
    weights: bytes


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True)
class Trained:
    confusion: list[list[int]]
    losses: list[float]
    step_s: float
    """The mean, without the odd slow step."""
    scoring_s: float
    weights: bytes
    """In the safetensors format."""
    predictions: bytes
    """A PNG of its classes on the sample images."""
    opening_share: float = 0
    """Of the steps' time, what came before the late blocks joined."""
