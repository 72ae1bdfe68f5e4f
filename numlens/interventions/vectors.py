"""A user's own vectors: read from arrays and files, kept in a store, and put into the model as an `Edit`."""

import io
import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from numlens.core import files
from numlens.core.store import Entry, Store, slug
from numlens.engine.hook_names import Place, read_place
from numlens.errors import InputError, StoredFileError
from numlens.prose import counted
from numlens.task.named_tokens import TOKENS, read_token

SUFFIXES = ("npy", "safetensors")
MAX_BYTES = 2**22
_SAVE = "Save the vector with numpy.save or safetensors."


def as_vector(given: Any, name: str = "The vector") -> np.ndarray:
    """A read-only float32 copy of an array, tensor or list, without its axes of length one."""
    try:
        if hasattr(given, "detach"):
            given = given.detach().cpu()
            given = given.double() if given.is_floating_point() else given  # NumPy has no bfloat16
        array = np.asarray(given)
        if array.dtype.kind not in "fiu":
            raise TypeError
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} is no array of real numbers. Give a NumPy array, a tensor or a list.") from None
    with np.errstate(over="ignore"):
        vector = np.atleast_1d(array.squeeze()).astype(np.float32)
    for fault, faulty in (("NaN", np.isnan(vector)), ("an infinity in float32", np.isinf(vector))):
        if faulty.any():
            raise InputError(f"{name} holds {fault}, first at index {faulty.argmax()}. Every number must be finite.")
    vector.flags.writeable = False
    return vector


