"""The share of a study's wall time with no training or timing going on: python -m benchmarks.overhead STUDY [OPTIONS]

The options are those of `lspsearch run`.
"""

import json
import multiprocessing
import sys
import tempfile
import time
from functools import partial
from pathlib import Path


def logged(log, function, *arguments):
    start = time.time()
    result = function(*arguments)
    with log.open("a") as file:
        print(start, time.time(), file=file)
    return result


def command(log, arguments):
    """`lspsearch run`, which notes when each job in a worker, and each timing in the driver, began and ended."""
    from lspsearch.cli import main
    from lspsearch.executors.pool import Pool
    from lspsearch.profiling import anchor, predicted

    submit = Pool.submit
    Pool.submit = lambda self, key, role, job, *keep: submit(self, key, role, partial(logged, log, job), *keep)
    predicted._in_turns = partial(logged, log, predicted._in_turns)
    anchor.reference_ms = partial(logged, log, anchor.reference_ms)
    sys.argv = ["lspsearch", "run", *arguments]
    main()


def run(arguments):
    """Returns the wall time, from a new interpreter to the written report, and the share of it that is overhead."""
    with tempfile.TemporaryDirectory() as folder:
        log, start = Path(folder, "spans"), time.time()
        process = multiprocessing.get_context("spawn").Process(target=command, args=(log, arguments))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(process.exitcode)
        wall_s, busy_s, until = time.time() - start, 0, start
        for began, ended in sorted(tuple(map(float, line.split())) for line in log.read_text().splitlines()):
            busy_s, until = busy_s + max(0, ended - max(began, until)), max(ended, until)
    return wall_s, 1 - busy_s / wall_s


if __name__ == "__main__":
    wall_s, share = run(sys.argv[1:])
    print(f"{wall_s:.1f} s, of which {share * wall_s:.1f} s are overhead")
    print(json.dumps({"ratios": {"overhead": round(share, 3)}}))
