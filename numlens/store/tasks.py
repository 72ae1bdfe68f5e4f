"""Long work in a thread of its own, so that it outlives the page that started it."""

import threading
import time
from collections.abc import Callable
from typing import Any

from numlens.errors import Cancelled, explain
from numlens.progress import Progress
from numlens.store import turns

_tasks: dict[str, "Task"] = {}
_lock = threading.Lock()


class Task:
    def __init__(self, key: str, work: Callable[[Progress], Any]) -> None:
        self.key = key
        self.stage, self.done, self.total = "Starting", 0, 1
        self.result: Any = None
        self.error: str | None = None
        self.cancelling = False
        self.seconds_left: float | None = None
        self._marks: list[tuple[float, int]] = []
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
        self.stage, self.done, self.total = stage, done, total

    def _run(self, work: Callable[[Progress], Any]) -> None:
        turns.enter_background()
        try:
            self.result = work(self._report)
        except Exception as error:
            self.error = explain(error)


def start(key: str, work: Callable[[Progress], Any]) -> Task:
    """Start the work, unless a task with this key is running already."""
    with _lock:
        if key not in _tasks or not _tasks[key].running:
            _tasks[key] = Task(key, work)
        return _tasks[key]


def find(key: str) -> Task | None:
    return _tasks.get(key)


def beginning_with(prefix: str) -> list[Task]:
    return [task for key, task in list(_tasks.items()) if key.startswith(prefix)]


def forget(key: str) -> None:
    _tasks.pop(key, None)
