"""What ONNX Runtime adds to a trial's timing: python -m benchmarks.export

The ratios are of the limit, 3 s, to the most that it added for any of eight networks of `lightseg-small`.
"""

import statistics

from benchmarks.common import BENCH, SIZE, drawn, finish, timed
from benchmarks.plain import CLASSES
from lspsearch import devices
from lspsearch.config.files import argument
from lspsearch.profiling import latency
from lspsearch.profiling.costs import ProfileSettings


def main():
    [first, *networks], ratios = drawn("lightseg-small", 9), {}
    for precision in ("fp32", "int8"):
        bench = latency.bench_for(ProfileSettings(runtime="onnxruntime", precision=precision), argument(""))
        with devices.threads(1):
            latency.deployed(first, CLASSES, SIZE, bench)  # a worker loads the libraries once
            pairs = [[timed(latency.deployed, one, CLASSES, SIZE, b)[1] for b in (bench, BENCH)] for one in networks]
        added = [ours - plain for ours, plain in pairs]
        print(f"{precision}: {statistics.fmean(added):.2f} s on average, and {max(added):.2f} s at most")
        ratios[precision] = 3 / max(added)
    finish(ratios)


if __name__ == "__main__":
    main()
