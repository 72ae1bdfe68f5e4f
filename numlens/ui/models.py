"""Get a model loaded without holding up the page. Visitors share those that the server offers, and see no other."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from numlens.analyses.multiplication.defaults import DOWNLOADS
from numlens.core import memory, tasks
from numlens.core.home import public
from numlens.engine import hub
from numlens.engine.identity import LISTED_MODELS, hub_name
from numlens.errors import ModelError
from numlens.progress import Progress
from numlens.task.prompts import Prompt
from numlens.ui import work
from numlens.ui.frame import DRAWN, guarded
from numlens.ui.sidebar import offered_models
from numlens.ui.text import literal
from numlens.views.presenter import Models, T, load_language_model

if TYPE_CHECKING:
    from numlens.engine.model import Model

KEY = "model:"

_loading = threading.Lock()


def _load(name: str, progress: Progress) -> "Model":
    from numlens.analyses.prepare.study import read_examples

    model = load_language_model(name, progress)
    read_examples(model, Prompt.suiting(name), progress)
    return model


def _is_offered(name: str) -> bool:
    return name in DOWNLOADS or name in map(hub_name, offered_models())


def start_in_turn(key: str, name: str, load: Callable[[Progress], Any]) -> None:
    """One load at a time: two threads cannot both import transformers first, nor both count on the free memory."""

    def load_in_turn(progress: Progress) -> Any:
        while not _loading.acquire(timeout=0.5):
            progress(f"Waiting to load {name}", 0, 1)
        try:
            progress(f"Loading {name}", 0, 1)
            return load(progress)
        finally:
            _loading.release()

    tasks.start(key, load_in_turn, shared=_is_offered(key.removeprefix(KEY)))


def start_loading(name: str) -> None:
    start_in_turn(KEY + hub_name(name), hub_name(name), partial(_load, name))


def _load_once_drawn(name: str, drawn: threading.Event, progress: Progress) -> "Model":
    """Importing torch holds up every other thread for seconds, so the recorded page goes out first."""
    if "torch" not in sys.modules:
        drawn.wait(10)
        time.sleep(1)  # the browser fetches the figures' code
    return _load(name, progress)


def loaded() -> dict[str, Any]:
    """By name, the models in memory: language models, and those that see, hear or speak."""
    return {task.key.removeprefix(KEY): task.result for task in tasks.beginning_with(KEY) if task.result}


def unload(*names: str) -> None:
    """A job that is using a language model reads it again. One that uses another kind keeps it until the job ends."""
    for name in names:
        task = tasks.find(KEY + name)
        if task is None or task.running:
            continue
        if hasattr(task.result, "drop_weights"):  # any visitor's buttons may still refer to it
            task.result.drop_weights()
        else:
            work.withdraw_offers()
        task.result = None
        tasks.forget(task.key)
    memory.release()
    later = threading.Timer(5, memory.release)  # once this page's old buttons are gone too
    later.daemon = True
    later.start()


def _unload_others_and_start(name: str) -> None:
    unload(*loaded())
    start_loading(name)


class Served(Models):
    """The server's loaded models. A page draws `ready_model` first, which starts the loading and says how it goes."""

    def get(self, key: str, is_here: Callable[[], object], load: Callable[[Progress], T]) -> T | None:
        return loaded().get(key)


def _require_offered(name: str) -> None:
    if public() and not _is_offered(name):
        raise ModelError(f"This server does not offer {name[:80]}. Choose a listed model.")
    if name in DOWNLOADS:
        raise ModelError(f"{name} {DOWNLOADS[name]}, and is no causal language model. Choose another.")


def _unload_if_replaced(name: str) -> None:
    """A folder may have been saved into since it was loaded."""
    held = loaded().get(name)
    if held and not public() and held.checkpoint.local and held.checkpoint.replaced:
        unload(name)


def _offer_loading(called: str, failed: tasks.Task | None) -> None:
    name = hub_name(called)
    row = st.container(horizontal=True, vertical_alignment="center")
    if failed is None:
        size = f" (about {LISTED_MODELS[name] * 2:.1f} GB)" if name in LISTED_MODELS else ""
        row.info(f"{literal(name)} is not on this machine yet{size}, so only saved results show.", width=740)
    if public():
        return
    label = "Try again" if failed else "Download and load it"
    row.button(label, key=f"load-{name}", on_click=start_loading, args=(called,), type="primary")
    if failed and loaded() and "memory" in (failed.error or ""):
        label = "Unload the other models and try again"
        row.button(label, key=f"make-room-{name}", on_click=_unload_others_and_start, args=(called,))


def ready_model(called: str) -> "Model | None":
    """The model if it is loaded. Otherwise say what is happening; only a click starts a download."""
    name = hub_name(called)
    with guarded():
        _require_offered(name)
        _unload_if_replaced(name)
        if tasks.find(KEY + name) is None and hub.find(name):
            start_in_turn(KEY + name, name, partial(_load_once_drawn, called, st.session_state[DRAWN]))
        task = tasks.find(KEY + name)
        if task and task.result:
            identity = task.result.identity
            st.sidebar.caption(f"It is running on **{identity.device}** in **{identity.dtype}**.")
            return task.result
        downloading = task is not None and task.stage.startswith("Downloading")
        if not work.show(task, cancellable=downloading and not public()):
            _offer_loading(called, task)
    return None
