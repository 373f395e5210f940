"""What it takes to repeat a study."""

import platform
from functools import partial
from importlib.metadata import version
from typing import Any

from lspsearch import devices, machine
from lspsearch.planning.plan import Plan
from lspsearch.profiling.costs import Bench
from lspsearch.training.recipe import Compute

_PACKAGES = ("lspsearch", "torch", "optuna", "numpy", "scipy", "pillow")


def origin(plan: Plan) -> dict[str, Any]:
    """It goes into a report, so it leaves out where the data and the database are."""
    space, compute = plan.study.space().root, plan.compute
    study = {"name": plan.study.name} | plan.study.root.plain() | {"space": space.plain()}
    study.pop("storage", None)
    study["data"].pop("path", None)
    study["training"] = (study.get("training") or {}) | {"precision": compute.precision, "threads": compute.threads}
    environment = plan.pool.ask("train", partial(_environment, compute, plan.bench))
    return {"study": study, "environment": environment}


def _environment(compute: Compute, bench: Bench) -> dict[str, str]:
    return {
        "trained on": f"{devices.name(compute.device)}, {compute.precision}, threads each: {compute.threads}",
        "timed on": str(bench),
        "machine": f"{platform.system()} {platform.machine()}, {machine.cores()} cores",
        "versions": ", ".join([f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in _PACKAGES)]),
    }
