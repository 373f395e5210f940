"""The steps before the late blocks join, which a process takes once for all networks that differ only in those."""

from collections.abc import Callable, Hashable

from torch import Tensor

from lspsearch.space.architecture import Architecture
from lspsearch.training import checkpoints
from lspsearch.training.fitting import Fitting
from lspsearch.training.recipe import LOSS_STEPS

_MAX_BYTES = 64 << 20
_kept: dict[Hashable, tuple[dict[str, Tensor], str]] = {}
"""The most recently used comes last."""


def fit(fitting: Fitting, architecture: Architecture, give_way: Callable[[], None]) -> None:
    """Trains a new network to the end. The weights are the same, bit for bit, whether or not its opening was kept."""
    # A user's block may hold state that no checkpoint shows.
    steps = 0 if architecture.has_own_blocks else fitting.joining // LOSS_STEPS * LOSS_STEPS
    key = (architecture.opening(), fitting.cache.folder, fitting.recipe, fitting.compute, fitting.seed)
    if steps and key in _kept:
        tensors, notes = _kept[key] = _kept.pop(key)
        checkpoints.restore(fitting, checkpoints.state(fitting)[0] | tensors, notes)
        fitting.durations = [0.0] * steps
    for _ in fitting.runs(give_way):
        if fitting.done == steps:
            _keep(key, fitting)


def _keep(key: Hashable, fitting: Fitting) -> None:
    tensors, notes = checkpoints.state(fitting)
    late = tuple(f"weights {name}." for name, part in fitting.whole.named_modules() if part in fitting.late_parts)
    _kept[key] = {name: t.to("cpu", copy=True) for name, t in tensors.items() if not name.startswith(late)}, notes
    while sum(tensor.nbytes for kept, _ in _kept.values() for tensor in kept.values()) > _MAX_BYTES:
        del _kept[next(iter(_kept))]
