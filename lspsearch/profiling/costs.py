"""What profiling needs and what it finds. Imports no torch."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from pydantic import Field, model_validator

from lspsearch.config.settings import ImageSize, Positive, SettingError, Settings, Size
from lspsearch.keys import content_key

METHOD = 1
"""Part of every stored timing's key. Raise it with any change that moves a timing's expected ratio."""

COSTS = {"latency_ms": "Latency (ms)", "gflops": "GFLOPs", "params": "Parameters"}

DEVICES = {"cpu": "cpu", "openvino": "cpu", "cuda": "cuda", "tensorrt": "cuda"}
"""What each of ONNX Runtime's providers runs on."""

IN_ONNX = ("profile.runtime=onnxruntime", "profile.precision=fp32", "profile.device=auto")
"""What the commands that write ONNX assume, whatever a study timed."""

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]
Threads = Annotated[Positive, Field(le=1024)]


class ProfileSettings(Settings):
    runtime: Literal["torch", "onnxruntime"] = "torch"
    provider: Literal["cpu", "cuda", "tensorrt", "openvino"] | None = None
    device: Device = "auto"
    precision: Literal[Precision, "int8"] = "auto"
    threads: Threads = 1
    input: ImageSize | None = None

    @model_validator(mode="after")
    def _consistent(self) -> ProfileSettings:
        precisions = ("fp32", "bf16", "fp16") if self.runtime == "torch" else ("fp32", "int8")
        if self.precision not in ("auto", *precisions):
            raise SettingError("precision", f"profile.runtime {self.runtime} has {', '.join(precisions)}")
        if self.provider and self.runtime == "torch":
            raise SettingError("provider", "belongs to `runtime: onnxruntime`")
        if self.provider and self.device not in ("auto", DEVICES[self.provider]):
            raise SettingError("provider", f"{self.provider} does not run on profile.device {self.device}")
        return self

    def size_for(self, trained_at: Size) -> Size:
        return self.input or trained_at


@dataclass(frozen=True)
class Bench:
    """What a latency was measured on. Latencies from different benches are never compared."""

    device: str
    device_name: str
    runtime: str
    precision: str
    threads: int

    @property
    def key(self) -> str:
        return content_key(METHOD, asdict(self))

    @property
    def provider(self) -> str | None:
        """ONNX Runtime's. None for torch."""
        return self.runtime.split()[-1] if self.runtime.startswith("onnxruntime") else None

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' if self.threads > 1 else ''}"
        return ", ".join(filter(None, (self.device_name, self.runtime, self.precision, threads * bool(self.threads))))


@dataclass(frozen=True)
class Counts:
    params: int
    gflops: float
    receptive_field: int


@dataclass(frozen=True)
class Timing:
    """A network timed in turns with a fixed reference network, so that the machine's drift cancels."""

    ratio: float
    """The median, over the quieter turns, of the network's time over the reference's."""
    ratio_iqr: float
    median_ms: float
    """The network's own median, as the clock gave it."""
    reference_ms: float
    passes: int
