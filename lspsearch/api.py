"""The jobs of the command line, as functions.

Each imports what it needs when it is called, and checks its input first: torch and Optuna take seconds to load.
"""

from __future__ import annotations  # or inspect.signature would fail on the types that are not imported

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from lspsearch.errors import UserError
from lspsearch.progress import Progress

if TYPE_CHECKING:
    from lspsearch.analysis.calibration import Calibration
    from lspsearch.analysis.catalogue import Summary
    from lspsearch.analysis.rows import Results
    from lspsearch.data.source import Source
    from lspsearch.planning.kinds import AnyPlan
    from lspsearch.profiling.field import Field
    from lspsearch.profiling.profile import Profile
    from lspsearch.study.choosing import Choice
    from lspsearch.study.estimate import Estimate

Name = str | os.PathLike[str]
"""A file, or the name of something shipped."""

SILENT = Progress()


def init(
    data: Name,
    out: Name = "study.yaml",
    *,
    time: str = "20m",
    max_latency: str | float | None = None,
    format: str | None = None,
    set: Sequence[str] = (),
    force: bool = False,
    progress: Progress = SILENT,
) -> Source:
    """Writes a study file for a dataset's folder, sized to this machine. Returns what was found in the folder."""
    from lspsearch.data.folders import in_use
    from lspsearch.planning import drafting

    with in_use():
        return drafting.init(os.fspath(data), Path(out), time, max_latency, format, set, force, progress)


def check_data(
    data: Name,
    *,
    format: str | None = None,
    set: Sequence[str] = (),
    test: bool = False,
    sheet: Name | None = None,
    progress: Progress = SILENT,
) -> Source:
    """Makes the checks that `run` makes on a folder, or on a study's data, and draws overlays into `sheet`."""
    from lspsearch.data.checking import check
    from lspsearch.data.folders import in_use
    from lspsearch.data.locating import locate
    from lspsearch.data.settings import ReadSettings
    from lspsearch.planning.config import data_section

    node = data_section(os.fspath(data), format, set)
    settings = node.parse(ReadSettings)
    with in_use():
        source = check(locate(settings, node, progress), settings, node, progress, test)
        if sheet:
            from lspsearch.data.sheet import draw

            draw(source, Path(sheet))
    return source


