"""A study's networks as a folder that any machine with onnxruntime can time."""

from collections.abc import Sequence
from pathlib import Path

from lspsearch import gate
from lspsearch.config import files
from lspsearch.profiling import graphs, latency, timer  # noqa: F401  # graphs first, which says what to install
from lspsearch.profiling.costs import IN_ONNX
from lspsearch.progress import Progress
from lspsearch.study import lookup, stock


def bundle(
    study: str, assignments: Sequence[str], out: Path, int8: bool, force: bool, progress: Progress
) -> list[Path]:
    settings, _ = lookup.profile_section([*IN_ONNX, *assignments])
    with lookup.stored_study(study, assignments) as stored:
        items = stock.stock(stored, settings.input).values()
    paths = {out / f"{stock.name(item)}{'-int8' * int8}.onnx": item for item in items}
    for path in paths:
        files.require_free(path, force)
    files.write_new(out / "timer.py", Path(timer.__file__).read_text(encoding="utf-8"), force)
    with gate.working() as give_way, progress.bar("Exporting", len(paths)) as advance:
        for path, (architecture, classes, size) in paths.items():
            give_way()
            network = latency.folded(architecture, classes)
            files.write_whole(path, latency.graph(network, size, int8, settings.provider or "cpu"))
            advance(1)
    return list(paths)
