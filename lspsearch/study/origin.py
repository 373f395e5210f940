"""What it takes to repeat a study."""

import platform
from importlib.metadata import version
from typing import Any

from lspsearch import devices, machine
from lspsearch.study.plan import Plan

_PACKAGES = ("lspsearch", "torch", "optuna", "numpy", "scipy", "pillow")


def origin(plan: Plan) -> dict[str, Any]:
    """It goes into a report, so it leaves out where the data and the database are."""
    space, compute = plan.study.space().root, plan.compute
    study = {"name": plan.study.name} | plan.study.root.plain() | {"space": space.plain()}
    study.pop("storage", None)
    study["data"].pop("path", None)
    study["training"] = (study.get("training") or {}) | {"precision": compute.precision, "threads": compute.threads}
    environment = {
        "trained on": f"{devices.name(compute.device)}, {compute.precision}, threads each: {compute.threads}",
        "timed on": str(plan.bench),
        "machine": f"{platform.system()} {platform.machine()}, {machine.cores()} cores",
        "versions": ", ".join([f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in _PACKAGES)]),
    }
    return {"study": study, "environment": environment}
