"""Torch devices and precisions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from lspsearch import machine
from lspsearch.config.node import Node
from lspsearch.errors import TrialFailure

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose(device: str, node: Node) -> str:
    """Turns 'auto' into a device. One that is not there is blamed on the node."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise node.error(f"torch {torch.__version__} finds no CUDA device here. Valid choices: auto, cpu.")
    return device


def name(device: str) -> str:
    return torch.cuda.get_device_name() if device == "cuda" else machine.processor_name()


def gpus(device: str) -> int:
    return torch.cuda.device_count() if device == "cuda" else 0


def use_gpu(index: int) -> None:
    """Makes it the one that "cuda" means in this process."""
    torch.cuda.set_device(index)


def named(device: str, wanted: str) -> AbstractContextManager[Any]:
    """Moves to a GPU of that model if this process's own is of another, as it may be in a machine with several."""
    alike = [index for index in range(gpus(device)) if torch.cuda.get_device_name(index) == wanted]
    return torch.cuda.device(alike[0]) if alike and name(device) != wanted else nullcontext()


def training_precision(device: str) -> str:
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if machine.processor_has_bf16() else "fp32"


def autocast(device: str, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(device, DTYPES[precision]) if precision != "fp32" else torch.autocast(device, enabled=False)


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def seed(device: str, number: int) -> None:
    torch.default_generator.manual_seed(number)
    if device == "cuda":
        torch.cuda.manual_seed(number)


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """Holds cuDNN to the algorithms that give one result. The caller's choice and random state are put back."""
    cudnn = torch.backends.cudnn
    before, (cudnn.deterministic, cudnn.benchmark) = (cudnn.deterministic, cudnn.benchmark), (True, False)
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
            yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def memory_failures(activity: str) -> Iterator[None]:
    """Turns running out of memory, which torch reports in several ways, into a TrialFailure."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        signs = ("allocate memory", "not enough memory", "out of memory", "bad_alloc", "could not create a primitive")
        if not isinstance(error, MemoryError) and not any(sign in str(error) for sign in signs):
            raise
        raise TrialFailure(f"out of memory while {activity}") from None
