"""Neural architecture search for real-time semantic segmentation."""

from lspsearch.api import check_data, dry_run, init, profile, report, results, run, show, weights
from lspsearch.errors import UserError

__all__ = ["UserError", "check_data", "dry_run", "init", "profile", "report", "results", "run", "show", "weights"]
