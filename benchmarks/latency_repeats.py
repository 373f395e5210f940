"""How well latencies repeat: python -m benchmarks.latency_repeats

Ten separate `profile` commands, from an empty cache; then the same networks in a study with one worker and with two.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile

NETWORKS = ["lightseg-cpu", "dsnet-cpu", "lightseg-base"]


def lspsearch(folder, *arguments):
    environment = os.environ | {"XDG_CACHE_HOME": folder}
    command = [sys.executable, "-m", "lspsearch", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True).stdout


def variation(values):
    return statistics.stdev(values) / statistics.fmean(values)


def main():
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        options = ["--input", "180x240", "--classes", "11", "--json"]
        runs = [json.loads(lspsearch(folder, "profile", *NETWORKS, *options)) for _ in range(10)]
        for name, repeats in zip(NETWORKS, zip(*runs, strict=True), strict=True):
            kept, raw = ([repeat[key] for repeat in repeats] for key in ("latency_ms", "latency_raw_ms"))
            print(f"{name}: {statistics.fmean(kept):.2f} ms, CV {variation(kept):.1%} (plain: {variation(raw):.1%})")
            ratios[f"CV of {name}"] = round(variation(kept), 4)
        latencies = []
        for workers in ("1", "2"):
            changes = ["space=lightseg-small", "search={sampler: random, trials: 8, confirm: 0}", "training.steps=60"]
            options = [word for change in [*changes, f"storage={workers}.db"] for word in ("--set", change)]
            lspsearch(folder, "run", "quickstart", "--workers", workers, *options)
            rows = json.loads(lspsearch(folder, "results", "quickstart", "--format", "json", *options))
            latencies.append({row["architecture"]: row["latency_ms"] for row in rows})
    gaps = [latencies[1][key] / alone - 1 for key, alone in latencies[0].items()]
    print("two workers against one:", *(f"{gap:+.1%}" for gap in gaps))
    ratios["largest gap between one worker and two"] = round(max(map(abs, gaps)), 4)
    print(json.dumps({"ratios": ratios}))


if __name__ == "__main__":
    main()
