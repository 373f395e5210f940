"""A model's score on a split, by the dataset's own protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lspsearch import gate
from lspsearch.data.source import Source
from lspsearch.deploy.models import Model
from lspsearch.errors import UserError
from lspsearch.progress import Progress
from lspsearch.training.metrics import scores
from lspsearch.training.scoring import confusion
from lspsearch.training.weights import Card


@dataclass(frozen=True)
class Evaluation:
    split: str
    images: int
    miou: float
    pixel_accuracy: float
    class_iou: dict[str, float | None]
    left_out: list[str]
    """The pairs that could not be used, each with its cause."""


def evaluate(models: Sequence[Model], source: Source, split: str, progress: Progress) -> list[Evaluation]:
    """The models share a card, and each image is read once for all of them."""
    card, pairs, classes = models[0].card, source.splits[split].pairs, len(source.classes)
    source = as_trained(source, card)
    if not pairs or not any(source.splits[split].pixels):
        cause = "has no labelled pixel, as where its labels are withheld" if pairs else "is not there"
        raise UserError(f"{source.root}: the {split} split {cause}")
    matrices = np.zeros((len(models), classes, classes), np.int64)
    with gate.working() as give_way, progress.bar(f"Scoring {split}", len(pairs)) as advance:
        for pair in pairs:
            give_way()
            image, truth = source.read(pair, card.size)
            for matrix, model in zip(matrices, models, strict=True):
                matrix += confusion(truth, model.labels(image, truth.shape), classes)
            advance(1)
    return [
        Evaluation(split, len(pairs), miou, accuracy, dict(zip(source.classes, ious, strict=True)), source.left_out)
        for miou, accuracy, ious in (scores(matrix, source.format) for matrix in matrices)
    ]


def as_trained(source: Source, card: Card) -> Source:
    """Reads deep pictures on the model's scale. Refuses data of other classes."""
    if source.classes != card.classes:
        pairs = zip((*card.classes, "none"), (*source.classes, "none"), strict=False)
        place, (own, other) = next((n, pair) for n, pair in enumerate(pairs) if pair[0] != pair[1])
        raise UserError(
            f"{source.root}: has other classes than the model ({len(source.classes)} against {len(card.classes)}). "
            f"Class {place} is '{other}' there, and '{own}' in the model."
        )
    return replace(source, intensity=card.intensity or source.intensity)
