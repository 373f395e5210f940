"""Neural architecture search and ablation for real-time semantic segmentation."""

from typing import TYPE_CHECKING, Any

from lspsearch.api import calibrate, check_data, dry_run, erf, init, profile, report, results, run, show, weights
from lspsearch.errors import UserError

if TYPE_CHECKING:
    from lspsearch.sampler.public import CostAwareSampler

__all__ = [
    "CostAwareSampler",
    "UserError",
    "calibrate",
    "check_data",
    "dry_run",
    "erf",
    "init",
    "profile",
    "report",
    "results",
    "run",
    "show",
    "weights",
]


def __getattr__(name: str) -> Any:
    """Optuna takes too long to load for `--help`, so the sampler is imported when it is asked for."""
    if name != "CostAwareSampler":
        raise AttributeError(f"module 'lspsearch' has no attribute {name!r}")
    from lspsearch.sampler.public import CostAwareSampler

    return CostAwareSampler
