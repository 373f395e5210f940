"""Neural architecture search and ablation for real-time semantic segmentation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lspsearch.api import (
    best,
    bundle,
    calibrate,
    check_data,
    dry_run,
    erf,
    init,
    list_studies,
    profile,
    report,
    results,
    retime,
    run,
    show,
    weights,
)
from lspsearch.deploy.api import build, evaluate, export, predict, train
from lspsearch.errors import UserError

if TYPE_CHECKING:
    from lspsearch import figures
    from lspsearch.sampler.public import CostAwareSampler

__all__ = [
    "CostAwareSampler",
    "UserError",
    "best",
    "build",
    "bundle",
    "calibrate",
    "check_data",
    "dry_run",
    "erf",
    "evaluate",
    "export",
    "figures",
    "init",
    "list_studies",
    "predict",
    "profile",
    "report",
    "results",
    "retime",
    "run",
    "show",
    "train",
    "weights",
]


def __getattr__(name: str) -> Any:
    """Optuna and matplotlib take too long to load for `--help`, so these are imported when they are asked for."""
    if name == "figures":
        return import_module("lspsearch.figures")
    if name != "CostAwareSampler":
        raise AttributeError(f"module 'lspsearch' has no attribute {name!r}")
    from lspsearch.sampler.public import CostAwareSampler

    return CostAwareSampler
