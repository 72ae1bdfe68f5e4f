"""The runner of every long task: work is cut into shards, and a finished shard is never done again.

A job is named by a digest of what it computes, so starting the same job after a cancel, a reload or a
killed process resumes it.
"""

import ctypes
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import filelock
import numpy as np

from numlens.errors import NumLensError, StoredFileError
from numlens.progress import Progress, silent
from numlens.store import cache, files, home
from numlens.store.files import Arrays


def _release_freed_memory() -> None:
    """Rows of ever-changing lengths leave holes in glibc's heap, which would otherwise grow with the job."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@dataclass(frozen=True)
class Job:
    folder: Path
    progress: Progress

    def shard(self, name: str, work: Callable[[], Arrays]) -> Arrays:
        """The stored result of `work`, which is run first if there is none."""
        path = self.folder / f"{name}.safetensors"
        try:
            return files.load_arrays(path, "shard", str)[1]
        except StoredFileError:
            arrays = work()
        files.save_arrays(path, "shard", name, arrays)
        _release_freed_memory()
        return arrays

    def shards(self, stage: str, total: int, size: int, work: Callable[[range], Arrays]) -> Iterator[Arrays]:
        """Work through `total` items, `size` at a time, in order. `stage` is shown with the progress."""
        name = cache.key(stage, total, size)[:12]
        self.progress(stage, 0, total)
        for start in range(0, total, size):
            items = range(start, min(start + size, total))
            yield self.shard(f"{name}-{start}", partial(work, items))
            self.progress(stage, items.stop, total)

    def gather(self, stage: str, total: int, size: int, work: Callable[[range], Arrays]) -> Arrays:
        """All the shards' arrays, joined along their first axis."""
        parts = list(self.shards(stage, total, size, work))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _folder(kind: str, inputs: tuple[object, ...]) -> Path:
    return home.folder("jobs") / f"{kind}-{cache.key(*inputs)[:16]}"


def started(kind: str, *inputs: object) -> bool:
    """Whether an unfinished run of this job has left shards."""
    return any(_folder(kind, inputs).glob("*.safetensors"))


@contextmanager
def job(kind: str, *inputs: object, progress: Progress = silent) -> Iterator[Job]:
    """Open or resume a job. Its shards go when the block ends without an exception, so save inside it."""
    folder = _folder(kind, inputs)
    try:
        lock = filelock.FileLock(f"{folder}.lock", timeout=0).acquire()
    except filelock.Timeout:
        raise NumLensError(f"This {kind} is already running elsewhere. Wait for it to finish.") from None
    with lock:
        yield Job(home.made(folder), progress)
        shutil.rmtree(folder)
