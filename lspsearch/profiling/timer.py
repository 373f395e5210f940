"""Times every ONNX file in this folder, and writes timings.csv for `lspsearch retime --timings`.

    python3 timer.py [--provider cpu|cuda|tensorrt|openvino] [--threads N] [--device NAME]

It needs only onnxruntime, with the numpy that comes with it, and Python 3.6 or later.
"""

import argparse
import csv
import platform
import sys
import time
from pathlib import Path
from typing import Any, Callable, List

import numpy as np
import onnxruntime

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}
WARM_UP, PASSES, SECONDS = 10, 30, 1.0


class Unusable(Exception):
    """The provider cannot run the whole network."""


def require(provider: str) -> None:
    if PROVIDERS[provider] not in onnxruntime.get_available_providers():
        found = [name for name in PROVIDERS if PROVIDERS[name] in onnxruntime.get_available_providers()]
        raise Unusable(f"this onnxruntime has no {provider} provider. It has: {', '.join(found)}.")


def session(graph: bytes, provider: str, threads: int, int8: bool = False) -> Any:
    """Left to itself, onnxruntime gives the CPU whatever a provider cannot run, and the timing would be the CPU's."""
    require(provider)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(provider != "cpu")))
    settings = {"trt_int8_enable": "1"} if int8 and provider == "tensorrt" else {}
    try:
        made = onnxruntime.InferenceSession(graph, options, [PROVIDERS[provider]], [settings], enable_fallback=0)
    except Exception as error:  # its errors share no other base
        raise Unusable(f"the {provider} provider cannot run it: {error}") from None
    if made.get_providers()[0] != PROVIDERS[provider]:
        raise Unusable(f"the {provider} provider did not start, and onnxruntime fell back to the CPU")
    made.disable_fallback()
    return made


def passes(made: Any) -> Callable[[], float]:
    """What runs it once, and returns the milliseconds that took."""
    kinds = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}
    feed = {one.name: np.ones(one.shape, kinds[one.type]) for one in made.get_inputs()}

    def run() -> float:
        start = time.perf_counter()
        made.run(None, feed)
        return (time.perf_counter() - start) * 1e3

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description="Times every ONNX file in this folder, and writes timings.csv.")
    parser.add_argument("--provider", choices=list(PROVIDERS), default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default=platform.machine(), help="what the reports will call this machine")
    asked, folder = parser.parse_args(), Path(__file__).parent
    rows: List[List[Any]] = [["network", "latency_ms", "latency_iqr_ms", "device", "runtime", "precision", "threads"]]
    for path in sorted(folder.glob("*.onnx")):
        int8 = path.stem.endswith("int8")
        try:
            run = passes(session(path.read_bytes(), asked.provider, asked.threads, int8))
        except Unusable as error:
            sys.exit(f"{path.name}: {error}")
        usual_ms = min(run() for _ in range(WARM_UP))
        times = [run() for _ in range(max(PASSES, int(1e3 * SECONDS / usual_ms)))]
        low, middle, high = np.percentile(times, (25, 50, 75)).tolist()
        print(f"{path.name}: {middle:.3f} ms", flush=True)
        bench = [asked.device, f"onnxruntime {onnxruntime.__version__} {asked.provider}", "int8" if int8 else "fp32"]
        rows.append([path.name, middle, high - low, *bench, asked.threads])
    with (folder / "timings.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
