"""Who gets the processor. Live requests stand in one line, and a long job steps aside while anyone is in it.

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

#: The most requests in the line, unless NUMLENS_QUEUE says otherwise.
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
_line: list[_Request] = []
_running: _Request | None = None
_own: ContextVar[_Request | None] = ContextVar("request", default=None)
_in_background: ContextVar[bool] = ContextVar("in_background", default=False)


def enter_background() -> None:
    """Mark the calling thread as running a long job."""
    _in_background.set(True)


def in_background() -> bool:
    return _in_background.get()


def waiting() -> int:
    """How many live requests are in the line, with the one that is running."""
    return len(_line)


@contextmanager
def request(patient: bool = False) -> Iterator[None]:
    """Join the line, or raise `Busy`. A patient request lets the others go first: details wait for margins."""
    with plain_torch(), _place_in_line(patient):
        yield


@contextmanager
def _place_in_line(patient: bool) -> Iterator[None]:
    if _in_background.get() or _own.get():
        yield
        return
    with _changed:
        if len(_line) >= int(os.environ.get("NUMLENS_QUEUE") or QUEUE):
            raise Busy(f"The model is busy: the queue of {len(_line)} requests is full. Try again in a moment.")
        _line.append(own := _Request(_PATIENCE * patient))
        _line.sort(key=lambda one: one.patience > 0)
        for overtaken in _line[_line.index(own) + 1 :]:
            overtaken.patience -= 1
    token = _own.set(own)
    try:
        yield
    finally:
        _own.reset(token)
        with _changed:
            _line.remove(own)
            _changed.notify_all()


@contextmanager
def turn() -> Iterator[None]:
    """Hold the processor for one live pass, or for none if another request runs this one's part meanwhile."""
    global _running
    with request():
        own = _own.get()
        if own is None or own is _running:
            yield
            return
        with _changed:
            _changed.wait_for(lambda: (own.part and own.part.done) or (_running is None and _line[0] is own))
            if not (own.part and own.part.done):
                _running = own
        try:
            yield
        finally:
            with _changed:
                if _running is own:
                    _running = None
                    _changed.notify_all()


def shared(kind: Hashable, work: T, size: int, room: int, run: Callable[[Sequence[T]], Sequence[R]]) -> R:
    """The result of `work`, run with that of waiting requests of the same `kind` while their sizes fit the room."""
    with request():
        if (own := _own.get()) is None:
            return run([work])[0]
        own.part = part = _Part(kind, work, size)
        try:
            with turn():
                if not part.done:
                    _run_together(part, room, run)
        finally:
            own.part = None
        return part.result


def _run_together(first: _Part, room: int, run: Callable[[Sequence[Any]], Sequence[Any]]) -> None:
    parts = [first]
    with _changed:
        for other in _line:
            part = other.part
            alike = part and part is not first and not part.done and part.kind == first.kind
            if part and alike and part.size + sum(one.size for one in parts) <= room:
                parts.append(part)
    results = None
    try:
        results = run([part.work for part in parts])
    except Exception:
        if len(parts) == 1:
            raise
    if results is None:  # the fault may be another visitor's, or the size of the pass
        parts, results = [first], run([first.work])
    for part, result in zip(parts, results, strict=True):
        part.result, part.done = result, True


def give_way() -> None:
    """In a background job, wait here until no live request is left."""
    if _in_background.get():
        with _changed:
            _changed.wait_for(lambda: not _line)
