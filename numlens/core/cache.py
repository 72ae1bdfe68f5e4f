"""The result cache that the pages, the command line and Python share. It holds bytes, never pickles."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import diskcache
import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter
from pydantic_core import to_json

from numlens.core import home

T = TypeVar("T")

#: Raise this when a change alters any cached result.
METHOD_VERSION = 2
LIMIT = 2 * 10**9
#: In the identity of a model that the user has changed. Nothing is read or written under a key that is made of it.
VOLATILE = "#changed-"
_NO_DAMAGE = (
    *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL),
    *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL),
)
_HEX = "[0-9a-f]"
#: The database with SQLite's files beside it, and the large values.
_OWN_FILES = (
    *(diskcache.core.DBNAME + suffix for suffix in ("", "-wal", "-shm", "-journal")),
    f"{_HEX * 2}/{_HEX * 2}/{_HEX * 28}.val",
)

adapter: Callable[[Any], TypeAdapter] = lru_cache(maxsize=None)(TypeAdapter)


def _named(value: Any) -> Any:
    """Without any dataclass field that is marked `metadata={"later": True}` and is at its default.

    So a field that is added later changes no name that was made without it.
    """
    if isinstance(value, list | tuple):
        return [_named(item) for item in value]
    if isinstance(value, dict):
        return {name: _named(item) for name, item in value.items()}
    if not hasattr(type(value), "__dataclass_fields__"):
        return value
    named = {}
    for field in fields(value):
        item = getattr(value, field.name)
        if not (field.metadata.get("later") and item == field.default):
            named[field.name] = _named(item)
    return named


def digest(*parts: object) -> str:
    """For the names of saved work, and for seeds: unlike a key, it is the same in every release."""
    return hashlib.sha256(to_json(_named([1, *parts]))).hexdigest()


def key(*parts: object) -> str:
    """A digest of everything that a result depends on: dataclasses, strings and numbers."""
    data = to_json(_named([METHOD_VERSION, *parts]))
    hashed = hashlib.sha256(data).hexdigest()
    return hashed + VOLATILE if VOLATILE.encode() in data else hashed


@lru_cache(maxsize=4)
def _open(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(folder, size_limit=LIMIT, eviction_policy="least-recently-stored")


def _discard(folder: Path) -> None:
    """Only what diskcache has written. NUMLENS_HOME may be a folder that had a cache/ of the user's before."""
    for pattern in _OWN_FILES:
        for file in folder.glob(pattern):
            with suppress(OSError):
                file.unlink()


def _using(key: str, action: Callable[[diskcache.Cache], T]) -> T | None:
    """The cache is dispensable: a damaged one is made anew, and one that cannot be written is gone without."""
    if os.environ.get("NUMLENS_CACHE") == "off" or key.endswith(VOLATILE):
        return None
    folder = home.root() / "cache"
    for _ in range(2):
        try:
            return action(_open(folder))
        except Exception as error:  # a damaged database can hand diskcache anything
            if (
                isinstance(error, OSError | diskcache.Timeout)
                or getattr(error, "sqlite_errorcode", 0) & 0xFF in _NO_DAMAGE
            ):
                break
            _open.cache_clear()
            _discard(folder)
    return None


def get(key: str) -> bytes | None:
    """None also for a value that fails its checksum."""
    value, checksum = _using(key, lambda cache: cache.get(key, tag=True)) or (None, None)
    if isinstance(value, bytes) and checksum == zlib.crc32(value):
        return value
    return None


def put(key: str, value: bytes) -> None:
    # Not with `retry`, under which diskcache tries a read-only database for ever.
    _using(key, lambda cache: cache.set(key, value, tag=zlib.crc32(value)))


def decoded(key: str, decode: Callable[[bytes], T]) -> T | None:
    """None also for a value that cannot be decoded."""
    stored = get(key)
    if stored is None:
        return None
    try:
        return decode(stored)
    except (ValueError, EOFError, safetensors.SafetensorError):
        return None


def get_arrays(key: str) -> dict[str, np.ndarray] | None:
    return decoded(key, safetensors.numpy.load)


def put_arrays(key: str, arrays: dict[str, np.ndarray]) -> None:
    put(key, safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def remembered(key: str, kind: type[T], compute: Callable[[], T]) -> T:
    """The cached value of this type, computed and stored first if there is none."""
    value = decoded(key, adapter(kind).validate_json)
    if value is None:
        value = compute()
        put(key, adapter(kind).dump_json(value))
    return value
