"""All the costs of one network, outside any study."""

from dataclasses import asdict, dataclass

from lspsearch import devices
from lspsearch.config.settings import Size
from lspsearch.errors import TrialFailure, UserError
from lspsearch.profiling import anchor, counts, latency, memory
from lspsearch.profiling.costs import Bench
from lspsearch.profiling.stages import Stage, stages
from lspsearch.space.architecture import Architecture


@dataclass(frozen=True)
class Profile:
    network: str
    architecture: str
    input: str
    classes: int
    params: int
    gflops: float
    gflops_thop: float
    receptive_field: int
    stages: list[Stage]
    """Empty unless they were asked for."""
    peak_memory_mb: float | None = None
    fps: float | None = None
    latency_ms: float | None = None
    latency_iqr_ms: float | None = None
    latency_raw_ms: float | None = None
    """The plain median, with the machine's drift left in."""
    bench: Bench | None = None


def profile(
    name: str, architecture: Architecture, classes: int, size: Size, bench: Bench | None, by_stage: bool
) -> Profile:
    try:
        with devices.memory_failures(f"profiling {name} at {size}"):
            counted = asdict(counts.count(architecture, classes, size))
            counted["gflops_thop"] = counts.thop_flops(architecture, classes, size) / 1e9
            counted["stages"] = stages(architecture, classes, size, bench) if by_stage else []
            if bench:
                counted["peak_memory_mb"] = memory.peak_mb(latency.folded(architecture, classes), size, bench.precision)
            timing = latency.measure(architecture, classes, size, bench, patience=3) if bench else None
    except TrialFailure as failure:
        raise UserError(str(failure)) from None
    if bench and timing:
        scale = anchor.reference_ms(bench, size, timing.reference_ms)
        counted |= {
            "latency_ms": timing.ratio * scale,
            "fps": 1000 / (timing.ratio * scale),
            "latency_iqr_ms": timing.ratio_iqr * scale,
            "latency_raw_ms": timing.median_ms,
            "bench": bench,
        }
    return Profile(name, architecture.digest, str(size), classes, **counted)
