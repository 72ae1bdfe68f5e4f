"""Who gets the processor: live requests take turns, and a long job steps aside for them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

_live = threading.RLock()
_in_background: ContextVar[bool] = ContextVar("in_background", default=False)


def enter_background() -> None:
    """Mark the calling thread as running a long job."""
    _in_background.set(True)


@contextmanager
def turn() -> Iterator[None]:
    """Hold the processor for one live pass. A background pass holds nothing."""
    with nullcontext() if _in_background.get() else _live:
        yield


def give_way() -> None:
    """In a background job, wait here until no live pass is running."""
    if _in_background.get():
        with _live:
            pass
