"""Progress and cancel for work that runs in the background."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakSet

import streamlit as st

from numlens.core import tasks
from numlens.core.store import Saved, Store, T
from numlens.core.tasks import Task
from numlens.progress import Progress, duration
from numlens.ui.text import literal

Job = Callable[[Progress], object]


@dataclass(eq=False)
class _Offer:
    """The job behind a button. A session keeps its buttons long after its tab is closed, and a job holds its models."""

    key: str
    job: Job | None

    def start(self) -> None:
        if self.job:
            start(self.key, self.job)
        else:
            st.toast("A model was unloaded since this page was drawn, so nothing was started. Try again.")


_offers: WeakSet[_Offer] = WeakSet()


def withdraw_offers() -> None:
    """Make every session's start buttons let go of their jobs, so that unloaded models can be freed."""
    for offer in _offers.copy():
        offer.job = None


def _progress_text(task: Task) -> str:
    if task.cancelling:
        return "Stopping…"
    text = literal(task.stage)
    text += f": {task.done:,} of {task.total:,}" if task.total > 1 else "…"
    if task.seconds_left:
        text += f", about {duration(task.seconds_left)} left"
    return text


@st.fragment(run_every=1.0)
def _watch(task: Task, cancellable: bool, beside: Callable[[], None] | None) -> None:
    if not task.running:
        st.rerun()
    st.progress(min(1.0, task.done / max(task.total, 1)), _progress_text(task))
    if cancellable:
        st.button("Cancel", key=f"cancel-{task.key}", on_click=task.cancel, disabled=task.cancelling)
    if beside:
        beside()


@contextmanager
def progress_here() -> Iterator[Progress]:
    """A bar for work that the page itself waits for. It takes no room before the first step, or after the last."""
    place = st.empty()

    def progress(stage: str, done: int, total: int) -> None:
        place.progress(min(1.0, done / max(total, 1)), f"{literal(stage)}: {done:,} of {total:,}")

    yield progress
    place.empty()


def task_to_show(prefix: str, key: str) -> Task | None:
    """The running task whose key has this prefix, whatever its plan, or else the ended one of exactly this key."""
    running = [task for task in tasks.beginning_with(prefix) if task.running]
    return running[0] if running else tasks.find(key)


def saved_by(task: Task | None, store: Store[T]) -> Saved[T] | None:
    """The work that a finished task saved, if it is still there. The task's result is its name in the store."""
    if task is None or task.running or not task.result:
        return None
    return store.find(task.result)


def start(key: str, job: Job) -> None:
    tasks.start(key, job)


def start_button(label: str, key: str, job: Job, then: Callable[[], None] | None = None) -> None:
    """A click starts the job, and calls `then`, which must not hold a model."""
    offer = _Offer(key, job)
    _offers.add(offer)

    def clicked() -> None:
        offer.start()
        if then:
            then()

    st.button(label, key=f"start-{key}-{label}", on_click=clicked, type="primary")


def show(task: Task | None, cancellable: bool = True, beside: Callable[[], None] | None = None) -> bool:
    """A running task's progress, or why it stopped. Returns whether it is running.

    `beside` draws more under the progress, each second.
    """
    if task is None:
        return False
    if task.running:
        _watch(task, cancellable, beside)
        return True
    if task.error and task.cancelling:
        st.info(literal(task.error))
    elif task.error:
        st.error(literal(task.error))
    return False
