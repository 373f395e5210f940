"""Neural architecture search and ablation for real-time semantic segmentation."""

from lspsearch.api import calibrate, check_data, dry_run, erf, init, profile, report, results, run, show, weights
from lspsearch.errors import UserError

__all__ = [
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
