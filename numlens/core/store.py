"""The store of one kind of result: reopen it, or else resume its job and save it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from numlens.progress import Progress, silent
from numlens.store import files, home, jobs
from numlens.store.shelf import Card, Shelf

T = TypeVar("T")


@dataclass(frozen=True)
class Store(Shelf[T]):
    """Results that are dataclasses with the fields `made_for` and `recorded`, kept as JSON."""

    format: str = ""  # a key of `files.VERSIONS`

    @classmethod
    def of(cls, result_type: type[T], kind: str, format: str, describe: Callable[[T], Card]) -> "Store[T]":
        """`kind` is what messages call such a result. The names of its files begin with `format`."""

        def read(path: Path) -> Any:
            result: Any = files.load_json(path, format, result_type)
            return replace(result, recorded=home.RECORDED in path.parents)

        return cls(kind, "fitted", "{}.json", read, describe, prefix=f"{format}-", recorded_in="", format=format)

    def get(self, name: str, provenance: object) -> T | None:
        """The saved or recorded result, if this very model, dtype, device and prompt made it."""
        saved = self.find(name)
        if saved is None:
            return None
        result: Any = saved.load()
        return result if result.made_for == provenance else None

    def get_or_run(
        self,
        name: str,
        provenance: object,
        compute: Callable[[jobs.Job], T],
        progress: Progress = silent,
        again: bool = False,
    ) -> T:
        """With `again`, a finished result is computed anew. An unfinished one is always resumed."""
        result = None if again else self.get(name, provenance)
        if result is not None:
            return result
        with jobs.job(self.kind, provenance, name, progress=progress, saves=True) as job:
            result = compute(job)
            with self.saving(name) as path:
                files.write(path, files.to_json(self.format, result))
        return result

    def record(self, name: str, result: T, folder: Path) -> Path:
        """Write a result into a folder of recorded ones."""
        path = folder / self.file.format(name)
        files.write(path, files.to_json(self.format, result))
        return path