def vector_from_bytes(data: bytes, name: str) -> np.ndarray:
    """A .npy or safetensors file, told apart by its content."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} has over {MAX_BYTES // 2**20} MB, too many for one vector. Save that vector alone.")
    npy = data.startswith(b"\x93NUMPY")
    if not npy and data[8:9] != b"{":
        if data.startswith((b"\x80", b"PK")):
            raise InputError(f"{name} is a pickle or an archive. Pickles can run code, so neither is opened. {_SAVE}")
        raise InputError(f"{name} is no .npy or safetensors file. {_SAVE}")
    try:
        if npy:
            tensors: dict[str, Any] = {name: np.load(io.BytesIO(data), allow_pickle=False)}
        else:
            import safetensors.torch  # for bfloat16; torch takes seconds to import

            tensors = safetensors.torch.load(data)
    except Exception as error:  # a damaged header can fail in any way
        cause = "holds pickled objects, which can run code" if "pickle" in str(error) else "is damaged"
        raise InputError(f"{name} {cause}. {_SAVE}") from None
    if len(tensors) != 1:
        raise InputError(f"{name} holds {counted(len(tensors), 'tensor')}. Save the one vector alone.")
    return as_vector(tensors.popitem()[1], name)


def _read(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as stream:
            return vector_from_bytes(stream.read(MAX_BYTES + 1), path.name)
    except OSError as error:
        raise StoredFileError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except InputError as error:
        raise StoredFileError(str(error)) from None


def _read_stored(path: Path) -> np.ndarray:
    return files.load_arrays(path, "vector", str)[1]["vector"]


def _entry(vector: np.ndarray) -> Entry:
    return Entry("", size=counted(vector.size, "number"))


def _write_stored(vector: np.ndarray, path: Path) -> None:
    files.save_arrays(path, "vector", "", {"vector": vector})


VECTORS = Store("vector", "vectors", "{}.safetensors", _read_stored, _entry, write=_write_stored)


def vector_name(vector: np.ndarray, title: str) -> str:
    """Its name in the store, which is the same for the same numbers."""
    return f"{slug(title, 'vector')}-{files.digest({'vector': vector})[:8]}"


def keep_vector(data: bytes, name: str) -> str:
    """Put an uploaded file in the store, and return its name there."""
    vector = vector_from_bytes(data, name)
    kept = vector_name(vector, Path(name).stem)
    if not VECTORS.find(kept):
        VECTORS.put(kept, vector)
    return kept


def read_vector(where: str | os.PathLike[str]) -> np.ndarray:
    """The vector in a .npy or safetensors file, or the uploaded one of this name."""
    if isinstance(where, str) and VECTORS.has(where):
        return VECTORS.require(where).load()
    try:
        return _read(Path(where).expanduser())
    except (StoredFileError, ValueError, RuntimeError) as error:
        raise InputError(str(error)) from None


def _token(given: str | int) -> str | int:
    try:
        return int(given) if isinstance(given, Integral) else int(str(given).replace("−", "-"))
    except ValueError:
        return read_token(str(given))


@dataclass(frozen=True, eq=False, repr=False)
class Edit:
    """Add a vector to one token's activation, or replace it. Both orders of a pair get the same edit.

    Args:
        hook: "blocks.LAYER." and then "hook_resid_pre", "hook_resid_post", "mlp.hook_post" or "attn.hook_z".
        token: a named token, such as "second-unit", or an index into the prompt's tokens; -1 is its last.
        add, replace: an array, a tensor, a list, or a .npy or safetensors file. It is copied.
        index: one head, neuron or coordinate there. The vector is then as long as that part alone.
    """

    hook: str
    token: str | int
    add: Any = None
    replace: Any = None
    index: int | None = None

    def __post_init__(self) -> None:
        if (self.add is None) == (self.replace is None):
            raise InputError("An edit needs one vector: either add= or replace=.")
        if not (self.index is None or isinstance(self.index, Integral)):
            raise InputError(f"An edit's index is a whole number, not {self.index!r}.")
        given = read_vector(self.vector) if isinstance(self.vector, str | os.PathLike) else self.vector
        vars(self).update(
            {self.mode: as_vector(given)},
            hook=str(read_place(str(self.hook))),
            token=_token(self.token),
            index=None if self.index is None else int(self.index),
        )

    @property
    def mode(self) -> str:
        return "replace" if self.add is None else "add"

    @property
    def vector(self) -> np.ndarray:
        return getattr(self, self.mode)

    @property
    def place(self) -> Place:
        return read_place(self.hook)

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.vector.astype(float)))

    def span(self, parts: int, size: int) -> slice:
        """The numbers that it changes at a place of this shape."""
        if self.index is not None and not 0 <= self.index < parts:
            raise InputError(f"{self.hook} has no index {self.index}: it has {parts:,}, counted from 0.")
        start, count = (0, parts) if self.index is None else (self.index, 1)
        if self.vector.shape not in ((count * size,), (count, size)):
            where = self.hook if self.index is None else f"index {self.index} of {self.hook}"
            has = " × ".join(f"{length:,}" for length in self.vector.shape)
            raise InputError(f"The vector has the wrong size: {has}, where {where} takes {count * size:,}.")
        return slice(start * size, (start + count) * size)

    def to_dict(self) -> dict[str, Any]:
        """What results are cached and studies named by: a digest stands for the numbers."""
        numbers = {"shape": self.vector.shape, "digest": files.digest({"vector": self.vector})}
        return {"hook": self.hook, "token": self.token, "index": self.index, self.mode: numbers}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Edit) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(str(self.to_dict()))

    def __str__(self) -> str:
        where = self.hook if self.index is None else f"{self.hook}[{self.index}]"
        token = TOKENS[self.token] if isinstance(self.token, str) else f"token {self.token}"
        action = "in place of" if self.add is None else "added to"
        return f"a vector of norm {self.norm:.3g} {action} {where} at {token}"

    def __repr__(self) -> str:
        return f"<Edit: {self}>"


def scaled_edit(hook: str, token: str, vector: np.ndarray, scale: float, replace: bool, index: int | None) -> Edit:
    """As a command or a link gives one."""
    with np.errstate(all="ignore"):  # `Edit` refuses what is not finite
        vector = scale * vector
    if replace:
        return Edit(hook, token, replace=vector, index=index)
    return Edit(hook, token, add=vector, index=index)
