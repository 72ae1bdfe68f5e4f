"""Stored files. Each is safetensors or JSON, is written atomically, and names its kind and format version.

A file is JSON, or has JSON under the metadata key `numlens`, with the keys `format`, `version` and `content`. A
result's content names the model with its revision, dtype and device, and the prompt, in which a null `terminator` is
any ending. Subspaces, families, talks and both kinds of atlas are in version 2, and all other files in version 1.
"""

import hashlib
import json
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from numlens.core import home
from numlens.core.cache import adapter
from numlens.errors import StoredFileError

T = TypeVar("T")
Arrays = dict[str, np.ndarray]

#: The newest format of each kind. One that is not listed has version 1.
#: A reader for an older one belongs beside the change that ends it.
VERSIONS = {
    "subspaces": 2,
    "atlas": 2,
    "catalogue": 2,
    "talk": 2,
    "families": 2,
}


def write(path: Path, data: bytes) -> None:
    """Write a whole file or, if the process dies, none of it."""
    draft = home.made(path.parent) / f".{uuid.uuid4().hex}"
    try:
        with draft.open("wb") as stream:
            stream.write(data)
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise StoredFileError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_keeping(path: Path, data: bytes) -> Path | None:
    """As `write`. Another file in that place is kept as NAME-earlier-1 and so on, and that path is returned."""
    aside = None
    earlier = read(path) if path.is_file() else data
    if earlier != data:
        candidates = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
        aside = next(candidate for candidate in candidates if not candidate.exists())
        write(aside, earlier)
    write(path, data)
    return aside


def require_new(path: Path, again: bool = False) -> Path:
    """A path that the user gave for a result. Check it before the work, so that neither it nor their file is lost."""
    try:
        path = path.expanduser()
        str(path).encode()
        with suppress(FileNotFoundError):
            if path.stat() and not again:
                raise StoredFileError(f"{path} exists. Choose another place, or replace it with --again.")
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is no valid name"
        raise StoredFileError(f"{str(path)[:80]!a} cannot be written: {cause}.") from error
    return path


def newest_version(kind: str) -> int:
    return VERSIONS.get(kind, 1)


def _envelope(kind: str, content: object) -> dict[str, Any]:
    plain = adapter(type(content)).dump_python(content, mode="json")
    return {"format": f"numlens-{kind}", "version": newest_version(kind), "content": plain}


def _content(envelope: Any, name: str, kind: str, shape: type[T]) -> T:
    if envelope["format"] != f"numlens-{kind}":
        raise StoredFileError(f"{name} holds {envelope['format']}, not numlens-{kind}. Choose another file.")
    if envelope["version"] > newest_version(kind):
        raise StoredFileError(
            f"{name} has format version {envelope['version']}, and this NumLens reads up to "
            f"{newest_version(kind)}. Upgrade NumLens."
        )
    return adapter(shape).validate_python(envelope["content"])


def damaged(name: str, kind: str) -> StoredFileError:
    return StoredFileError(f"{name} is damaged or is no NumLens {kind} file. Copy it or make it again.")


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise StoredFileError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def to_json(kind: str, content: object) -> bytes:
    return json.dumps(_envelope(kind, content), ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def json_writer(kind: str) -> Callable[[Any, Path], None]:
    """The `write` of a store whose results are JSON files of this kind."""

    def write_json(content: Any, path: Path) -> None:
        write(path, to_json(kind, content))

    return write_json


def from_json(data: bytes, name: str, kind: str, shape: type[T]) -> T:
    try:
        return _content(json.loads(data), name, kind, shape)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(name, kind) from error


def load_json(path: Path, kind: str, shape: type[T]) -> T:
    return from_json(read(path), path.name, kind, shape)


def digest(arrays: Arrays) -> str:
    hashed = hashlib.sha256()
    for name in sorted(arrays):
        hashed.update(name.encode() + np.ascontiguousarray(arrays[name]).tobytes())
    return hashed.hexdigest()[:16]


def save_arrays(path: Path, kind: str, content: object, arrays: Arrays) -> None:
    header = json.dumps({**_envelope(kind, content), "checksum": digest(arrays)})
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write(path, safetensors.numpy.save(contiguous, {"numlens": header}))


def load_arrays(path: Path, kind: str, shape: type[T]) -> tuple[T, Arrays]:
    return arrays_from_bytes(read(path), path.name, kind, shape)


def arrays_from_bytes(data: bytes, name: str, kind: str, shape: type[T]) -> tuple[T, Arrays]:
    try:
        arrays = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        envelope = json.loads(header["__metadata__"]["numlens"])
        content = _content(envelope, name, kind, shape)
        if envelope["checksum"] != digest(arrays):
            raise damaged(name, kind)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged(name, kind) from error
    return content, arrays


def safetensors_header(path: Path) -> tuple[dict[str, Any], int]:
    """A safetensors file's header, and the byte at which its data begins. The library does not give the offsets."""
    with path.open("rb") as stream:
        length = min(int.from_bytes(stream.read(8), "little"), 10**8)  # the format's limit
        return json.loads(stream.read(length)), 8 + length
