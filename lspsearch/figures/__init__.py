"""Every figure of a report, as a function that returns a matplotlib figure one column wide. Imports no torch."""

from lspsearch.figures.ablation import forest, heat_map, lines, variant_costs
from lspsearch.figures.diagrams import networks
from lspsearch.figures.fronts import latency_against_gflops, overlay, pareto, progress
from lspsearch.figures.pictures import predictions, receptive_fields
from lspsearch.figures.scores import class_iou, learning_curves, parameter_effects

__all__ = [
    "class_iou",
    "forest",
    "heat_map",
    "latency_against_gflops",
    "learning_curves",
    "lines",
    "networks",
    "overlay",
    "parameter_effects",
    "pareto",
    "predictions",
    "progress",
    "receptive_fields",
    "variant_costs",
]
