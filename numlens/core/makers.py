"""Which models the user's saved work was made for, read from the files' headers whatever their kind."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from numlens.core import files, home

#: Fitted files come first.
_FOLDERS = ("fitted", "subspaces", "studies", "adapters", "strategies", "multiplication")


@dataclass(frozen=True)
class Maker:
    """A model, as a saved file names it."""

    name: str
    revision: str
    fingerprint: str
    file: Path


def makers() -> list[Maker]:
    """A file that cannot be read names none."""
    named: list[Maker] = []
    for folder in (home.root() / name for name in _FOLDERS):
        for file in sorted([*folder.glob("*.*"), *folder.glob("*/*.*")]):
            with suppress(OSError):
                named += _makers_of(file, file.stat().st_mtime_ns)
    return named


@lru_cache(maxsize=2**14)
def _makers_of(file: Path, written: int) -> tuple[Maker, ...]:
    named: dict[Maker, None] = {}

    def note(entries: dict[str, Any]) -> dict[str, Any]:
        parts = [entries.get(key) for key in ("name", "revision", "fingerprint")]
        if all(isinstance(part, str) for part in parts):
            named[Maker(entries["name"], entries["revision"], entries["fingerprint"], file)] = None
        return entries

    with suppress(ValueError, KeyError, TypeError, RecursionError):
        json.loads(_header(file), object_hook=note)
    return tuple(named)


def _header(file: Path) -> str | bytes:
    if file.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_schema(file).metadata[b"numlens"]
    if file.suffix == ".safetensors":
        header, _ = files.safetensors_header(file)
        return header["__metadata__"]["numlens"]
    return file.read_bytes() if file.suffix == ".json" else "{}"
