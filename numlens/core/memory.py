"""How much memory is free, and giving freed memory back to the system."""

import ctypes
import gc
import os
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_EXHAUSTED = ("out of memory", "Invalid buffer size", "CUBLAS_STATUS_ALLOC_FAILED", "can't allocate memory")
_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# The numbers of two settings, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
#: In bytes. The first is the most that glibc admits.
LARGEST_KEPT_BLOCK = 2**25
_MOST_KEPT = 2**28
_SECONDS_BETWEEN_TRIMS = 20
_last_trim = time.monotonic()


def available() -> int:
    """Bytes that this process can still take, also inside a container or a Slurm job."""
    free = psutil.virtual_memory().available
    limits = [*_cgroup_limits(), *_slurm_limit()]
    if limits:
        free = min(free, min(limits) - psutil.Process().memory_info().rss)
    return max(0, int(free))


def _cgroup_limits() -> Iterator[int]:
    """Of this process's control group and of each one above it, in version 2 and in version 1."""
    groups = {"": "/", "memory": "/"}
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), path)
    for controller, file in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        group = Path(groups[controller].lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such group, or "max"
                yield int((_CGROUPS / controller / folder / file).read_text())


def _slurm_limit() -> Iterator[int]:
    """Some clusters enforce it by watching the job, without a control group. Slurm counts in MiB, and 0 is all."""
    with suppress(ValueError):
        per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * int(os.environ.get("SLURM_CPUS_ON_NODE", 0))
        granted = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or per_cpu
        if granted:
            yield granted * 2**20


def trim() -> None:
    """Rows of ever-changing lengths leave holes in glibc's heap, which would otherwise grow with the work."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def trim_at_times() -> None:
    """For the steps of a long job. After each trim, the next pass must map and clear its pages again."""
    global _last_trim
    if time.monotonic() - _last_trim > _SECONDS_BETWEEN_TRIMS:
        trim()
        _last_trim = time.monotonic()


def keep_freed_blocks() -> None:
    """Have glibc keep what one pass frees for the next, where it would map and clear those pages each time again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)


def collect_seldom() -> None:
    """At Python's own pace, importing torch or reading a tokenizer spends much of its time on finding no garbage."""
    gc.set_threshold(50_000, 10, 10)


def release() -> None:
    """After a model is let go. Its taps refer to each other, so only a collection frees it."""
    gc.collect()
    trim()
    empty_device_cache()


def empty_device_cache() -> None:
    torch = sys.modules.get("torch")
    if torch:
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()


def exhausted(error: BaseException) -> bool:
    """Whether memory ran out. Only CUDA's allocator has a type for that: MPS, cuBLAS and the CPU raise RuntimeError."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _EXHAUSTED)
