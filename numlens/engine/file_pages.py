"""Weights that are private maps of their files, and so need not stay in this process's memory. This is for Linux.

Reading such a weight brings its pages in from the system's file cache, and `release` hands them back.
"""

import ctypes
import mmap
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil
from torch import Tensor


def mapped_from(files: Iterable[Path]) -> list[range]:
    """The addresses at which these files are mapped."""
    paths = {str(file.resolve()) for file in files}
    regions = []
    for region in psutil.Process().memory_maps(grouped=False):
        if region.path in paths:
            start, end = region.addr.split("-")
            regions.append(range(int(start, 16), int(end, 16)))
    return regions


def lies_in(weight: Tensor, regions: Sequence[range]) -> bool:
    first = weight.data_ptr()
    last = first + weight.nbytes - 1
    return weight.is_contiguous() and any(first in region and last in region for region in regions)


def release(weight: Tensor) -> None:
    """Only for a weight that `lies_in` its file and has not been written to: any other would lose its values."""
    start = weight.data_ptr() + -weight.data_ptr() % mmap.PAGESIZE
    whole_pages = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE
    if whole_pages > 0:
        length = whole_pages * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
