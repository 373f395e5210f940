"""What a cluster's worker must show before it gets a study's jobs. These run on the worker."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lspsearch import devices, gate, pulse
from lspsearch.config.files import argument
from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.data import cache, checking, locating
from lspsearch.data.settings import DataSettings
from lspsearch.errors import UserError
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench, ProfileSettings
from lspsearch.progress import Progress
from lspsearch.training.recipe import Compute

DATA = "LSPSEARCH_DATA"


class _Beating(Progress):
    @contextmanager
    def bar(self, title: str, total: int | None) -> Iterator[Callable[[int], None]]:
        yield lambda count: pulse.beat()


def has_data(section: Node, fingerprint: str, sizes: list[Size]) -> None:
    """Decodes it too."""
    if elsewhere := os.environ.get(DATA):
        section = section.holding(section.value | {"path": Node(elsewhere, DATA, "", Path())})
    settings = section.parse(DataSettings)
    source = checking.check(locating.locate(settings, section, _Beating()), settings, section, _Beating())
    if source.fingerprint != fingerprint:
        raise UserError(
            f"its data in {source.root} is not the driver's: the fingerprint is {source.fingerprint}, not {fingerprint}"
        )
    for size in sizes:
        cache.prepare(source, size, _Beating())


def can_train(compute: Compute) -> None:
    with gate.working():
        devices.choose(compute.device, argument(""))
        if (compute.device, compute.precision) == ("cuda", "bf16") and devices.training_precision("cuda") != "bf16":
            raise UserError(f"its {devices.name('cuda')} has no bf16, in which the study trains")


def is_bench(settings: ProfileSettings, node: Node, wanted: Bench, hardware_alone: bool = False) -> None:
    own = latency.bench_for(settings, node)
    if own.device_name != wanted.device_name if hardware_alone else own != wanted:
        raise UserError(f"it would time on {own}, and the study's timings are from {wanted}")
