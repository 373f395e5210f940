"""Writes a commented study file for a dataset."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from lspsearch.config.files import require_free, write_new
from lspsearch.config.node import Node
from lspsearch.config.settings import Milliseconds, Seconds
from lspsearch.data.checking import check
from lspsearch.data.guessing import GUESSED
from lspsearch.data.labels import IGNORE
from lspsearch.data.locating import locate
from lspsearch.data.settings import ReadSettings
from lspsearch.data.source import Source
from lspsearch.data.tables import COLOUR, code_text
from lspsearch.errors import UserError
from lspsearch.planning.config import data_section
from lspsearch.progress import Progress
from lspsearch.training.recipe import sided


def init(
    data: str,
    out: Path,
    time: str,
    max_latency: str | float | None,
    format: str | None,
    assignments: Sequence[str],
    force: bool,
    progress: Progress,
) -> Source:
    require_free(out, force)
    if not Path(data).expanduser().is_dir():
        raise UserError(f"there is no folder at {Path(data).absolute()}")
    seconds = Node(time, "--time", "", Path()).convert(TypeAdapter[float](Seconds))
    limit = Node(max_latency, "--max-latency", "", Path())
    latency_ms = None if max_latency is None else limit.convert(TypeAdapter[float](Milliseconds))
    node = data_section(data, format, assignments)
    settings = node.parse(ReadSettings)
    source = check(locate(settings, node, progress), settings, node, progress)
    source.require_labels()
    from lspsearch.planning.sizing import fit

    progress.note("Timing a few training steps, to size the study")
    sizing = fit(source, seconds, limit, latency_ms)
    one_sided = sided(source.classes)
    lines = [
        f"# Run or resume with: lspsearch run {_scalar(out.name)}",
        f"name: {_scalar(source.root.resolve().name[:100] or 'study')}",
        f"space: {sizing.space}  # to edit it, save `lspsearch show {sizing.space}` and name that file",
        "",
        "data:",
        *textwrap.indent("\n".join(_data_lines(source, node, out)), "  ").splitlines(),
        f"  size: {sizing.size}  # HEIGHTxWIDTH at which networks are trained, scored and timed",
        "",
        "training:",
        f"  steps: {sizing.steps}",
        f"  flip: false  # mirroring would corrupt the class {_scalar(one_sided)}"
        if one_sided
        else "  flip: true  # mirrors half of the pictures; make it false if any classes differ by left and right",
        "",
        "objectives: [miou, latency_ms]",
        f"profile: {{device: {sizing.bench.device}, threads: 1}}  # latency is measured on {sizing.bench}",
        f"limits: {{latency_ms: {latency_ms:g}}}  # on that device"
        if latency_ms
        else "# limits: {latency_ms: 20, params: 1M}",
        f"baselines: [{', '.join(sizing.baselines)}]",
        "",
        "search:  # ends at whichever comes first; raise them and run again to go on",
        f"  trials: {sizing.trials}",
        f"  time: {_scalar(time)}  # this covers training the front again on fresh seeds",
    ]
    write_new(out, "\n".join(lines) + "\n", force)
    return source


def _data_lines(source: Source, node: Node, out: Path) -> Iterator[str]:
    labels, given = source.labels, node.mapping()
    yield f"path: {_scalar(_seen_from(out, source.root))}"
    yield f"format: {source.format}"
    for key, setting in given.items():
        if key not in ("path", "format", "ignore"):
            is_file = key == "classes" and isinstance(setting.value, str)
            yield f"{key}: {_flow(_seen_from(out, setting.path()) if is_file else setting.plain())}"
    ignored = given["ignore"].plain() if "ignore" in given else []
    if labels.origin == GUESSED:
        yield "classes:  # the masks' values, with made-up names; give two values one name to merge them"
        for index, name in enumerate(source.classes):
            yield from (f"  {code_text(code)}: {_scalar(name)}" for code in labels.stored_as(index))
        ignored = [_spelled(code) for code in labels.stored_as(IGNORE)]
    for code in labels.doubtful():
        name = _flow(source.classes[labels.mapping[code]])
        yield f"# The files cannot tell whether {code_text(code)} is a class or means 'not labelled'."
        yield f"# It is scored, as {name}. To leave it out, add {_flow(_spelled(code))} to `ignore`."
    yield f"ignore: {_flow(ignored)}  # more values, colours or names that are neither trained on nor scored"
    settled = {
        "grouping": (source.grouping, "how CamVid's 32 colours become 11 classes; or mathworks, or strict"),
        "intensity": (source.intensity and list(source.intensity), "the values of black and white in deep images"),
    }
    for key, (value, comment) in settled.items():
        if value and key not in given:
            yield f"{key}: {value}  # {comment}"
    for note in (note for note in source.notes if note.startswith("There is no val split")):
        yield from textwrap.wrap(f"{note}.", 110, initial_indent="# ", subsequent_indent="# ")
        if "group_by" not in given:
            yield "# group_by: '^(patient\\d+)'  # files whose paths give the same match stay on one side"


def _seen_from(out: Path, path: Path) -> str:
    """Relative if it lies under the study file's folder, so that the two can move together."""
    path, folder = path.resolve(), out.resolve().parent
    shown = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return f"./{shown}" if shown.startswith("~") else shown


def _scalar(text: str) -> str:
    """Without quotes where YAML reads it back as the same text."""
    plain = re.fullmatch(r"([1-9]\d*[smhd]|[^\W\d_]|/)([\w./ -]*\w)?", text)
    return text if plain and text.lower() not in ("true", "false", "null") else _flow(text)


def _spelled(code: int) -> int | str:
    return code if code < COLOUR else code_text(code)


def _flow(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
