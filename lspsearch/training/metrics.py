"""Scores from one confusion matrix. Imports no torch."""

from typing import NamedTuple

import numpy as np


class Scores(NamedTuple):
    """All from 0 to 100. A class that has no part in the mean has None."""

    miou: float
    pixel_accuracy: float
    class_iou: list[float | None]


def scores(matrix: np.ndarray, dataset: str = "") -> Scores:
    """Some datasets' own scripts count a class that the labels lack, as 0: always, or if it was predicted."""
    hits, labelled, predicted = matrix.diagonal(), matrix.sum(1), matrix.sum(0)
    present = (labelled + predicted * (dataset == "cityscapes") > 0) | (dataset in ("ade20k", "camvid", "sunrgbd"))
    iou = 100 * hits / np.maximum(labelled + predicted - hits, 1)
    class_iou = [float(value) if there else None for value, there in zip(iou, present, strict=True)]
    return Scores(float(iou[present].mean()), float(100 * hits.sum() / labelled.sum()), class_iou)
