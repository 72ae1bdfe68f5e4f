"""The Models page's rows: one model or one piece of saved work each, with what can be done to it."""

from functools import partial
from typing import Any

import psutil
import streamlit as st

from numlens.analyses.models import inventory
from numlens.analyses.models.inventory import Stocked, gigabytes
from numlens.core import memory, tasks
from numlens.core.home import public
from numlens.core.store import LONGEST_NAME, Saved
from numlens.engine.identity import BYTES, memory_needed, shipped
from numlens.prose import counted
from numlens.task.prompts import Prompt
from numlens.ui import interventions, models, work
from numlens.ui.frame import guarded
from numlens.ui.text import literal

_ALL = "download:all"
_ROWS = 100


def model_rows(listed: list[Stocked]) -> None:
    """After any that are loaded and not listed, such as folders."""
    held = models.loaded()
    st.caption(
        f"With {counted(len(held), 'model')} in memory, NumLens holds {gigabytes(psutil.Process().memory_info().rss)}, "
        f"and {gigabytes(memory.available())} are free. A model is **prepared** once it has subspaces and neuron "
        "labels for a prompt. Load a language model to prepare it; the others load when their page needs them."
    )
    with st.container():
        _offline()
    others = [name for name in held if name not in {model.name for model in listed}]
    language = [name for name in others if hasattr(held[name], "drop_weights")]
    own = [one for one in inventory.list_models(language) if one.name in language] if language else []
    own += [
        Stocked(name, "media", "your own", held[name].checkpoint.size, None) for name in others if name not in language
    ]
    for model in [*own, *listed]:
        _model_row(model)


def _offline() -> None:
    missing = [model.name for model in inventory.for_offline() if not model.disk]
    if not missing:
        st.success("Ready to go offline: every page has its usual models.")
    elif not public() and not work.show(tasks.find(_ALL)):
        row = st.container(horizontal=True, vertical_alignment="center")
        with row:
            work.start_button(f"Download {len(missing)} more to work offline", _ALL, inventory.download_all)
        row.caption("As `numlens prepare --all` does: about 13 GB in all, without the published models.")


def _state(model: Stocked) -> str:
    badges = [f":blue-badge[on disk, {gigabytes(model.disk)}]" if model.disk else ":gray-badge[not downloaded]"]
    if held := models.loaded().get(model.name):
        badges.append(":green-badge[loaded]")
        if hasattr(held, "checkpoint"):
            on = held.identity
            size = held.checkpoint.parameters * (2 if getattr(held, "compact", False) else BYTES[on.dtype])
            badges[-1] = f":green-badge[loaded, {gigabytes(size)} in {on.dtype} on {on.device}]"
    return " ".join([*badges, *(f":violet-badge[prepared: {prompt}]" for prompt in model.prepared)])


def _actions(model: Stocked) -> None:
    name = model.name
    if name in models.loaded():
        st.button("Unload", key=f"unload-{name}", on_click=models.unload, args=(name,))
    elif model.kind == "language" and model.disk:
        st.button("Load", key=f"load-{name}", on_click=models.start_loading, args=(name,))
    elif not model.disk:
        job = (f"download:{name}", partial(inventory.download, model))
        st.button("Download", key=f"download-{name}", on_click=work.start, args=job)


def _model_row(model: Stocked) -> None:
    prompt = Prompt.suiting(model.name)
    with st.container(border=True, key=f"model-{model.name}", gap="xsmall"):
        about, state, actions = st.columns([6, 5, 1.6], vertical_alignment="center")
        needs = f" Needs {memory_needed(model.parameters, 'bfloat16') / 1e9:.0f} GB." if model.parameters else ""
        role = f"{model.role if shipped(model.name) else model.role.capitalize()}.{needs}"
        about.markdown(f"**{literal(model.name)}**  \n:gray[:small[{role}]]")
        state.markdown(_state(model))
        busy = work.show(tasks.find(f"download:{model.name}")) or work.show(tasks.find(models.KEY + model.name), False)
        if public() or busy:
            return
        with actions:
            _actions(model)
        held = models.loaded().get(model.name)
        if held and model.kind == "language" and prompt.label not in model.prepared:
            interventions.offer_preparation(held, prompt)


def _rename(saved: Saved[Any], key: str) -> None:
    with guarded():
        saved.store.rename(saved.name, st.session_state[key])


def _delete(saved: Saved[Any]) -> None:
    with guarded():
        saved.store.delete(saved.name)


def saved_rows(found: list[Saved[Any]]) -> None:
    st.caption(
        "Type over a title to rename it: links keep working. Work that a later run replaced is marked “earlier”."
    )
    for saved in found[:_ROWS]:
        entry, key = saved.entry, f"saved-{saved.store.kind}-{saved.name}"
        with st.container(border=True, gap=None):
            title, about, action = st.columns([4, 6, 1.4], vertical_alignment="center")
        renaming: dict[str, Any] = {"key": key, "on_change": _rename, "args": (saved, key)}
        title.text_input(
            f"Title of {literal(saved.name)}", entry.title, LONGEST_NAME, label_visibility="collapsed", **renaming
        )
        facts = filter(None, [saved.store.kind, entry.model, entry.prompt, entry.size, entry.created])
        about.markdown(f":small[{literal(' · '.join(facts))}]")
        with action.popover("Delete", key=f"asking-{key}"):
            st.button("Delete it for good", key=f"delete-{key}", type="primary", on_click=_delete, args=(saved,))
    if len(found) > _ROWS:
        st.caption(f"These are the newest {_ROWS}. `numlens saved` lists, renames and deletes the others too.")
