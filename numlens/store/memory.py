"""How much memory is free, and giving freed memory back to the system."""

import ctypes
import gc
import platform
import sys
from pathlib import Path

import psutil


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


def release() -> None:
    """After a model is let go. Its taps refer to each other, so only a collection frees it."""
    gc.collect()
    trim()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
