"""Chooses where a study's jobs run, and holds a cluster's workers to what the study needs."""

from functools import partial
from typing import Any

from lspsearch import devices
from lspsearch.executors import admission
from lspsearch.executors.local import Local
from lspsearch.executors.pool import Pool
from lspsearch.planning.config import StudyFile
from lspsearch.planning.plan import Plan
from lspsearch.planning.resources import workers_for
from lspsearch.profiling.costs import Bench
from lspsearch.progress import Progress
from lspsearch.space import custom
from lspsearch.training.recipe import Compute


def pool_for(study: StudyFile, stored: dict[str, Any] | None, scheduler: str | None, progress: Progress) -> Pool:
    """The first worker to answer settles a new study's hardware. One with a `stored` definition keeps its own."""
    if not scheduler:
        return Local(progress)
    from lspsearch.executors.cluster import Cluster

    pool = Cluster(scheduler, list(custom.folders), progress)
    if stored:
        bench = Bench(**{name: value for name, value in stored["profile"].items() if name != "input"})
        compute = Compute(*(stored["training"][name] for name in ("device", "precision", "threads")))
        pool.require("target", "bench", partial(_bench_check(study), bench, hardware_alone=True))
        pool.require("train", "compute", partial(admission.can_train, compute))
    return pool


def staff(plan: Plan, workers: int | None) -> None:
    """Readies the pool for the plan's jobs, once its threads and precision are settled."""
    pool = plan.pool
    if isinstance(pool, Local):
        pool.start(workers or workers_for(plan.batch_pixels, plan.compute), devices.gpus(plan.compute.device))
        return
    data = plan.study.root.at("data").anchored(), plan.source.fingerprint, list(plan.caches)
    pool.require("target", "bench", partial(_bench_check(plan.study), plan.bench))
    pool.require("train", "compute", partial(admission.can_train, plan.compute))
    pool.require("train", "data", partial(admission.has_data, *data))


def _bench_check(study: StudyFile) -> partial[None]:
    return partial(admission.is_bench, study.settings.profile, study.root.at("profile"))
