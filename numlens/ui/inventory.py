"""The Models page's rows: one model each, with what can be done to it."""

from functools import partial

import psutil
import streamlit as st

from numlens.comparison.prompts import Prompt
from numlens.engine.identity import BYTES, memory_needed
from numlens.experiments import inventory
from numlens.experiments.inventory import Stocked, gigabytes
from numlens.store import tasks
from numlens.ui import interventions, models, work
from numlens.ui.frame import public
from numlens.ui.text import finding, literal

_ALL = "download:all"


def stock(chosen: str) -> list[Stocked]:
    """The listed models, after the chosen one and any other that is loaded."""
    held = models.loaded()
    listed = inventory.list_models([chosen, *(name for name, one in held.items() if hasattr(one, "drop_weights"))])
    names = {model.name for model in listed}
    others = {name: one for name, one in held.items() if name not in names}
    return [Stocked(name, "media", "your own", one.checkpoint.size, None) for name, one in others.items()] + listed


def summary(listed: list[Stocked]) -> None:
    here = [model.disk for model in listed if model.disk]
    memory = psutil.virtual_memory()
    stored = f"{len(here)} of {len(listed)} models are on this machine ({gigabytes(sum(here))}), and "
    stored = f"{stored}{len(models.loaded())} in memory." if here else "No model is on this machine yet."
    finding(
        f"{stored} NumLens holds {gigabytes(psutil.Process().memory_info().rss)}, with "
        f"{gigabytes(memory.available)} free."
    )


def offline() -> None:
    missing = [model.name for model in inventory.for_offline() if not model.disk]
    if not missing:
        st.success("Ready to go offline: every page has its usual models.")
    elif not public() and not work.show(tasks.find(_ALL)):
        row = st.container(horizontal=True, vertical_alignment="center")
        with row:
            work.start_button(f"Download {len(missing)} more to work offline", _ALL, inventory.download_all)
        row.caption("As `numlens prepare --all` does: about 7 GB in all, without the published models.")


def _state(model: Stocked) -> str:
    badges = [f":blue-badge[on disk, {gigabytes(model.disk)}]" if model.disk else ":gray-badge[not downloaded]"]
    if held := models.loaded().get(model.name):
        badges.append(":green-badge[loaded]")
        if hasattr(held, "checkpoint"):
            size, on = held.checkpoint.parameters * BYTES[held.identity.dtype], held.identity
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


def model_row(model: Stocked, prompt: Prompt) -> None:
    with st.container(border=True, key=f"model-{model.name}", gap="xsmall"):
        about, state, actions = st.columns([6, 5, 1.6], vertical_alignment="center")
        needs = [
            f"{memory_needed(model.parameters, dtype) / 1e9:.0f} GB in {dtype}"
            for dtype in ("bfloat16", "float32")
            if model.parameters
        ]
        role = model.role[0].upper() + model.role[1:] + (f". Needs {' or '.join(needs)}." if needs else ".")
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
