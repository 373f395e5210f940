"""Auxiliary losses: a classifier on each of the last stages, which exists only while the network trains."""

from collections.abc import Sequence

from torch import Tensor, nn

from lspsearch.networks.layers import conv
from lspsearch.space.architecture import Architecture
from lspsearch.training.loss import Loss
from lspsearch.training.recipe import Recipe


class Auxiliary(nn.Module):
    def __init__(self, architecture: Architecture, recipe: Recipe, class_pixels: list[int], device: str) -> None:
        super().__init__()
        self.weights, self.first = recipe.aux_loss, len(architecture.stages) - len(recipe.aux_loss)
        features = architecture.stage_outputs()[self.first :]
        self.classifiers = nn.ModuleList(conv(feature.width, len(class_pixels), bias=True) for feature in features)
        self.losses = [Loss(recipe, class_pixels, feature.stride, device) for feature in features]

    def forward(self, stages: Sequence[Tensor], labels: Tensor) -> Tensor | float:
        """The weighted sum of the losses, from the output of every stage."""
        parts = zip(self.weights, self.losses, self.classifiers, stages[self.first :], strict=True)
        return sum(weight * loss(classifier(x.float()), labels) for weight, loss, classifier, x in parts)
