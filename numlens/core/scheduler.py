"""Who gets the processor. Live requests wait in one queue, and a long job steps aside while anyone is in it.

A request keeps its place through all its passes, so it is finished before a later one begins. Requests that
wait for the same kind of pass are run together by the one in front.
"""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from numlens.core.modes import plain_torch
from numlens.errors import Busy

T = TypeVar("T")
R = TypeVar("R")

#: The most requests in the queue, unless NUMLENS_QUEUE says otherwise.
QUEUE = 48
#: Enough for a full room's margins to go first, and no more, so that details come in the end.
_PATIENCE = 48


@dataclass(eq=False)
class _Part:
    """One request's share of a pass."""

    kind: Hashable
    work: Any
    size: int
    done: bool = False
    result: Any = None


@dataclass(eq=False)
class _Request:
    patience: int  # how many more requests may go before it
    part: _Part | None = None


_changed = threading.Condition()
_queue: list[_Request] = []
_running: _Request | None = None
_current: ContextVar[_Request | None] = ContextVar("request", default=None)
_in_background: ContextVar[bool] = ContextVar("in_background", default=False)


def enter_background() -> None:
    """Mark the calling thread as running a long job."""
    _in_background.set(True)


def in_background() -> bool:
    return _in_background.get()


def waiting() -> int:
    """How many live requests are in the queue, with the one that is running."""
    return len(_queue)


@contextmanager
def request(patient: bool = False) -> Iterator[None]:
    """Join the queue, or raise `Busy`. A patient request lets the others go first: details wait for margins."""
    with plain_torch(), _place_in_queue(patient):
        yield


@contextmanager
def _place_in_queue(patient: bool) -> Iterator[None]:
    if _in_background.get() or _current.get():
        yield
        return
    with _changed:
        if len(_queue) >= int(os.environ.get("NUMLENS_QUEUE") or QUEUE):
            raise Busy(f"The model is busy: the queue of {len(_queue)} requests is full. Try again in a moment.")
        mine = _Request(_PATIENCE if patient else 0)
        _queue.append(mine)
        _queue.sort(key=lambda queued: queued.patience > 0)
        for overtaken in _queue[_queue.index(mine) + 1 :]:
            overtaken.patience -= 1
    token = _current.set(mine)
    try:
        yield
    finally:
        _current.reset(token)
        with _changed:
            _queue.remove(mine)
            _changed.notify_all()


@contextmanager
def turn() -> Iterator[None]:
    """Hold the processor for one live pass, or for none if another request runs this one's part meanwhile."""
    global _running
    with request():
        mine = _current.get()
        if mine is None or mine is _running:
            yield
            return
        with _changed:
            _changed.wait_for(lambda: (mine.part and mine.part.done) or (_running is None and _queue[0] is mine))
            if not (mine.part and mine.part.done):
                _running = mine
        try:
            yield
        finally:
            with _changed:
                if _running is mine:
                    _running = None
                    _changed.notify_all()


def shared(kind: Hashable, work: T, size: int, room: int, run: Callable[[Sequence[T]], Sequence[R]]) -> R:
    """The result of `work`, run with that of waiting requests of the same `kind` while their sizes fit the room."""
    with request():
        mine = _current.get()
        if mine is None:
            return run([work])[0]
        mine.part = part = _Part(kind, work, size)
        try:
            with turn():
                if not part.done:
                    _run_together(part, room, run)
        finally:
            mine.part = None
        return part.result


def _run_together(first: _Part, room: int, run: Callable[[Sequence[Any]], Sequence[Any]]) -> None:
    batch = [first]
    with _changed:
        size = first.size
        for other in _queue:
            part = other.part
            if part is None or part is first or part.done or part.kind != first.kind:
                continue
            if size + part.size <= room:
                batch.append(part)
                size += part.size
    results = None
    try:
        results = run([part.work for part in batch])
    except Exception:
        if len(batch) == 1:
            raise
    if results is None:  # the fault may be another visitor's, or the size of the pass
        batch = [first]
        results = run([first.work])
    for part, result in zip(batch, results, strict=True):
        part.result = result
        part.done = True


def give_way() -> None:
    """In a background job, wait here until no live request is left."""
    if _in_background.get():
        with _changed:
            _changed.wait_for(lambda: not _queue)
