"""What this machine has: processor, cores, memory and a cache folder. Imports no torch."""

import ctypes
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from lspsearch.errors import UserError


def cache_folder(name: str) -> Path:
    folder = platformdirs.user_cache_path("lspsearch") / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{folder}: cannot make the cache folder: {error.strerror}. Set XDG_CACHE_HOME.") from None
    return folder


def cores() -> int:
    """Physical cores, within the limits of a container or a job's affinity."""
    import loky

    return loky.cpu_count(only_physical_cores=True)


def memory_bytes() -> int:
    import psutil

    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no cgroup, or one without a limit
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def processor_name() -> str:
    info = _cpuinfo()
    if "model name" not in info:
        return platform.processor() or platform.machine()
    # Cloud machines give one name to several generations of processor.
    return f"{info['model name']} (family {info.get('cpu family', '?')}, model {info.get('model', '?')})"


def processor_has_bf16() -> bool:
    """Only native instructions count: emulated bf16 is slower than fp32."""
    return bool({"avx512_bf16", "amx_bf16"} & set(_cpuinfo().get("flags", "").split()))


def keep_freed_memory() -> None:
    """Stops glibc from handing each large tensor back to the kernel, only to fault it in again on the next pass."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)  # the most that every glibc accepts


@cache
def _cpuinfo() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().split("\n\n")[0].splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
