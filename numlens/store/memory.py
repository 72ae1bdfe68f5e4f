"""How much memory is free, and giving freed memory back to the system."""

import ctypes
import gc
import platform
import sys
from pathlib import Path

import psutil

_EXHAUSTED = ("out of memory", "Invalid buffer size", "CUBLAS_STATUS_ALLOC_FAILED", "can't allocate memory")


def available() -> int:
    """Bytes that this process can still take, also inside a container."""
    free = psutil.virtual_memory().available
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return int(free)


def trim() -> None:
    """Rows of ever-changing lengths leave holes in glibc's heap, which would otherwise grow with the work."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def collect_seldom() -> None:
    """At Python's own pace, importing torch or reading a tokenizer spends much of its time on finding no garbage."""
    gc.set_threshold(50_000, 10, 10)


def release() -> None:
    """After a model is let go. Its taps refer to each other, so only a collection frees it."""
    gc.collect()
    trim()
    empty_device_cache()


def empty_device_cache() -> None:
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()


def exhausted(error: BaseException) -> bool:
    """Whether memory ran out. Only CUDA's allocator has a type for that: MPS, cuBLAS and the CPU raise RuntimeError."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _EXHAUSTED)
