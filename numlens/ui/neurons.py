"""The neurons panel on the Compare page."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens import figures
from numlens.comparison.provenance import Provenance
from numlens.comparison.results import Neuron, Verdict
from numlens.experiments.edits import read_neuron
from numlens.neurons.atlas import UNEXPLAINED, Atlas, require_neuron
from numlens.store.export import to_csv
from numlens.ui.frame import guarded, linked
from numlens.ui.neuron_links import prompt_query
from numlens.ui.text import chart, literal

if TYPE_CHECKING:
    from numlens.engine.model import Model

_WIDTHS = {"Neuron": 84, "Label": None, "Activation": 76, "Effect": 44, "Ablate": 44}  # pixels


def ablated_neurons(model: "Model | None") -> list[tuple[int, int]]:
    """Those that exist. Any other gets its message here, beside the box that holds it."""
    hint = "Held at their mean activation. Use the switches, or type any neuron as layer.index."
    names: list[str] = st.multiselect(
        "Ablated neurons",
        [],
        accept_new_options=True,
        placeholder="None: type layer.index",
        help=hint,
        **linked("ablate"),
    )
    found = []
    for name in names:
        with guarded():
            neuron = read_neuron(name)
            if model:
                require_neuron(*neuron, model.layers, model.neurons)
            found.append(neuron)
    return found


def _switch(name: str) -> None:
    others = [one for one in st.session_state["ablate"] if one != name]
    st.session_state["ablate"] = [*others, name] if st.session_state[f"switch-{name}"] else others


def _select(name: str) -> None:
    st.query_params["neuron"] = name


def _scores(neuron: Neuron) -> str:
    if neuron.score is None:
        return "no labels fitted yet"
    which = "best rule" if neuron.label == UNEXPLAINED else "held-out score"
    return f"{which} {neuron.score:.2f}, chance {neuron.coverage:.2f}"


def _row() -> list[DeltaGenerator]:
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    return [row.container(width=width or "stretch") for width in _WIDTHS.values()]


def neuron_list(neurons: Sequence[Neuron], ablated: Sequence[tuple[int, int]], live: bool) -> None:
    if not neurons:
        st.info("This architecture has no dense MLP in each layer, so it has no neurons to list.")
        return
    with st.container(gap="xsmall", key="neurons"):
        for cell, title in zip(_row(), _WIDTHS, strict=True):
            cell.caption(title)
        for neuron in neurons:
            name, label, activation, effect, switch = _row()
            chosen = neuron.name == st.query_params.get("neuron", neurons[0].name)
            name.button(
                neuron.name,
                on_click=_select,
                args=(neuron.name,),
                type="primary" if chosen else "secondary",
                width="stretch",
            )
            label.markdown(f"{literal(neuron.label)}  \n:small[:gray[{_scores(neuron)}]]")
            mean = "" if neuron.score is None else f"  \n:small[:gray[mean {neuron.baseline:+z.2f}]]"
            activation.markdown(f"{neuron.activation:+z.2f}{mean}")
            effect.markdown(f"{neuron.effect:+z.2f}")
            st.session_state[f"switch-{neuron.name}"] = (neuron.layer, neuron.index) in ablated
            switch.toggle(
                f"Ablate {neuron.name}",
                key=f"switch-{neuron.name}",
                on_change=_switch,
                args=(neuron.name,),
                label_visibility="collapsed",
                disabled=not live,
            )
    rows = pd.DataFrame(asdict(neuron) for neuron in neurons)
    st.download_button(
        "Download CSV", partial(to_csv, rows), "neurons.csv", "text/csv", type="tertiary", on_click="ignore"
    )


def neuron_map(verdict: Verdict, atlas: Atlas, first: Neuron) -> None:
    layer, index = read_neuron(st.query_params.get("neuron", first.name))
    rule = atlas.label(layer, index).text
    st.markdown(f"**Neuron {layer}.{index}**: {literal(rule)}")
    about = f"Neuron {layer}.{index}: {rule}"
    chart(figures.activation_map(atlas.map(layer, index), verdict.pair.cues), "activation-map", about=about)
    st.caption(
        f"Recorded over {atlas.about.prompts:,} lengths and masses. "
        "A label's score is the share of the neuron's strongest "
        f"activations that satisfy it, on {atlas.about.held_out:,} held-out pairs. "
        "It must close half the gap from chance to 1."
    )
    query = prompt_query(Provenance(verdict.model, verdict.prompt), verdict.pair.first.text, verdict.pair.second.text)
    label = f"Open {layer}.{index} on the Neurons page →"
    st.page_link("pages/neurons.py", label=label, query_params=query | {"neuron": f"{layer}.{index}"})