def run(
    study: Name,
    set: Sequence[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> Results:
    """Runs or resumes a search or an ablation. `set` holds KEY.PATH=VALUE changes to the study file.

    `scheduler` is the address of a Dask scheduler. `train` and `val` are torch Datasets of (image, mask), which take
    the place of the study's `data.path`.
    """
    began = monotonic()
    with _planned(study, set, workers, scheduler, train, val, progress, to_run=True) as plan:
        from lspsearch.study import runner

        return runner.run(plan, workers, progress, began)


def dry_run(
    study: Name,
    set: Sequence[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> Estimate:
    """Makes every check that `run` makes, and estimates the study's cost. Stores no result."""
    with _planned(study, set, workers, scheduler, train, val, progress) as plan:
        from lspsearch.study import runner

        return runner.dry_run(plan, workers, progress)


def calibrate(
    study: Name,
    set: Sequence[str] = (),
    *,
    networks: int = 20,
    longer: int = 6,
    workers: int | None = None,
    scheduler: str | None = None,
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> Calibration:
    """Measures the short training's noise, and how well it ranks `networks` against training `longer` times as long."""
    if not (2 <= networks <= 200 and 1 <= longer <= 1000):
        raise UserError(f"networks must be from 2 to 200 and longer from 1 to 1000, not {networks} and {longer}")
    with _planned(study, set, workers, scheduler, train, val, progress) as plan:
        from lspsearch.study import calibrating

        return calibrating.calibrate(plan, networks, longer, workers, progress)


def erf(
    study: Name,
    *trials: int | str,
    set: Sequence[str] = (),
    input: str | None = None,
    scheduler: str | None = None,
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> list[Field]:
    """The effective receptive field of each stage of trained networks: trials by number, or the others by name."""
    with _planned(study, set, None, scheduler, train, val, progress) as plan:
        from lspsearch.study import lookup, runner

        return runner.fields(plan, [str(trial) for trial in trials], lookup.input_size(input), progress)


def results(study: Name, set: Sequence[str] = ()) -> Results:
    """What is stored of a study, finished or not."""
    from lspsearch.analysis.results import load
    from lspsearch.study.lookup import stored_study

    with stored_study(os.fspath(study), set) as stored:
        return load(stored)


def report(*studies: Name | Results, set: Sequence[str] = ()) -> Path:
    """Writes a study's report from stored results, or a comparison of several, and returns the page's path."""
    if not 1 <= len(studies) <= 8:
        raise UserError(f"a report is of 1 to 8 studies, not {len(studies)}")
    found = [_stored(study, set) for study in studies]
    if any((a.name, a.trials) == (b.name, b.trials) for a, b in itertools.combinations(found, 2)):
        raise UserError("a study is named twice, and cannot be compared with itself")
    from lspsearch.reporting import comparison_sections, page, sections

    return page.write(comparison_sections.document(found) if found[1:] else sections.document(found[0]))


def best(
    study: Name | Results,
    set: Sequence[str] = (),
    *,
    max_latency: str | float | None = None,
    max_gflops: str | float | None = None,
    max_params: str | float | None = None,
    out: Name | None = None,
    force: bool = False,
) -> Choice:
    """The most accurate network of a study's front within these limits. `out` is a file for its YAML."""
    from lspsearch.study import choosing

    limits = choosing.limits(latency_ms=max_latency, gflops=max_gflops, params=max_params)
    return choosing.choose(_stored(study, set), limits, Path(out) if out else None, force)


def list_studies(study: Name | None = None, set: Sequence[str] = ()) -> list[Summary]:
    """What lspsearch.db holds, or the database that a study file or `storage` names."""
    from lspsearch.analysis.catalogue import summaries
    from lspsearch.study.lookup import whereabouts

    return summaries(whereabouts(os.fspath(study or ""), set)[1])


def retime(
    study: Name, name: str, set: Sequence[str] = (), *, timings: Name | None = None, progress: Progress = SILENT
) -> Results:
    """Stores a study again under `name`, timed by `profile.*` in `set` or by a CSV file. It trains nothing."""
    from lspsearch.study import retiming

    return retiming.retime(os.fspath(study), name, set, Path(timings) if timings else None, progress)


def bundle(
    study: Name,
    out: Name,
    set: Sequence[str] = (),
    *,
    int8: bool = False,
    force: bool = False,
    progress: Progress = SILENT,
) -> list[Path]:
    """Writes a study's networks as ONNX files with random weights, beside a script that times them. Returns them."""
    from lspsearch.study import bundling

    return bundling.bundle(os.fspath(study), set, Path(out), int8, force, progress)


def profile(
    *networks: Name,
    input: str | Sequence[str] = (),
    classes: int | None = None,
    latency: bool = True,
    stages: bool = False,
    set: Sequence[str] = (),
) -> list[Profile]:
    """The costs of presets, network files, spaces at their defaults, or trials (STUDY:NUMBER), at each input size."""
    from lspsearch.study.lookup import profile_request

    sizes = [input] if isinstance(input, str) else input
    subjects, settings, node = profile_request([os.fspath(network) for network in networks], sizes, classes, set)
    from lspsearch.profiling.latency import bench_for
    from lspsearch.profiling.profile import profile

    bench = bench_for(settings, node) if latency else None
    return [profile(*subject, bench, stages) for subject in subjects]


def show(name: str, set: Sequence[str] = ()) -> str:
    """The YAML of a shipped study, space or preset, or the network of a trial (STUDY:NUMBER)."""
    from lspsearch.study.lookup import yaml_of

    return yaml_of(name, set)


def weights(study: Name, trial: int | str, set: Sequence[str] = ()) -> bytes:
    """The weights of a front trial, by number, or of a baseline or a variant, by name, in the safetensors format."""
    from lspsearch.study.lookup import stored_study, weights_of

    with stored_study(os.fspath(study), set) as stored:
        return weights_of(stored, trial)


def _stored(study: Name | Results, assignments: Sequence[str]) -> Results:
    return results(study, assignments) if isinstance(study, str | os.PathLike) else study


@contextmanager
def _planned(
    name: Name,
    assignments: Sequence[str],
    workers: int | None,
    scheduler: str | None,
    train: Any,
    val: Any,
    progress: Progress,
    to_run: bool = False,
) -> Iterator[AnyPlan]:
    from lspsearch.config.files import override
    from lspsearch.data.folders import in_use
    from lspsearch.data.locating import locate
    from lspsearch.planning.candidates import Candidates
    from lspsearch.planning.config import StudyFile
    from lspsearch.planning.variants import Variants
    from lspsearch.study.lookup import stored_definition

    if workers is not None and workers < 1:
        raise UserError(f"workers must be 1 or more, or None for as many as fit the machine, not {workers}")
    if scheduler and workers:
        raise UserError("--workers counts processes on this machine. With --scheduler, the cluster's are all used.")
    if scheduler and (train is not None or val is not None):
        raise UserError("a cluster's workers read their data from files, so they need data.path in place of a Dataset")
    study = StudyFile.load(os.fspath(name), assignments)
    kind = Variants if study.settings.ablation else Candidates
    asked = kind(study)
    if any(one.has_own_blocks for one in asked.architectures) and study.root.at("training", "delay").value is None:
        # A user's block cannot be bypassed, so with a delay it would train for longer than those it is compared with.
        asked = kind(study := study.with_root(override(study.root, ["training.delay=0"])))
    stored = stored_definition(study, to_run)
    with in_use():
        layout = locate(study.settings.data, study.root.at("data"), progress, train, val)
        from lspsearch.planning.kinds import make_plan
        from lspsearch.planning.placement import pool_for

        with pool_for(study, stored, scheduler, progress) as pool:
            yield make_plan(study, asked, layout, pool, bool(stored), progress)
