"""How busy one driver keeps 64 Dask workers whose jobs only sleep: python -m benchmarks.busy [SECONDS:TRIALS]...

The driver, its default sampler, SQLite and Dask are real. A ratio is the share of the workers' time that is spent in
trainings, from the start of the first to the start of the last.
"""

import asyncio
import multiprocessing
import os
import pickle
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from distributed import Worker

import lspsearch
from benchmarks import simulated
from benchmarks.common import finish
from benchmarks.servers import Dask, wait_until
from lspsearch.config.files import dump
from lspsearch.executors import admission, agent, jobs
from lspsearch.profiling import counts, latency, predicted

WORKERS = 64
one_at_a_time = threading.Lock()


class Sleeper:
    """Stands in for a worker's child process: 64 of those would not fit in memory."""

    def __init__(self, prepare):
        self.close = lambda: None

    def run(self, request, wanted):
        job, start = pickle.loads(request), time.time()
        if job.func is jobs.train:
            with one_at_a_time:
                trained = simulated.train(*job.args, diverging=False)
            seconds = job.args[2].steps / 10 * np.random.default_rng(int(job.args[0].digest, 16)).uniform(0.8, 1.2)
            time.sleep(max(0, start + seconds - time.time()))
            with Path("spans").open("a") as file:
                print(start, time.time(), file=file)
            return trained
        with one_at_a_time:
            if job.func is jobs.profile:
                return counts.count(*job.args[:3]), simulated.measure(*job.args)
            if job.func is predicted.timed:
                return {part: 0.1 + 25 * counts.of_parts([part])[1] for part in job.args[0]}
            return None if job.func is admission.has_data else job()


def host(address):
    """All the workers, and one target, in one process."""

    async def serve():
        marks = [{}] * WORKERS + [{"target": 1}]
        private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "memory_limit": 0}
        await asyncio.gather(*(Worker(address, nthreads=1, resources=own, **private) for own in marks))
        Path("ready").touch()
        await asyncio.Event().wait()

    release = agent.release()
    agent.Process, agent.release, latency.measure = Sleeper, lambda: release, lambda *a: simulated.measure(*a[:4])
    asyncio.run(serve())


def case(address, seconds, trials):
    """A step stands for a tenth of a second."""
    data, search = {"path": "data", "size": "96x128"}, {"trials": trials, "confirm": 0}
    study = {"space": "lightseg-small", "data": data, "training": {"steps": round(10 * seconds)}, "search": search}
    Path("study.yaml").write_text(dump(study | {"storage": f"{seconds}.db"}))
    Path("spans").unlink(missing_ok=True)
    lspsearch.run("study.yaml", scheduler=address)
    starts, ends = np.loadtxt("spans").T
    first, last = starts.min(), starts.max()
    share = (np.minimum(ends, last) - starts).sum() / (WORKERS * (last - first))
    late = np.sort(starts)[-100:]
    print(f"{seconds:g} s a trial, {trials} trials: {share:.1%} busy; {99 / np.ptp(late):.2f} a second at the end")
    return share


def main(*cases):
    with tempfile.TemporaryDirectory(dir=".") as folder, Dask(Path(folder).resolve()) as cluster:
        os.chdir(folder)
        simulated.write_data(Path("data"), 11)
        multiprocessing.get_context("spawn").Process(target=host, args=(cluster.address,), daemon=True).start()
        wait_until(Path("ready").exists)
        pairs = [one.split(":") for one in cases or ("60:384", "1:640")]
        ratios = {f"{seconds} s": case(cluster.address, float(seconds), int(trials)) for seconds, trials in pairs}
        os.chdir("..")
    finish(ratios)


if __name__ == "__main__":
    main(*sys.argv[1:])
