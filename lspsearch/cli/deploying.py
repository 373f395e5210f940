"""The commands that take a network to a device."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import lspsearch
from lspsearch.cli.application import Force, Json, Set, Stored, app, resumable

Model = Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote, or an exported ONNX file.")]
Data = Annotated[str | None, Option("--study", help="The study whose data to use. Default: the model's own.")]
Int8 = Annotated[bool, Option("--int8", help="Quantise to 8 bits.")]


@app.command()
def train(
    network: Annotated[str, Argument(metavar="NETWORK", help="A preset, a network file or STUDY:NUMBER.")],
    study: Annotated[str, Option(help="The study whose data to train on.")],
    out: Annotated[Path, Option(help="The model's folder.")],
    set: Set,
    time: Annotated[str | None, Option(help="Take as many steps as fill this time, such as 30m.")] = None,
    init: Annotated[Path | None, Option(metavar="MODEL", help="Start from this model's weights.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train one network in full, or resume that."""
    from lspsearch.cli.progress import ConsoleProgress
    from lspsearch.reporting.text import duration

    with resumable("Any checkpoint is kept"), ConsoleProgress() as progress:
        done = lspsearch.train(network, study, out, set, time=time, init=init, force=force, progress=progress)
    if as_json:
        return _print_json(done)
    print(f"{out}: {done.miou:.1f} validation mIoU after {done.steps:,} steps, in {duration(done.seconds)}.\nNext:")
    print(f"  lspsearch evaluate {shlex.quote(str(out))} --split test")
    print(f"  lspsearch export {shlex.quote(str(out))} --out model.onnx")


@app.command()
def evaluate(
    model: Model,
    set: Set,
    study: Data = None,
    split: Annotated[Literal["val", "test"], Option()] = "val",
    as_json: Json = False,
) -> None:
    """Score a model by the dataset's own protocol."""
    from lspsearch.cli import printing
    from lspsearch.cli.progress import ConsoleProgress
    from lspsearch.reporting.text import figure

    with ConsoleProgress() as progress:
        found = lspsearch.evaluate(model, study, set, split=split, progress=progress)
    if as_json:
        return _print_json(found)
    printing.table(("class", "IoU"), ((name, figure("miou", iou) or "absent") for name, iou in found.class_iou.items()))
    print(*(f"Left out: {line}" for line in found.left_out[:20]), sep="\n")
    print(f"{found.miou:.2f} mIoU and {found.pixel_accuracy:.2f} pixel accuracy, on {found.images:,} {split} images")


@app.command()
def predict(
    model: Model,
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Pictures, or folders of them.")],
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("predictions"),
    force: Force = False,
) -> None:
    """Write masks and overlays."""
    from lspsearch.cli.progress import ConsoleProgress

    with ConsoleProgress() as progress:
        masks = lspsearch.predict(model, *images, out=out, force=force, progress=progress)
    print(f"Masks in {out / 'masks'} and overlays in {out / 'overlays'}: {len(masks):,} of each")


@app.command()
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote.")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    set: Set,
    study: Data = None,
    input: Annotated[str | None, Option(metavar="HxW", help="Default: the size that it was trained at.")] = None,
    int8: Int8 = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, and check it."""
    from lspsearch.cli.progress import ConsoleProgress

    with ConsoleProgress() as progress:
        done = lspsearch.export(model, out, study, set, input=input, int8=int8, force=force, progress=progress)
    if as_json:
        return _print_json(done)
    print(f"Wrote {done.model}, for images of {done.input}, and {done.network}.")
    print(f"In fp32 it agrees with torch on {done.agreement:.3f}% of pixels.")
    if small := done.int8:
        print(
            f"int8 scores {small.miou:.2f} validation mIoU against {small.fp32_miou:.2f}, "
            f"a change of {small.miou - small.fp32_miou:+.2f}.\n"
            f"It takes {small.latency_ms:.3g} ms against {small.fp32_latency_ms:.3g}, so it is {small.speed_ratio:.2f} "
            f"times as fast{', which is slower' * (small.speed_ratio < 1)}, on {small.bench}."
        )


@app.command()
def bundle(
    study: Stored,
    out: Annotated[Path, Option(help="The folder to write.")],
    set: Set,
    int8: Int8 = False,
    force: Force = False,
) -> None:
    """Write a study's networks as ONNX, with a timer for a board."""
    from lspsearch.cli.progress import ConsoleProgress

    with ConsoleProgress() as progress:
        paths = lspsearch.bundle(study, out, set, int8=int8, force=force, progress=progress)
    print(f"{out}: {len(paths)} networks. Run timer.py on the device, and give its timings.csv to `retime --timings`.")


@app.command()
def retime(
    study: Stored,
    name: Annotated[str, Option(help="The name of the new study.")],
    set: Set,
    timings: Annotated[Path | None, Option(metavar="FILE.csv", help="Timings that were taken elsewhere.")] = None,
) -> None:
    """Find a study's front for another runtime or machine, with no training."""
    from lspsearch.cli import printing
    from lspsearch.cli.progress import ConsoleProgress

    with resumable("Finished timings are stored"), ConsoleProgress() as progress:
        results = lspsearch.retime(study, name, set, timings=timings, progress=progress)
    printing.all_rows(results)
    print(f"\nReport: {lspsearch.report(results)}")


def _print_json(result: Any) -> None:
    print(json.dumps(asdict(result), indent=2, default=str))
