"""A float32 matrix product that reads 16-bit weights where they lie, compiled for this processor when first used.

A library's kernel wants float32 weights in its own layout, so each pass would first widen and reorder them all, with
the multipliers idle. This one widens a block that fits the core's cache, and fetches the next while it multiplies.
Threads claim bands of outputs as they become free, so a core that is also drawing the page holds up no other. Each
sum is taken in one order, whatever the number of rows or threads.
"""

import ctypes
import sys
import threading
from functools import cache
from math import gcd
from typing import Any

import torch
from torch import Tensor, nn

#: Outputs in a band, and the most inputs in a block. Both sides of a weight must be multiples of the first.
_BAND, _DEPTH = 64, 128
#: In one call: their totals for a band lie on each thread's stack.
_MOST_ROWS = 384
_compiling = threading.Lock()


@cache
def _team() -> Any:
    """Runs a function on torch's own threads. Others would compete with those, which spin after each operation."""
    if run := getattr(ctypes.CDLL(None), "GOMP_parallel", None):
        run.argtypes, run.restype = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return run


@cache
def lanes() -> int:
    """Floats in a vector. 0 where there is no kernel: it is for Linux, with AVX2 or AVX-512."""
    found = {"AVX512": 16, "AVX2": 8}.get(torch.backends.cpu.get_cpu_capability(), 0)
    if not (found and sys.platform == "linux" and _team()):
        return 0
    from numlens.engine import kernel_code  # llvmlite is installed only there

    return found if kernel_code.permitted() else 0


def serves(weight: Tensor) -> bool:
    whole = all(size and size % _BAND == 0 for size in weight.shape) and 1 in weight.stride()
    return whole and weight.dtype in (torch.bfloat16, torch.float16) and weight.is_cpu and lanes() > 0


def product(rows: Tensor, weight: Tensor) -> Tensor:
    """`rows @ weight.T`, for a float32 matrix and a weight that the kernel `serves`, which may be a transposed view."""
    from numlens.engine.kernel_code import Shape, compiled

    outputs, inputs = weight.shape
    if not (serves(weight) and rows.is_cpu and rows.dtype == torch.float32 and rows.shape[1:] == (inputs,)):
        raise RuntimeError(f"{rows.dtype} {tuple(rows.shape)} cannot be multiplied by {outputs} × {inputs} weights")
    shape = Shape(lanes(), weight.dtype == torch.bfloat16, weight.stride(1) != 1, _BAND, gcd(inputs, _DEPTH))
    with _compiling:
        work, _ = compiled(shape)
    padded = nn.functional.pad(rows, (0, 0, 0, -len(rows) % shape.rows)).contiguous()
    # Rows lie across a vector's lanes, two inputs of each, so that one pair of weights multiplies many.
    across = padded.view(torch.int64).unflatten(0, (-1, shape.rows)).mT.contiguous()
    found, stride = rows.new_empty(len(padded), outputs), weight.stride(int(shape.transposed))
    for start in range(0, len(padded), _MOST_ROWS):
        vectors = across[start // shape.rows : (start + _MOST_ROWS) // shape.rows]
        addresses = (tensor.data_ptr() for tensor in (weight, vectors, found[start]))
        given = (ctypes.c_int64 * 8)(0, *addresses, outputs, inputs, stride, len(vectors))
        _team()(work, given, torch.get_num_threads(), 0)
    return found[: len(rows)]
