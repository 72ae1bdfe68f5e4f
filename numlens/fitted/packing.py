"""The arrays of atlases and catalogues, compressed without loss. Version 1 of both formats holds them as they are.

Version 2 stores an array that has a row for each neuron as three:

- `NAME.like` is empty, of shape (0, the array's shape), in its dtype.
- `NAME.rows` has one bit for each neuron, set if its bytes are not all zero; zlib-compressed.
- `NAME` has those neurons' bytes, column by column; zlib-compressed. In `map`, a cell is its difference from the one
  before, mod 16.
"""

import zlib
from pathlib import Path
from typing import TypeVar

import numpy as np

from numlens.core import files
from numlens.core.files import Arrays
from numlens.core.keeping import keeping_earlier

T = TypeVar("T")

#: Beside an array's bytes, a file holds an empty array of its shape and dtype, and which of its rows are present.
_LIKE = ".like"
_ROWS = ".rows"


def paired(levels: np.ndarray) -> np.ndarray:
    """Values of four bits, two to a byte along the last axis."""
    padding = [(0, 0)] * (levels.ndim - 1) + [(0, levels.shape[-1] % 2)]
    even = np.pad(levels, padding)
    return even[..., 0::2] << 4 | even[..., 1::2]


def unpaired(packed: np.ndarray) -> np.ndarray:
    return np.stack([packed >> 4, packed & 15], -1).reshape(*packed.shape[:-1], 2 * packed.shape[-1])


def deflated(data: np.ndarray) -> np.ndarray:
    """Noisy bytes come out smaller without a search for repeats, and others with it, so both ways are tried."""
    candidates = []
    for strategy in (zlib.Z_HUFFMAN_ONLY, zlib.Z_DEFAULT_STRATEGY):
        compressor = zlib.compressobj(strategy=strategy)
        candidates.append(compressor.compress(data.tobytes()) + compressor.flush())
    return np.frombuffer(min(candidates, key=len), np.uint8)


def inflated(data: np.ndarray) -> np.ndarray:
    return np.frombuffer(zlib.decompress(data.tobytes()), np.uint8)


def _packed(name: str, array: np.ndarray, axes: int) -> Arrays:
    """A neuron's bytes are a row. Rows of zeros are left out, and the rest are stored column by column."""
    rows = np.ascontiguousarray(array).reshape(np.prod(array.shape[:axes]), -1).view(np.uint8)
    present = rows.any(1)
    rows = rows[present]
    if name == "map":  # neighbouring cells are alike, so their differences are small
        rows = paired(np.diff(unpaired(rows), prepend=np.uint8(0)) & 15)
    like = np.zeros((0, *array.shape), array.dtype)
    return {name: deflated(rows.T), name + _ROWS: deflated(np.packbits(present)), name + _LIKE: like}


def _unpacked(name: str, stored: Arrays, axes: int) -> np.ndarray:
    like = stored[name + _LIKE]
    shape = like.shape[1:]
    present = np.unpackbits(inflated(stored[name + _ROWS]), count=np.prod(shape[:axes])).astype(bool)
    row_bytes = np.prod(shape[axes:], dtype=int) * like.dtype.itemsize
    rows = inflated(stored[name]).reshape(row_bytes, present.sum()).T
    if name == "map":
        rows = paired(unpaired(rows).cumsum(1, dtype=np.uint8) & 15)
    whole = np.zeros((len(present), row_bytes), np.uint8)
    whole[present] = rows
    return whole.view(like.dtype).reshape(shape)


def save(path: str | Path, kind: str, header: object, arrays: Arrays, axes: int, plain: Arrays | None = None) -> None:
    """The first `axes` of each array count its neurons. The `plain` arrays are stored as they are."""
    stored: Arrays = {}
    for name, array in arrays.items():
        stored |= _packed(name, array, axes)
    with keeping_earlier(path) as place:
        files.save_arrays(place, kind, header, stored | (plain or {}))


def load(path: Path, kind: str, header_type: type[T], axes: int) -> tuple[T, Arrays]:
    header, stored = files.load_arrays(path, kind, header_type)
    arrays = {}
    for name, array in stored.items():
        if name + _LIKE in stored:
            arrays[name] = _unpacked(name, stored, axes)
        elif not name.endswith((_LIKE, _ROWS)):
            arrays[name] = array
    return header, arrays
