"""Torch devices and precisions."""

from contextlib import AbstractContextManager
from typing import Any

import torch

from lspsearch import machine

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose(device: str) -> str:
    """Turns 'auto' into a device, and raises ValueError for one that is not there."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"torch {torch.__version__} finds no CUDA device here. Valid choices: auto, cpu.")
    return device


def name(device: str) -> str:
    return torch.cuda.get_device_name() if device == "cuda" else machine.processor_name()


def training_precision(device: str) -> str:
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if machine.processor_has_bf16() else "fp32"


def autocast(device: str, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(device, DTYPES[precision]) if precision != "fp32" else torch.autocast(device, enabled=False)


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()
