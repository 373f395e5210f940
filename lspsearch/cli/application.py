"""The application, and the options that commands share."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Architecture search and ablation for real-time semantic segmentation. Try: lspsearch run quickstart",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Study = Annotated[str, Argument(metavar="STUDY", help="A study file, or the name of a shipped study.")]
Stored = Annotated[str, Argument(metavar="STUDY", help="A study file, or the name of a shipped or stored study.")]
Database = Annotated[str | None, Argument(metavar="[STUDY]", help="A study file that names the database.")]
Set = Annotated[
    list[str],
    Option(
        "--set",
        metavar="KEY.PATH=VALUE",
        help="Change a setting. May be repeated.",
        default_factory=list,
        show_default=False,
    ),
]


DataFormat = Annotated[str | None, Option(help="The dataset's layout, if it is not detected rightly.")]
Workers = Annotated[int | None, Option(min=1, help="Trainings at a time. Default: what fits the machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers.")]
Force = Annotated[bool, Option("--force", help="Replace what is there.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("lspsearch"))
        raise typer.Exit


@contextmanager
def resumable(kept: str = "Finished trainings are stored") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. {kept}, and the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    from lspsearch.machine import keep_freed_memory

    keep_freed_memory()
    gc.set_threshold(50_000)  # at the default, collecting takes a fifth of a report's time
