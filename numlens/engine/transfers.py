"""Bring files into the hub client's cache, in a way that can be stopped and goes on where it stopped.

The client itself drops an unfinished file, and cannot be stopped inside one that comes through Xet. The hub serves
every file over plain HTTP too, so that is used here. A whole file is put where the client's documented layout has it,
at blobs/ETAG, and the client then only links it into a snapshot.
"""

import errno
import hashlib
import math
import os
import re
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import httpx2
from huggingface_hub import constants, get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from numlens.progress import Progress

_MB = 10**6
_AT_ONCE = 4
_SECONDS_A_REPORT = 0.25
#: Seconds before each new try. A try that brought bytes starts the count again.
_PAUSES = (1.0, 2.0, 4.0, 8.0)


class DamagedError(OSError):
    """What arrived is not what the hub has listed."""


class DroppedError(OSError):
    """The connection broke, and further tries brought nothing."""


@dataclass(frozen=True)
class Transfer:
    url: str
    size: int
    blob: Path  # named by its ETag, which is a large file's SHA-256

    @property
    def unfinished(self) -> Path:
        """The client's name for such a file, so that its tools count and prune it."""
        return self.blob.with_name(f"{self.blob.name}.incomplete")

    @property
    def lock(self) -> Path:
        """The client's own, so that another program waits for this file, and does not fetch it too."""
        repository = self.blob.parents[1]
        return repository.parent / ".locks" / repository.name / f"{self.blob.name}.lock"

    def arrived(self) -> int:
        for path in (self.unfinished, self.blob):
            with suppress(FileNotFoundError):
                return path.stat().st_size
        return 0


def run(transfers: Sequence[Transfer], stage: str, progress: Progress) -> None:
    """Progress is reported from the calling thread, also while nothing arrives, so that a cancel is felt at once."""
    if not transfers:
        return
    _require_room(transfers)
    total = sum(transfer.size for transfer in transfers)
    megabytes = math.ceil(total / _MB)
    stop = threading.Event()
    pool = ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="download")
    try:
        running = {pool.submit(_complete, transfer, stop) for transfer in transfers}
        while running:
            finished, running = wait(running, _SECONDS_A_REPORT, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            missing = max(0, total - sum(transfer.arrived() for transfer in transfers))
            progress(stage, megabytes - missing // _MB, megabytes)
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _require_room(transfers: Sequence[Transfer]) -> None:
    folder = transfers[0].blob.parent
    folder.mkdir(parents=True, exist_ok=True)
    needed = sum(transfer.size - transfer.arrived() for transfer in transfers)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(errno.ENOSPC, f"it needs {needed / _MB:,.0f} MB more, and the disk has {free / _MB:,.0f} MB free")


def _complete(transfer: Transfer, stop: threading.Event) -> None:
    while not stop.is_set():
        with suppress(filelock.Timeout), filelock.FileLock(transfer.lock, timeout=_SECONDS_A_REPORT):
            if not transfer.blob.exists():
                _receive_whole(transfer, stop)
            return


def _receive_whole(transfer: Transfer, stop: threading.Event) -> None:
    transfer.unfinished.touch()
    furthest = transfer.arrived()
    failures = 0
    while transfer.arrived() < transfer.size:
        if stop.is_set():
            return
        failure: httpx2.HTTPError | None = None
        try:
            _receive(transfer, stop)
        except httpx2.TransportError as error:
            failure = error
        except httpx2.HTTPError as error:
            if not (hasattr(error, "response") and error.response.is_server_error):
                raise
            failure = error
        if transfer.arrived() > furthest:
            furthest = transfer.arrived()
            failures = 0
        elif failures == len(_PAUSES):
            raise DroppedError from failure
        else:
            stop.wait(_PAUSES[failures])
            failures += 1
    if not _is_intact(transfer):
        transfer.unfinished.unlink()
        raise DamagedError
    transfer.unfinished.replace(transfer.blob)


def _receive(transfer: Transfer, stop: threading.Event) -> None:
    """As much of the rest as one request brings. httpx keeps the token from another host that it is sent on to."""
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    start = transfer.arrived()
    if start:
        headers["Range"] = f"bytes={start}-"
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", transfer.url, headers=headers, timeout=timeout, follow_redirects=True) as response:
        hf_raise_for_status(response)
        resumes = response.status_code == httpx2.codes.PARTIAL_CONTENT  # a mirror may send the whole file instead
        with transfer.unfinished.open("ab" if resumes else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                if stop.is_set():
                    break
            file.flush()
            os.fsync(file.fileno())


def _is_intact(transfer: Transfer) -> bool:
    if transfer.arrived() != transfer.size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", transfer.blob.name):
        return True
    with transfer.unfinished.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == transfer.blob.name
