"""The result cache that the pages, the command line and Python share. It holds bytes, never pickles."""

import hashlib
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import diskcache
import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter
from pydantic_core import to_json

from numlens.store import home

T = TypeVar("T")

#: Raise this when a change alters any cached result.
METHOD_VERSION = 1
LIMIT = 2 * 10**9

adapter: Callable[[Any], TypeAdapter] = lru_cache(maxsize=None)(TypeAdapter)


def digest(*parts: object) -> str:
    """For the names of saved work, and for seeds: unlike a key, it is the same in every release."""
    return hashlib.sha256(to_json([1, *parts])).hexdigest()


def key(*parts: object) -> str:
    """A digest of everything that a result depends on: dataclasses, strings and numbers."""
    return hashlib.sha256(to_json([METHOD_VERSION, *parts])).hexdigest()


@lru_cache(maxsize=4)
def _open(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(folder, size_limit=LIMIT, eviction_policy="least-recently-stored")


def _enabled() -> bool:
    return os.environ.get("NUMLENS_CACHE") != "off"


def get(key: str) -> bytes | None:
    return _open(home.folder("cache")).get(key, retry=True) if _enabled() else None


def put(key: str, value: bytes) -> None:
    if _enabled():
        _open(home.folder("cache")).set(key, value, retry=True)


def get_arrays(key: str) -> dict[str, np.ndarray] | None:
    return None if (stored := get(key)) is None else safetensors.numpy.load(stored)


def put_arrays(key: str, arrays: dict[str, np.ndarray]) -> None:
    put(key, safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def remembered(key: str, kind: type[T], compute: Callable[[], T]) -> T:
    """The cached value of this type, computed and stored first if there is none."""
    if (stored := get(key)) is not None:
        return adapter(kind).validate_json(stored)
    value = compute()
    put(key, adapter(kind).dump_json(value))
    return value
