"""The runner of every long task: work is cut into shards, and a finished shard is never done again.

A job is named by a digest of what it computes, so starting the same job after a cancel, a reload or a
killed process resumes it. Where shards cannot be written, the job runs on without being resumable.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import filelock
import numpy as np

from numlens.core import cache, files, home, memory
from numlens.core.files import Arrays
from numlens.core.modes import plain_torch
from numlens.errors import NumLensError, StoredFileError
from numlens.progress import Progress, silent

T = TypeVar("T")


class Workers(Protocol):
    """Other processes, each with the job's model."""

    def map(self, work: Callable[[Any], Arrays], items: Iterable[tuple[T, object]]) -> Iterator[tuple[T, Arrays]]:
        """Each key with `work` of its item, in any order."""


@dataclass(frozen=True)
class Job:
    folder: Path
    progress: Progress
    #: With these, a stage's shards must not depend on one another. They are still stored here.
    workers: Workers | None = None
    _unwritten: dict[str, Arrays] = field(default_factory=dict)  # from workers, until they are read

    def __reduce__(self) -> tuple[Any, ...]:
        """Work that mentions its job goes to a worker without the progress bars and the other workers."""
        return Job, (self.folder, silent)

    def shard(self, name: str, work: Callable[[], Arrays]) -> Arrays:
        """The stored result of `work`, which is run first, in this process, if there is none."""
        try:
            return files.load_arrays(self._path(name), "shard", str)[1]
        except StoredFileError:
            arrays = self._unwritten.pop(name) if name in self._unwritten else work()
        self._store(name, arrays)
        return arrays

    def shards(self, stage: str, total: int, size: int, work: Callable[[range], Arrays]) -> Iterator[Arrays]:
        """Work through `total` items, `size` at a time, in order. `stage` is shown with the progress."""
        spans = [range(start, min(start + size, total)) for start in range(0, total, size)]
        return (arrays for _, arrays in self._stage(stage, total, size, spans.__iter__, work))

    def batches(
        self, stage: str, total: int, size: int, items: Callable[[], Iterator[T]], work: Callable[[list[T]], Arrays]
    ) -> Iterator[tuple[list[T], Arrays]]:
        """As `shards`, over a stream that need not fit in memory. `items` starts it anew, and may be called twice."""

        def cut() -> Iterator[list[T]]:
            stream = items()
            return iter(lambda: list(islice(stream, size)), [])

        return self._stage(stage, total, size, cut, work)

    def gather(self, stage: str, total: int, size: int, work: Callable[[range], Arrays]) -> Arrays:
        """All the shards' arrays, joined along their first axis."""
        parts = list(self.shards(stage, total, size, work))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def results(self, stage: str, total: int, result_type: type[T], work: Callable[[int], T]) -> list[T]:
        """The results of `work` for each of `total` items. They are plain data, and each is a shard of its own."""
        adapter = cache.adapter(result_type)

        def as_arrays(span: range) -> Arrays:
            return {"json": np.frombuffer(adapter.dump_json(work(span.start)), np.uint8)}

        return [adapter.validate_json(shard["json"].tobytes()) for shard in self.shards(stage, total, 1, as_arrays)]

    def in_batches(
        self, stage: str, items: Sequence[Any], size: int, result_type: Any, work: Callable[[Any], list[T]]
    ) -> list[T]:
        """As `results`, where `work` takes `size` of the items at a time and gives a result for each."""
        adapter = cache.adapter(list[result_type])

        def as_arrays(span: range) -> Arrays:
            return {"json": np.frombuffer(adapter.dump_json(work(items[span.start : span.stop])), np.uint8)}

        shards = self.shards(stage, len(items), size, as_arrays)
        return [result for shard in shards for result in adapter.validate_json(shard["json"].tobytes())]

    def _stage(
        self, stage: str, total: int, size: int, cut: Callable[[], Iterator[T]], work: Callable[[T], Arrays]
    ) -> Iterator[tuple[T, Arrays]]:
        prefix = cache.key(stage, total, size)[:12]
        counts = {f"{prefix}-{start}": min(size, total - start) for start in range(0, total, size)}
        progress = self.progress
        if self.workers:
            self._spread(self.workers, stage, counts, cut(), work)
            progress = silent  # the rest only reads the shards
        done = 0
        progress(stage, done, total)
        for (name, count), part in zip(counts.items(), cut(), strict=True):
            yield part, self.shard(name, partial(work, part))
            done += count
            progress(stage, done, total)

    def _spread(
        self, workers: Workers, stage: str, counts: dict[str, int], parts: Iterator[T], work: Callable[[T], Arrays]
    ) -> None:
        """Have the workers compute the shards that are missing. `counts` gives each shard's number of items."""
        missing = {name for name in counts if not self._path(name).exists()}
        total = sum(counts.values())
        done = total - sum(counts[name] for name in missing)
        self.progress(stage, done, total)
        named = ((name, part) for name, part in zip(counts, parts, strict=True) if name in missing)
        for name, arrays in workers.map(work, named):
            if not self._store(name, arrays):
                self._unwritten[name] = arrays
            done += counts[name]
            self.progress(stage, done, total)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def _store(self, name: str, arrays: Arrays) -> bool:
        memory.trim_at_times()
        with suppress(StoredFileError):
            files.save_arrays(self._path(name), "shard", name, arrays)
            return True
        return False


def _folder(kind: str, inputs: tuple[object, ...]) -> Path:
    return home.folder("jobs") / f"{kind}-{cache.key(*inputs)[:16]}"


def started(kind: str, *inputs: object) -> bool:
    """Whether an unfinished run of this job has left shards."""
    return any(_folder(kind, inputs).glob("*.safetensors"))


@contextmanager
def job(
    kind: str, *inputs: object, progress: Progress = silent, workers: Workers | None = None, saves: bool = False
) -> Iterator[Job]:
    """Open or resume a job. Its shards go when the block ends without an exception, so save inside it.

    A job that `saves` its result is refused now, and not after the work, if nothing can be written.
    """
    folder = _folder(kind, inputs)
    with ExitStack() as held, plain_torch():
        try:
            held.enter_context(filelock.FileLock(f"{folder}.lock", timeout=0))
        except filelock.Timeout:
            raise NumLensError(f"This {kind} is already running elsewhere. Wait for it to finish.") from None
        except OSError:
            pass  # where no lock can be written, no shard can that it would guard
        if saves:
            _require_room(kind, folder)
        yield Job(folder, progress, workers)
        shutil.rmtree(folder, ignore_errors=True)


def _require_room(kind: str, folder: Path) -> None:
    try:
        files.write(folder / "room", bytes(2**16))
    except StoredFileError as error:
        raise StoredFileError(
            f"This {kind} could not be saved in {home.root()}: {getattr(error.__cause__, 'strerror', error)}. "
            "Make room there, or set NUMLENS_HOME to a folder that you can write to."
        ) from error
