"""Modules as ONNX graphs, in fp32 or int8."""

import io
import logging
import re
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lspsearch.config.settings import Size
from lspsearch.data.batches import network_input
from lspsearch.errors import UserError
from lspsearch.profiling import sessions  # noqa: F401  # it says how to install what is imported next

# isort: split
import onnx
from onnxruntime import quantization

OPSET = 13
"""The first with int8 by the channel, so that the old runtimes of boards can read it."""
_QUANTISED = [
    "Conv",
    "Add",
    "Mul",
    "Relu",
    "Sigmoid",
    "Concat",
    "Split",
    "Slice",
    "Resize",
    "AveragePool",
    "GlobalAveragePool",
]


def of_network(network: nn.Module, size: Size) -> bytes:
    """From `image`, uint8 RGB of (1, height, width, 3), to `logits` of (1, classes, height, width)."""
    return of_module(_OfImages(network), [torch.zeros(1, *size, 3, dtype=torch.uint8)], ["image"])


@torch.no_grad()
def of_module(module: nn.Module, examples: Sequence[Tensor], names: Sequence[str] | None = None) -> bytes:
    """For inputs of these shapes alone. torch's newer exporter is made for later opsets than boards can read."""
    file: Any = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                _Portable(module).eval(),
                tuple(examples),
                file,
                input_names=names,
                output_names=["logits"],
                opset_version=OPSET,
                dynamo=False,
            )
    except torch.onnx.errors.OnnxExporterError as error:
        cause = re.split(r"\.\s|\s+\[Caused", str(error))[0]
        raise UserError(f"a block cannot be written as ONNX: {cause}. Build it from plainer operators.") from None
    return file.getvalue()


def quantised(graph: bytes, samples: Iterable[Sequence[np.ndarray]], symmetric: bool) -> bytes:
    """Weights by the channel, and activations by their range on the samples. TensorRT needs `symmetric`."""
    model = onnx.load_model_from_string(graph)
    names = [one.name for one in model.graph.input]
    feeds = (dict(zip(names, sample, strict=True)) for sample in samples)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(feeds, None)

    # What follows the last convolution stays in fp32: rounded logits would tie, and so move the borders.
    last = max(n for n, node in enumerate(model.graph.node) if node.op_type == "Conv")
    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)  # it advises a preparation that the exporter has made already
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                model,
                path := Path(folder, "int8.onnx"),
                Reader(),
                op_types_to_quantize=_QUANTISED,
                nodes_to_exclude=[node.name for node in model.graph.node[last + 1 :]],
                per_channel=True,
                activation_type=quantization.QuantType.QInt8 if symmetric else quantization.QuantType.QUInt8,
                extra_options={
                    "ActivationSymmetric": symmetric,
                    "QuantizeBias": not symmetric,
                    "CalibMovingAverage": True,
                },
            )
            return path.read_bytes()
    finally:
        logging.disable(silenced)


def with_metadata(graph: bytes, key: str, text: str) -> bytes:
    model = onnx.load_model_from_string(graph)
    onnx.helper.set_model_props(model, {key: text})
    return model.SerializeToString()


class _OfImages(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network(network_input(image.float()))  # TensorRT can do nothing with uint8 but convert it


class _Portable(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> Tensor:
        # The exporter has just turned this on, and would print the whole graph to stdout if it failed.
        torch._C._jit_set_onnx_log_enabled(False)
        with _PoolingByMatrices():
            return self.module(*inputs)


class _PoolingByMatrices(TorchFunctionMode):
    """ONNX has no pooling into bins of unequal sizes."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **kwargs or {})
        if func is not nn.functional.adaptive_avg_pool2d or output.shape[2:] == (1, 1):
            return output
        sides = zip(args[0].shape[2:], output.shape[2:], strict=True)
        down, across = (torch.from_numpy(_bins(int(old), int(new))) for old, new in sides)
        return down @ args[0] @ across.T


def _bins(old: int, new: int) -> np.ndarray:
    places, bins = np.arange(old), np.arange(new)[:, None]
    inside = (places >= bins * old // new) & (places < -(-(bins + 1) * old // new))
    return (inside / inside.sum(1, keepdims=True)).astype(np.float32)
