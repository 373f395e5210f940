"""ONNX Runtime, with errors for a user. Imports no torch."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lspsearch.config.node import Node
from lspsearch.errors import UserError
from lspsearch.profiling.costs import Bench

if not (find_spec("onnx") and find_spec("onnxruntime")):
    raise UserError(
        "this needs ONNX and ONNX Runtime. Install them with `pip install onnx onnxruntime`, "
        "under Python 3.14 if pip finds no build for yours."
    )

import onnxruntime

from lspsearch.profiling import timer
from lspsearch.profiling.timer import passes as passes


def runtime(provider: str, node: Node) -> str:
    """Its name for a Bench. A provider that is not there is blamed on the node."""
    try:
        timer.require(provider)
    except timer.Unusable as error:
        raise node.error(str(error)) from None
    return f"onnxruntime {onnxruntime.__version__} {provider}"


def on_bench(graph: bytes, bench: Bench) -> Any:
    try:
        return timer.session(graph, bench.provider or "cpu", bench.threads, bench.precision == "int8")
    except timer.Unusable as error:
        raise UserError(f"profile.provider: {error}") from None


def opened(graph: bytes, path: Path) -> Any:
    """On all of the CPU's cores."""
    try:
        return timer.session(graph, "cpu", 0)
    except timer.Unusable as error:
        raise UserError(f"{path}: {error}") from None
