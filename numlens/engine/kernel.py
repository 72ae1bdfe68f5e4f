"""A float32 matrix product that reads 16-bit weights where they lie, compiled for this processor when first used.

A library's kernel wants float32 weights in its own layout, so each pass would first widen and reorder them all, with
the multipliers idle. This one widens a block that fits the core's cache, and fetches the next while it multiplies.
Threads claim bands of outputs as they become free, so a core that is also drawing the page holds up no other. Each
sum is taken in one order, whatever the number of rows or threads.
"""

import ctypes
import itertools
import sys
import threading
import warnings
from functools import cache
from math import gcd
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from numlens.engine.kernel_code import Shape

#: Outputs in a band. Both sides of a weight must be multiples of this.
_BAND = 64
#: The most inputs in a block.
_DEPTH = 128
#: The most rows in one call. Their totals for a band should stay in the core's cache.
_MOST_ROWS = 384
#: The most that its product may differ from torch's in float64, as a share of that one's length.
TOLERANCE = 1e-5
_compiling = threading.Lock()


@cache
def _team() -> Any:
    """Runs a function on torch's own threads. Others would compete with those, which spin after each operation."""
    run = getattr(ctypes.CDLL(None), "GOMP_parallel", None)
    if run:
        run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        run.restype = None
    return run


@cache
def lanes() -> int:
    """Floats in a vector. 0 where there is no kernel: it is for Linux, with AVX2 or AVX-512."""
    floats = {"AVX512": 16, "AVX2": 8}.get(torch.backends.cpu.get_cpu_capability(), 0)
    if not (floats and sys.platform == "linux" and _team()):
        return 0
    from numlens.engine import kernel_code  # llvmlite is installed only there

    return floats if kernel_code.permitted() else 0


def serves(weight: Tensor) -> bool:
    """The first weight of each kind has its kernel compiled, and checked against torch."""
    has_whole_bands = all(size and size % _BAND == 0 for size in weight.shape) and 1 in weight.stride()
    is_16_bit = weight.dtype in (torch.bfloat16, torch.float16)
    if not (has_whole_bands and is_16_bit and weight.is_cpu and lanes() > 0):
        return False
    return _trusted(_shape(weight))


def product(rows: Tensor, weight: Tensor) -> Tensor:
    """`rows @ weight.T`, for a float32 matrix and a weight that the kernel `serves`, which may be a transposed view."""
    outputs, inputs = weight.shape
    if not (serves(weight) and rows.is_cpu and rows.dtype == torch.float32 and rows.shape[1:] == (inputs,)):
        raise RuntimeError(f"{rows.dtype} {tuple(rows.shape)} cannot be multiplied by {outputs} × {inputs} weights")
    return _multiply(rows, weight)


def worst_error() -> float:
    """Against torch, over both 16-bit dtypes, forwards and backwards. There must be a kernel: see `lanes`."""
    from numlens.engine.kernel_code import Shape

    kinds = itertools.product((True, False), repeat=2)
    return max(_error(Shape(lanes(), bfloat, transposed, _BAND, _DEPTH)) for bfloat, transposed in kinds)


def _shape(weight: Tensor) -> "Shape":
    from numlens.engine.kernel_code import Shape

    return Shape(lanes(), weight.dtype == torch.bfloat16, weight.stride(1) != 1, _BAND, gcd(weight.shape[1], _DEPTH))


@cache
def _trusted(shape: "Shape") -> bool:
    error = _error(shape)
    if error > TOLERANCE:
        warnings.warn(
            f"NumLens's compiled product is off by {error:.1e} on this processor, so a slower one is used. "
            "Please report this, with the output of `numlens doctor`.",
            stacklevel=1,
        )
    return error <= TOLERANCE


def _error(shape: "Shape") -> float:
    """The worst relative error on several bands and blocks, with each number of rows that has code of its own."""
    random = torch.Generator().manual_seed(0)
    weight = torch.randn(3 * shape.band, 3 * shape.depth, generator=random)
    weight = weight.to(torch.bfloat16 if shape.bfloat else torch.float16)
    if shape.transposed:
        weight = weight.t().contiguous().t()
    errors = []
    for vectors in (1, 2, 7):
        rows = torch.randn(vectors * shape.rows - 1, weight.shape[1], generator=random, dtype=torch.float32)
        expected = rows.double() @ weight.double().T
        errors.append((_multiply(rows, weight) - expected).norm() / expected.norm())
    return float(torch.stack(errors).nan_to_num(torch.inf).max())


def _multiply(rows: Tensor, weight: Tensor) -> Tensor:
    from numlens.engine.kernel_code import compiled

    outputs, inputs = weight.shape
    shape = _shape(weight)
    threads = torch.get_num_threads()
    with _compiling:
        work, _ = compiled(shape)
    padded = nn.functional.pad(rows, (0, 0, 0, -len(rows) % shape.rows)).contiguous()
    # Rows lie across a vector's lanes, two inputs of each, so that one pair of weights multiplies many.
    across = padded.view(torch.int64).unflatten(0, (-1, shape.rows)).mT.contiguous()
    result = rows.new_empty(len(padded), outputs)
    stride = weight.stride(1 if shape.transposed else 0)
    # For each thread, a widened block and a band's totals. torch aligns this for any vector.
    scratch = rows.new_empty(threads, shape.band * (shape.depth + 2 * min(len(padded), _MOST_ROWS)))
    for start in range(0, len(padded), _MOST_ROWS):
        vectors = across[start // shape.rows : (start + _MOST_ROWS) // shape.rows]
        addresses = (tensor.data_ptr() for tensor in (weight, vectors, result[start]))
        # The first and the last are counters: of the outputs that were claimed, and of the threads that began.
        arguments = (ctypes.c_int64 * 10)(0, *addresses, outputs, inputs, stride, len(vectors), scratch.data_ptr(), 0)
        _team()(work, arguments, threads, 0)
    return result[: len(rows)]
