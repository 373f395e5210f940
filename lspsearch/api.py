"""The jobs of the command line, as functions.

Each imports what it needs when it is called, and checks its input first: torch and Optuna take seconds to load.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from lspsearch.analysis.results import Results
    from lspsearch.profiling.profile import Profile
    from lspsearch.study.estimate import Estimate
    from lspsearch.study.plan import Plan
    from lspsearch.study.progress import Progress

Name = str | os.PathLike[str]
"""A file, or the name of something shipped."""


def run(study: Name, set: Sequence[str] = (), workers: int | None = None, progress: Progress | None = None) -> Results:
    """Runs or resumes a search. `set` holds KEY.PATH=VALUE changes to the study file."""
    began = time.monotonic()
    plan = _plan(study, set)
    from lspsearch.study import runner
    from lspsearch.study.progress import Progress

    return runner.run(plan, workers, progress or Progress(), began)


def dry_run(study: Name, set: Sequence[str] = (), workers: int | None = None) -> Estimate:
    """Makes every check that `run` makes, and estimates the study's cost. Stores no result."""
    plan = _plan(study, set)
    from lspsearch.study import runner

    return runner.dry_run(plan, workers)


def results(study: Name, set: Sequence[str] = ()) -> Results:
    """What is stored of a study, finished or not."""
    from lspsearch.analysis.results import load
    from lspsearch.study.lookup import stored_study

    with stored_study(os.fspath(study), set) as stored:
        return load(stored)


def report(study: Name | Results, set: Sequence[str] = ()) -> Path:
    """Writes reports/<name>/index.html from stored results, and returns its path."""
    found = results(study, set) if isinstance(study, str | os.PathLike) else study
    from lspsearch.reporting.page import write

    return write(found)


def profile(
    *networks: Name, input: str | None = None, classes: int | None = None, latency: bool = True, set: Sequence[str] = ()
) -> list[Profile]:
    """The costs of presets, network files, spaces at their defaults, or trials (STUDY:NUMBER)."""
    from lspsearch.study.lookup import profile_request

    subjects, settings, node = profile_request([os.fspath(network) for network in networks], input, classes, set)
    from lspsearch.profiling.latency import bench_for
    from lspsearch.profiling.profile import profile

    bench = bench_for(settings, node) if latency else None
    return [profile(*subject, bench) for subject in subjects]


def show(name: str, set: Sequence[str] = ()) -> str:
    """The YAML of a shipped study, space or preset, or the network of a trial (STUDY:NUMBER)."""
    from lspsearch.study.lookup import yaml_of

    return yaml_of(name, set)


def weights(study: Name, trial: int | str, set: Sequence[str] = ()) -> bytes:
    """The short-trained weights of a front trial, by number, or a baseline, by name, in the safetensors format."""
    from lspsearch.study.lookup import stored_study, weights_of

    with stored_study(os.fspath(study), set) as stored:
        return weights_of(stored, trial)


def _plan(name: Name, assignments: Sequence[str]) -> Plan:
    from lspsearch.data.settings import open_source
    from lspsearch.study.candidates import Candidates
    from lspsearch.study.config import StudyFile

    study = StudyFile.load(os.fspath(name), assignments)
    candidates = Candidates(study)
    source = open_source(study.settings.data, study.root.at("data"))
    from lspsearch.study.plan import make_plan

    return make_plan(study, candidates, source)
