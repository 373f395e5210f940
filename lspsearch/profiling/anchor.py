"""The reference network's usual time on this machine, which turns a timing's ratio into milliseconds.

It is kept in the cache, so that separate commands agree. It moves only when most recent timings disagree with it,
as they do if it was first taken while the machine was busy.
"""

import json
import statistics

from filelock import FileLock

from lspsearch.config.settings import Size
from lspsearch.keys import content_key
from lspsearch.machine import cache_folder
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench

_RECENT = 15
# An idle cloud machine wanders by up to a fifth over an hour. Training beside a timing adds more than a third.
_TOLERANCE = 1.3


def reference_ms(bench: Bench, size: Size, observed_ms: float | None = None) -> float:
    """Takes in the reference's time from a timing that was just made. Without one, it makes its own."""
    if observed_ms is None:
        observed_ms = latency.measure(latency.REFERENCE, 8, size, bench).reference_ms
    path = cache_folder("anchors") / f"{content_key(bench.key, size)}.json"
    with FileLock(path.with_suffix(".lock")):
        anchor, *recent = json.loads(path.read_text()) if path.exists() else [observed_ms]
        recent = [*recent, observed_ms][-_RECENT:]
        usual = statistics.median_low(recent)
        if max(usual / anchor, anchor / usual) > _TOLERANCE:
            anchor = usual
        path.with_suffix(".partial").write_text(json.dumps([anchor, *recent]))
        path.with_suffix(".partial").replace(path)
    return anchor
