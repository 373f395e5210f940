"""The commands. Each imports what it prints with when it runs, so that --help stays quick."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from lspsearch import api
from lspsearch.cli.application import (
    Database,
    DataFormat,
    Force,
    Json,
    Scheduler,
    Set,
    Stored,
    Study,
    Workers,
    app,
    resumable,
)
from lspsearch.errors import UserError


@app.command()
def init(
    data: Annotated[str, Argument(metavar="DATA", help="A dataset's folder.")],
    set: Set,
    out: Annotated[Path, Option(help="The study file to write.")] = Path("study.yaml"),
    time: Annotated[str, Option(help="How long the study should take on this machine.")] = "20m",
    max_latency: Annotated[str | None, Option(metavar="MS", help="A limit on latency, on this machine.")] = None,
    format: DataFormat = None,
    force: Force = False,
) -> None:
    """Write a study file for a dataset."""
    from lspsearch.cli import datasets
    from lspsearch.cli.progress import ConsoleProgress

    with ConsoleProgress() as progress:
        source = api.init(
            data, out, time=time, max_latency=max_latency, format=format, set=set, force=force, progress=progress
        )
    datasets.drafted(source, out)


@app.command()
def run(
    study: Study,
    set: Set,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything and estimate the cost.")] = False,
) -> None:
    """Run or resume a search or an ablation, then write its report."""
    from lspsearch.cli import printing
    from lspsearch.cli.progress import ConsoleProgress

    if dry_run:
        with ConsoleProgress() as progress:
            estimate = api.dry_run(study, set, workers=workers, scheduler=scheduler, progress=progress)
        printing.estimate(estimate)
        return
    with resumable(), ConsoleProgress() as progress:
        results = api.run(study, set, workers=workers, scheduler=scheduler, progress=progress)
    printing.closing(results, api.report(results), study, set)


@app.command()
def calibrate(
    study: Study,
    set: Set,
    networks: Annotated[int, Option(help="How many networks to rank.")] = 20,
    longer: Annotated[int, Option(help="How many times the study's steps the long training takes.")] = 6,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure the short training's noise, and how well it ranks."""
    from lspsearch.cli import printing
    from lspsearch.cli.progress import ConsoleProgress

    with resumable(), ConsoleProgress() as progress:
        found = api.calibrate(
            study, set, networks=networks, longer=longer, workers=workers, scheduler=scheduler, progress=progress
        )
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        printing.calibration(found)


