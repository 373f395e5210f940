"""Neural architecture search for real-time semantic segmentation."""

from lspsearch.api import dry_run, profile, report, results, run, show, weights
from lspsearch.errors import UserError

__all__ = ["UserError", "dry_run", "profile", "report", "results", "run", "show", "weights"]
