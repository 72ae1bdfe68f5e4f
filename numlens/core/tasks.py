"""Long work in a thread of its own, so that it outlives the page that started it.

A task has the rights of whoever started it. The owner and the visitors see none of each other's, unless it is shared.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

from numlens.core import home, scheduler
from numlens.errors import Cancelled, explain
from numlens.progress import Progress

#: By who sees them, and by key.
_tasks: dict[tuple[str, str], "Task"] = {}
_EVERYONE = "everyone"
_lock = threading.Lock()


class Task:
    def __init__(self, key: str, work: Callable[[Progress], Any]) -> None:
        self.key = key
        self.stage = "Starting"
        self.done = 0
        self.total = 1
        self.result: Any = None
        self.error: str | None = None
        self.cancelling = False
        self.seconds_left: float | None = None
        self._marks: list[tuple[float, int]] = []
        self._for_owner = not home.public()
        self._thread = threading.Thread(target=self._run, args=(work,), name=key, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def cancel(self) -> None:
        """Stop at the next report of progress."""
        self.cancelling = True

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.cancelling:
            raise Cancelled("Cancelled. What was finished is kept, and starting again resumes from there.")
        now = time.monotonic()
        # The rate of the last few reports: a resumed job races through its stored shards first.
        self._marks = [*(self._marks[-4:] if stage == self.stage else []), (now, done)]
        then, before = self._marks[0]
        self.seconds_left = (now - then) / (done - before) * (total - done) if done > before else None
        self.stage = stage
        self.done = done
        self.total = total

    def _run(self, work: Callable[[Progress], Any]) -> None:
        scheduler.enter_background()
        try:
            with home.acting_as(owner=self._for_owner):
                self.result = work(self._report)
        except Exception as error:
            self.error = explain(error)


def _caller() -> str:
    return "visitors" if home.public() else "owner"


def start(key: str, work: Callable[[Progress], Any], shared: bool = False) -> Task:
    """Start the work, unless a task with this key is running already. Everyone sees a `shared` one, and its result."""
    with _lock:
        task = find(key)
        if task is None or not task.running:
            forget(key)
            task = Task(key, work)
            _tasks[_EVERYONE if shared else _caller(), key] = task
        return task


def find(key: str) -> Task | None:
    return _tasks.get((_EVERYONE, key)) or _tasks.get((_caller(), key))


def beginning_with(prefix: str) -> list[Task]:
    visible = (_EVERYONE, _caller())
    return [task for (seen_by, key), task in list(_tasks.items()) if seen_by in visible and key.startswith(prefix)]


def forget(key: str) -> None:
    for seen_by in (_EVERYONE, _caller()):
        _tasks.pop((seen_by, key), None)
