"""What a model's files hold: their tensors' shapes, a quick sample of their values, and a digest of every byte."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import xxhash

from numlens.core import cache
from numlens.core.files import safetensors_header
from numlens.errors import ModelError

_CHUNK = 2**20
#: Fewer bytes than this are hashed sooner than their digest is looked up.
_WORTH_REMEMBERING = 10**7
#: Entries that say how or from where a model was saved, and nothing of what it computes.
_INERT = {
    "_name_or_path",
    "base_model_name_or_path",
    "dtype",
    "inference_mode",
    "peft_version",
    "revision",
    "torch_dtype",
    "transformers.js_config",
    "transformers_version",
    "use_cache",
}


@dataclass(frozen=True)
class StoredTensor:
    file: Path
    dtype: str
    shape: tuple[int, ...]
    start: int  # in the file
    end: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@contextmanager
def _reading(name: str, file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{file.name} of {name} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise ModelError(f"{file.name} of {name} is damaged. Download or save the model again.") from error


def tensors(name: str, files: Sequence[Path]) -> dict[str, StoredTensor]:
    """The tensors in some safetensors files, sorted by their names. `name` is the model's, for messages."""
    stored = {}
    for file in files:
        with _reading(name, file):
            header, data_start = safetensors_header(file)
            header.pop("__metadata__", None)
            for key, entry in header.items():
                start, end = (data_start + offset for offset in entry["data_offsets"])
                stored[key] = StoredTensor(file, str(entry["dtype"]), tuple(map(int, entry["shape"])), start, end)
    return dict(sorted(stored.items()))


def narrow_dtype(stored: dict[str, StoredTensor]) -> str | None:
    """The 16-bit dtype of all the floating-point tensors, if they share one."""
    dtypes = {tensor.dtype for tensor in stored.values() if "F" in tensor.dtype}
    if len(dtypes) != 1:
        return None
    return {"BF16": "bfloat16", "F16": "float16"}.get(dtypes.pop())


def sample(name: str, stored: dict[str, StoredTensor]) -> str:
    """A hash of a slice from the middle of every tensor. It is in the names of saved work, so it must never change."""
    hashed = hashlib.sha256()
    for tensor in stored.values():
        with _reading(name, tensor.file), tensor.file.open("rb") as stream:
            stream.seek((tensor.start + tensor.end) // 2)
            hashed.update(stream.read(min(1024, (tensor.end - tensor.start) // 2)))
    return hashed.hexdigest()[:16]


def weights_digest(name: str, files: Sequence[Path]) -> str:
    """A hash of every tensor, however they are cut into files. Large files are read once, until they change."""
    stamps = []
    for file in files:
        with _reading(name, file):
            status = file.stat()
        stamps.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, str(file.resolve())))
    if sum(size for size, *_ in stamps) < _WORTH_REMEMBERING:
        return _hash_tensors(name, files)
    return _remembered_digest(name, tuple(files), cache.key("weights", stamps))


@lru_cache(maxsize=256)
def _remembered_digest(name: str, files: tuple[Path, ...], key: str) -> str:
    return cache.remembered(key, str, lambda: _hash_tensors(name, files))


def _hash_tensors(name: str, files: Sequence[Path]) -> str:
    hashed = xxhash.xxh3_128()
    for key, tensor in tensors(name, files).items():
        hashed.update(json.dumps([key, tensor.dtype, tensor.shape]).encode())
        with _reading(name, tensor.file), tensor.file.open("rb") as stream:
            stream.seek(tensor.start)
            for start in range(tensor.start, tensor.end, _CHUNK):
                chunk = stream.read(min(_CHUNK, tensor.end - start))
                if not chunk:
                    raise ModelError(f"{name} cannot be loaded: {tensor.file.name} is cut short. Get the file again.")
                hashed.update(chunk)
    return hashed.hexdigest()


def settings(name: str, file: Path) -> str:
    """A model's or an adapter's configuration, in one spelling and without what changes no result."""

    def relevant(entries: dict[str, object]) -> dict[str, object]:
        with suppress(KeyError, TypeError):  # PEFT writes this set in any order
            if isinstance(entries["target_modules"], list):
                entries["target_modules"].sort()
        return {key: value for key, value in entries.items() if key not in _INERT}

    with _reading(name, file):
        return json.dumps(json.loads(file.read_bytes(), object_hook=relevant), sort_keys=True)