@app.command()
def erf(
    study: Study,
    set: Set,
    trials: Annotated[
        list[str] | None, Argument(metavar="[TRIAL]...", help="Numbers, or names of baselines and variants.")
    ] = None,
    input: Annotated[str | None, Option(metavar="HxW", help="Default: twice the study's size.")] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Draw the effective receptive field of each stage."""
    from lspsearch.cli import printing
    from lspsearch.cli.progress import ConsoleProgress
    from lspsearch.study.lookup import whereabouts

    with ConsoleProgress() as progress:
        fields = api.erf(study, *trials or (), set=set, input=input, scheduler=scheduler, progress=progress)
    from lspsearch import figures
    from lspsearch.reporting import page, tables

    path = page.write_figure(whereabouts(study, set)[0], "erf", figures.receptive_fields(fields))
    if as_json:
        print(json.dumps([field.figures() for field in fields], indent=2))
    else:
        printing.table(*tables.receptive_fields(fields))
    print(f"Picture: {path}", file=sys.stderr)


@app.command()
def results(
    study: Stored,
    set: Set,
    format: Annotated[Literal["table", "csv", "json"], Option()] = "table",
    baselines: Annotated[bool, Option("--baselines", help="Add the baselines' rows to CSV and JSON.")] = False,
    effects: Annotated[bool, Option("--effects", help="Give a grid's effects in CSV and JSON.")] = False,
) -> None:
    """Print one row a trial."""
    from lspsearch.cli import printing
    from lspsearch.reporting import text

    found = api.results(study, set)
    ablation = found.ablation
    if effects and not (ablation and ablation.design.grid):
        raise UserError(f"--effects needs an ablation that crosses two or more factors, which '{found.name}' is not")
    if format == "table":
        printing.all_rows(found)
    elif effects and ablation:
        print(text.as_json(ablation.effects) if format == "json" else text.as_csv(ablation.frame()))
    else:
        rows = found.trials + (found.baselines if baselines else [])
        print(text.as_json(rows) if format == "json" else text.as_csv(found.frame(baselines)))


@app.command()
def report(
    studies: Annotated[list[str], Argument(metavar="STUDY...", help="Study files, or names of stored studies.")],
    set: Set,
) -> None:
    """Rebuild a study's report from its stored results, or compare studies."""
    from lspsearch.analysis.comparison import differences
    from lspsearch.reporting.sentences import comparability

    found = [api.results(study, set) for study in studies]
    print(api.report(*found))
    if found[1:]:
        print(*comparability(differences(found)), sep="\n", file=sys.stderr)


@app.command()
def best(
    study: Stored,
    set: Set,
    max_latency: Annotated[str | None, Option(metavar="MS")] = None,
    max_gflops: Annotated[str | None, Option(metavar="GFLOPS")] = None,
    max_params: Annotated[str | None, Option(metavar="COUNT", help="Such as 250k or 1.5M.")] = None,
    out: Annotated[Path | None, Option(help="The file to write. Default: standard output.")] = None,
    force: Force = False,
) -> None:
    """Pick the most accurate network within limits, and write its YAML."""
    chosen = api.best(
        study, set, max_latency=max_latency, max_gflops=max_gflops, max_params=max_params, out=out, force=force
    )
    print(*chosen.remarks, sep="\n", file=sys.stderr)
    print(f"{out}\n" if out else chosen.yaml, end="")


@app.command()
def studies(set: Set, study: Database = None, as_json: Json = False) -> None:
    """List the studies in a database."""
    from lspsearch.cli import printing
    from lspsearch.reporting import tables, text

    found = api.list_studies(study, set)
    if as_json:
        print(text.as_json(found))
    else:
        printing.table(*tables.studies(found))


@app.command()
def dashboard(
    set: Set,
    study: Database = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
) -> None:
    """Serve Optuna's dashboard to this machine."""
    from lspsearch.reporting.dashboard import serve
    from lspsearch.study.lookup import whereabouts

    with suppress(KeyboardInterrupt):
        serve(whereabouts(study, set)[1], port, lambda url: print(f"Dashboard at {url} (Ctrl-C stops it)", flush=True))


@app.command()
def profile(
    networks: Annotated[list[str], Argument(metavar="NETWORK...", help="Presets, network files or STUDY:NUMBER.")],
    set: Set,
    input: Annotated[
        list[str] | None, Option(metavar="HxW", help="May be repeated. Default: a trial's own, or 360x480.")
    ] = None,
    classes: Annotated[int | None, Option(help="Default: a trial's own, or 19.")] = None,
    no_latency: Annotated[bool, Option("--no-latency", help="Only count.")] = False,
    stages: Annotated[bool, Option("--stages", help="Add a table by stage.")] = False,
    as_json: Json = False,
) -> None:
    """Compare the costs of networks."""
    from lspsearch.cli import printing

    profiles = api.profile(
        *networks, input=input or (), classes=classes, latency=not no_latency, stages=stages, set=set
    )
    if as_json:
        print(json.dumps([asdict(one) for one in profiles], indent=2))
    else:
        printing.profiles(profiles)


@app.command()
def show(
    set: Set,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A shipped file, or STUDY:NUMBER.")] = None,
) -> None:
    """Print a shipped file or a trial as YAML.

    With no name, list what is shipped.
    """
    from lspsearch.config.files import shipped

    if name:
        print(api.show(name, set), end="")
    else:
        print(f"Studies: {', '.join(shipped('studies'))}\nSpaces and presets: {', '.join(shipped('spaces'))}")


data_app = typer.Typer(help="Look into a dataset.", no_args_is_help=True, rich_markup_mode=None)
cache_app = typer.Typer(help="List or clear the decoded datasets.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(data_app, name="data")
app.add_typer(cache_app, name="cache")


@data_app.command("check")
def data_check(
    data: Annotated[str, Argument(metavar="DATA", help="A dataset's folder, or a study.")],
    set: Set,
    format: DataFormat = None,
    test: Annotated[bool, Option("--test", help="Read the test split too.")] = False,
    as_json: Json = False,
) -> None:
    """Show how a dataset will be read, and draw an overlay sheet."""
    from lspsearch.cli import datasets
    from lspsearch.cli.progress import ConsoleProgress

    sheet = Path("reports", f"{Path(data).resolve().stem}-overlays.png")
    with ConsoleProgress() as progress:
        source = api.check_data(data, format=format, set=set, test=test, sheet=sheet, progress=progress)
    if as_json:
        print(json.dumps(datasets.as_data(source) | {"sheet": str(sheet)}, indent=2))
    else:
        datasets.checked(source, sheet)


@cache_app.command("list")
def cache_list() -> None:
    """Show what the cache holds."""
    from lspsearch.cli import datasets
    from lspsearch.data import folders

    datasets.cache(folders.entries(), "In the cache")


@cache_app.command("clear")
def cache_clear(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Entries, or kinds such as 'decoded'.")
    ] = None,
) -> None:
    """Remove entries, or all of them. They are made again when needed."""
    from lspsearch.cli import datasets
    from lspsearch.data import folders

    datasets.cache(folders.clear(names or []), "Removed")
