"""What a training needs and what it yields. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from lspsearch.config.settings import ImageSize, Number, Positive, Settings, Share, Size
from lspsearch.data.naming import words
from lspsearch.profiling.costs import Device, Precision, Threads

NUMERICS = 1
"""Part of every stored training's key. Raise it with any change that alters what a training computes."""

Rate = Annotated[Number, Field(gt=0)]
Weight = Annotated[Number, Field(ge=0)]

RECIPES: dict[str, dict[str, Any]] = {
    "short": {
        "lr": 0.03,
        "momentum": 0.9,
        "weight_decay": 0.1,
        "warmup": 0.1,
        "decay": 0.6,
        "decay_power": 1,
        "class_balance": 0.5,
        "iou_loss": 1,
    },
    "sgd": {
        "lr": 0.05,
        "momentum": 0.9,
        "weight_decay": 1e-4,
        "warmup": 0,
        "decay": 1,
        "decay_power": 0.9,
        "class_balance": 0,
        "iou_loss": 0,
    },
}


class Recipe(Settings):
    recipe: Literal["short", "sgd"] = "short"
    """Names the optimizer, and the defaults in RECIPES."""
    steps: Annotated[Positive, Field(le=10_000_000)] = 200
    batch: Annotated[Positive, Field(le=4096)] = 8
    crop: ImageSize | None = None
    flip: bool = True
    lr: Rate
    adam_lr: Rate = 0.01
    momentum: Annotated[Number, Field(ge=0, lt=1)]
    weight_decay: Weight
    warmup: Share
    decay: Annotated[Number, Field(gt=0, le=1)]
    decay_power: Rate
    class_balance: Share
    iou_loss: Weight

    def crop_for(self, size: Size) -> Size:
        """By default the largest multiple of 32 that leaves the crop room to move."""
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
        flip = self.flip if "flip" in self.model_fields_set else not sided(classes)
        return Recipe(**{name: getattr(self, name) for name in Recipe.model_fields} | {"flip": flip})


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
class Trained:
    confusion: list[list[int]]
    losses: list[float]
    step_s: float
    scoring_s: float
    weights: bytes
    """In the safetensors format."""
