"""Choose a model, and get it loaded without holding up the page. All visitors share the loaded models."""

import gc
import os
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from numlens.comparison.prompts import Prompt
from numlens.engine import hub
from numlens.engine.identity import DEFAULT_MODEL, LISTED_MODELS, memory_needed
from numlens.progress import Progress
from numlens.store import tasks
from numlens.ui import work
from numlens.ui.frame import guarded, linked, public
from numlens.ui.text import literal

if TYPE_CHECKING:
    from numlens.engine.model import Model

_KEY = "model:"


def _load(name: str, progress: Progress) -> "Model":
    progress(f"Loading {name}", 0, 1)
    from numlens.engine.model import load  # torch takes seconds to import

    model = load(
        name, device=os.environ.get("NUMLENS_DEVICE"), dtype=os.environ.get("NUMLENS_DTYPE"), progress=progress
    )
    progress("Reading the worked examples", 0, 1)
    opening = model.tokenizer.encode(Prompt().opening)[0]
    if len(opening) < model.context:
        model.prefix(opening)
    return model


def _start(name: str) -> None:
    tasks.start(_KEY + name, partial(_load, name))


def _unload_others_and_start(name: str) -> None:
    for task in tasks.beginning_with(_KEY):
        if not task.running:
            task.result = None
            tasks.forget(task.key)
    gc.collect()
    _start(name)


def choose_model() -> str:
    """The sidebar's choice of model."""
    first = os.environ.get("NUMLENS_MODEL") or DEFAULT_MODEL
    listed = list(dict.fromkeys([first, *LISTED_MODELS]))
    hint = "Choose a listed model" + ("." if public() else ", or type any causal language model's hub name or folder.")
    name = st.sidebar.selectbox("Model", listed, accept_new_options=not public(), help=hint, **linked("model"))
    with st.sidebar.expander("Memory needs"):
        for known, billions in LISTED_MODELS.items():
            small, large = (memory_needed(billions * 1e9, dtype) / 1e9 for dtype in ("bfloat16", "float32"))
            st.caption(
                f"**{literal(known.partition('/')[2])}**  \n{small:.0f} GB in bfloat16, {large:.0f} GB in float32"
            )
    return name.strip() if name and (name in listed or not public()) else first


def ready_model(name: str) -> "Model | None":
    """The model if it is loaded. Otherwise say what is happening; only a click starts a download."""
    with guarded():
        if tasks.find(_KEY + name) is None and hub.find(name):
            _start(name)
        task = tasks.find(_KEY + name)
        if task and task.result:
            identity = task.result.identity
            st.sidebar.caption(f"{literal(name)} is running on **{identity.device}** in **{identity.dtype}**.")
            return task.result
        if work.show(task, cancellable=bool(task and task.stage.startswith("Downloading")) and not public()):
            return None
        if task is None:
            size = f" (about {LISTED_MODELS[name] * 2:.1f} GB)" if name in LISTED_MODELS else ""
            st.info(f"{literal(name)} is not on this machine yet{size}, so nothing new can be computed.")
        if not public():
            row = st.container(horizontal=True)
            row.button("Try again" if task else "Download and load it", on_click=_start, args=(name,), type="primary")
            if task and any(other.result for other in tasks.beginning_with(_KEY)) and "memory" in (task.error or ""):
                row.button("Unload the other models and try again", on_click=_unload_others_and_start, args=(name,))
    return None
