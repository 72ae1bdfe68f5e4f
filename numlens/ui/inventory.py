"""The Models page's rows: one model or one piece of saved work each, with what can be done to it."""

from contextlib import suppress
from functools import partial
from typing import Any

import psutil
import streamlit as st

from numlens.analyses.models import inventory
from numlens.analyses.models.inventory import Stocked, gigabytes
from numlens.core import memory, tasks
from numlens.core.home import public
from numlens.core.store import LONGEST_NAME, Saved
from numlens.engine.identity import BYTES, shipped
from numlens.errors import ModelError
from numlens.prose import counted
from numlens.task.prompts import Prompt
from numlens.ui import interventions, models, work
from numlens.ui.frame import guarded
from numlens.ui.text import literal
from numlens.views.links import FILES
from numlens.views.saved import labels, open_link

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
    for model in [*_unlisted(listed), *listed]:
        _model_row(model)


def _unlisted(listed: list[Stocked]) -> list[Stocked]:
    """The loaded models that the list lacks."""
    listed_names = {model.name for model in listed}
    language = []
    media = []
    for name, model in models.loaded().items():
        if name in listed_names:
            continue
        if hasattr(model, "drop_weights"):
            language.append(name)
        else:
            media.append(Stocked(name, "media", "your own", model.checkpoint.size, None))
    if not language:
        return media
    return [model for model in inventory.list_models(language) if model.name in language] + media


def _offline() -> None:
    missing = [model.name for model in inventory.for_offline() if not model.disk]
    if not missing:
        st.success("Ready to go offline: every page has its usual models.")
    elif not public() and not work.show(tasks.find(_ALL)):
        row = st.container(horizontal=True, vertical_alignment="center")
        with row:
            work.start_button(f"Download {len(missing)} more to work offline", _ALL, inventory.download_all)
        row.caption("As `numlens prepare --all` does: about 13 GB in all, without the published models.")


def _loaded_badge(held: Any) -> str:
    if not hasattr(held, "checkpoint"):
        return ":green-badge[loaded]"
    identity = held.identity
    bytes_each = 2 if getattr(held, "compact", False) else BYTES[identity.dtype]
    size = gigabytes(held.checkpoint.parameters * bytes_each)
    return f":green-badge[loaded, {size} in {identity.dtype} on {identity.device}]"


def _state(model: Stocked) -> str:
    badges = [f":blue-badge[on disk, {gigabytes(model.disk)}]" if model.disk else ":gray-badge[not downloaded]"]
    held = models.loaded().get(model.name)
    if held:
        badges.append(_loaded_badge(held))
    badges += [f":violet-badge[prepared: {prompt}]" for prompt in model.prepared]
    return " ".join(badges)


def _role(model: Stocked) -> str:
    role = f"{model.role if shipped(model.name) else model.role.capitalize()}."
    if model.parameters and model.name not in models.loaded():
        with suppress(ModelError):  # loading it says what is wrong with the device or the dtype
            needed, dtype = inventory.memory_to_load(model.name, model.parameters)
            role += f" Needs {gigabytes(needed)} to run in {dtype}."
    return role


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
        about.markdown(f"**{literal(model.name)}**  \n:gray[:small[{_role(model)}]]")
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


def _saved_row(saved: Saved[Any], label: str) -> None:
    key = f"saved-{saved.store.kind}-{saved.name}"
    with st.container(border=True, gap=None):
        title, about, opening, deleting = st.columns([4, 5.5, 1, 1.4], vertical_alignment="center")
    renaming: dict[str, Any] = {"key": key, "on_change": _rename, "args": (saved, key)}
    title.text_input(
        f"Title of {literal(saved.name)}", saved.entry.title, LONGEST_NAME, label_visibility="collapsed", **renaming
    )
    about.markdown(f":small[{literal(f'{saved.store.kind} · {label}')}]")
    link = open_link(saved)
    opening.page_link(FILES[link.page], label="Open", query_params=dict(link.query))
    with deleting.popover("Delete", key=f"asking-{key}"):
        st.button("Delete it for good", key=f"delete-{key}", type="primary", on_click=_delete, args=(saved,))


def saved_rows(work: list[Saved[Any]]) -> None:
    st.caption(
        "Type over a title to rename it: links keep working. Work that a later run replaced is marked “earlier”."
    )
    newest = work[:_ROWS]
    for saved, label in zip(newest, labels(newest), strict=True):
        _saved_row(saved, label)
    if len(work) > _ROWS:
        st.caption(f"These are the newest {_ROWS}. The table below opens the others, and `numlens saved` changes them.")
