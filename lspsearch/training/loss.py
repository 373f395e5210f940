"""The loss, taken at the head's resolution."""

import torch
from torch import Tensor
from torch.nn import functional

from lspsearch.data.labels import IGNORE
from lspsearch.training.recipe import Recipe


class Loss:
    """Class-weighted cross-entropy, plus a soft IoU term.

    Each logit is scored against the count of every class among the labels that it covers. That equals the loss on
    logits repeated up to the labels' size, at a sixteenth of the work, and thin objects are not sampled away.
    """

    def __init__(self, recipe: Recipe, class_pixels: list[int], stride: int, device: str) -> None:
        pixels = torch.tensor(class_pixels, dtype=torch.float64)
        # The floor keeps a class with a handful of pixels from swamping the rest.
        shares = (pixels / pixels.sum()).clamp(min=1e-4)
        self.weights = shares.pow(-recipe.class_balance).float().to(device)
        self.recipe = recipe
        self.stride = stride
        self.cells: Tensor | None = None

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        counts = self._counts(labels, logits.shape)
        log_p = logits.flatten(2).to(torch.float32, memory_format=torch.contiguous_format).log_softmax(1)
        weighted = counts * self.weights[:, None]
        if extra := self.recipe.boundary_weight - 1:
            near = near_boundary(labels, len(self.weights), self.recipe.boundary_width)
            weighted += extra * self.weights[:, None] * self._counts(labels.where(near, IGNORE), logits.shape)
        loss = -(log_p * weighted).sum() / weighted.sum().clamp(min=1e-6)
        if self.recipe.iou_loss:
            p, labelled = log_p.exp(), counts.sum((0, 2))
            overlap = (p * counts).sum((0, 2))
            union = (p * counts.sum(1, keepdim=True)).sum((0, 2)) + labelled - overlap
            present = labelled > 0
            missed = ((1 - overlap / (union + 1)) * present).sum() / present.sum().clamp(min=1)
            loss = loss + self.recipe.iou_loss * missed
        return loss

    def _counts(self, labels: Tensor, shape: torch.Size) -> Tensor:
        """(batch, class, cell): how many of a cell's labels are of each class."""
        batch, classes, height, width = shape
        if self.cells is None:
            rows, columns = (torch.arange(side) // self.stride for side in labels.shape[1:])
            self.cells = (rows[:, None] * width + columns).flatten().to(labels.device)
        # Ignored labels go to one class more, which is then dropped.
        index = self.cells.add(labels.flatten(1).clamp(max=classes).long(), alpha=height * width)
        counts = torch.zeros(batch, (classes + 1) * height * width, device=labels.device)
        counts.scatter_add_(1, index, counts.new_ones(()).expand_as(index))
        return counts.view(batch, classes + 1, -1)[:, :classes]


def near_boundary(labels: Tensor, classes: int, width: int) -> Tensor:
    """The pixels that have two classes within `width` rows and columns. Ignored pixels make no boundary."""
    labelled = labels < classes
    # The highest class nearby, and the lowest, which is the highest when they are counted backwards.
    ends = torch.stack([labels + 1, classes - labels]) * labelled
    for axis, padding in ((2, (0, 0, width, width)), (3, (width, width))):
        padded = functional.pad(ends, padding)
        for shift in range(2 * width + 1):
            torch.maximum(ends, padded.narrow(axis, shift, ends.shape[axis]), out=ends)
    return ends[0] - 1 > classes - ends[1]
