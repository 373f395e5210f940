"""Neural architecture search and ablation for real-time semantic segmentation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lspsearch.api import (
    best,
    calibrate,
    check_data,
    dry_run,
    erf,
    init,
    list_studies,
    profile,
    report,
    results,
    run,
    show,
    weights,
)
from lspsearch.errors import UserError

if TYPE_CHECKING:
    from lspsearch import figures
    from lspsearch.sampler.public import CostAwareSampler

__all__ = [
    "CostAwareSampler",
    "UserError",
    "best",
    "calibrate",
    "check_data",
    "dry_run",
    "erf",
    "figures",
    "init",
    "list_studies",
    "profile",
    "report",
    "results",
    "run",
    "show",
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
