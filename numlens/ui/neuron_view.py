"""One neuron on the Neurons page: its rule, its map, what it promotes and its top examples."""

from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from numlens.comparison.provenance import Provenance
from numlens.comparison.results import visible
from numlens.experiments.edits import read_neuron
from numlens.figures.comparison import activation_map
from numlens.figures.neurons import operand_map, rule_fit
from numlens.neurons.atlas import UNEXPLAINED, find_atlas, require_neuron
from numlens.neurons.catalogue import PLACES, Catalogue, Profile, Subject
from numlens.progress import Progress
from numlens.store import cache, tasks
from numlens.ui import work
from numlens.ui.frame import linked, public
from numlens.ui.neuron_links import example_link
from numlens.ui.text import chart, literal, origin, table

if TYPE_CHECKING:
    from numlens.engine.model import Model


def choose_neuron(catalogue: Catalogue | None) -> tuple[int, int]:
    """By default the one with a rule that has the largest effect."""
    first = "0.0"
    if catalogue:
        rows = catalogue.select()
        first = rows["neuron"][(rows["rule"] != UNEXPLAINED).idxmax()]
    hint = "Any neuron, as layer.index. A click in the table or in the plot picks one too."
    text = st.text_input("Neuron", placeholder=first, help=hint, max_chars=40, width=200, **linked("neuron"))
    return read_neuron(text.strip() or first)


def _headline(name: str, label: str, score: float, chance: float, more: str) -> str:
    st.markdown(f"#### {literal(f'{name}: {label}')}", anchors=False)
    which = "Its best rule scores" if label == UNEXPLAINED else "Held-out score"
    st.caption(f"{which} **{score:.2f}**, where chance is {chance:.2f}. {more}")
    return f"Neuron {name}: {label}"


def _write_digit() -> None:
    st.query_params["at"] = st.session_state["neuron-digit"]


def _kept_row(catalogue: Catalogue, layer: int, index: int) -> int | None:
    """Where a neuron is kept for several digits, the link's `at` names one."""
    rows = {catalogue.table["digit"][row]: row for row in catalogue.rows_of(layer, index)}
    digit = st.query_params.get("at") if st.query_params.get("at") in rows else next(iter(rows), None)
    if len(rows) > 1:
        st.session_state["neuron-digit"] = digit
        digits = [place for place in reversed(PLACES) if place in rows]
        st.segmented_control("It matters for the", digits, required=True, key="neuron-digit", on_change=_write_digit)
    return rows.get(digit)


def _measured(model: "Model | None", subject: Subject, name: str) -> Profile | None:
    if model is None or public():
        st.caption("With the model loaded on your own machine, its examples and tokens can be measured here.")
        return None

    def measure(progress: Progress) -> Profile:
        from numlens.experiments.atlases import inspect_neuron

        return inspect_neuron(model, name, subject.task, prompt=subject.prompt, progress=progress)

    key = "profile:" + cache.key(model.identity, subject.file_name, name)
    task = tasks.find(key)
    if not work.show(task) and not (task and task.result):
        work.start_button("Measure its examples and tokens", key, measure)
    return task.result if task else None


def _profile(subject: Subject, profile: Profile) -> None:
    left, right = st.columns([1, 1.5])
    with left:
        among = "token" if subject.prompt else "number token"
        st.markdown("**Promotes**", help=f"Its output through the final norm and the head, less the mean {among}'s.")
        table(pd.DataFrame([(visible(t), v) for t, v in profile.promotes], columns=["token", "lens"]), "promotes")
    with right:
        st.markdown("**Top examples**")
        rows = pd.DataFrame(profile.examples, columns=["prompt", "activation"])
        links = [example_link(subject, text) for text in rows["prompt"]]
        config = {"link": st.column_config.LinkColumn("", display_text="open")}
        table(rows.assign(link=links), "top-examples", column_config=config)


def neuron_view(
    subject: Subject, catalogue: Catalogue | None, model: "Model | None", layer: int, index: int
) -> int | None:
    """Returns the neuron's row in the catalogue. `model` is given only if it is the subject's."""
    name = f"{layer}.{index}"
    atlas = find_atlas(Provenance(subject.model, subject.prompt)) if subject.prompt else None
    if catalogue:
        require_neuron(layer, index, catalogue.about.layers[1], catalogue.about.width)
    row = _kept_row(catalogue, layer, index) if catalogue else None
    if catalogue and row is not None:
        entry, rule = catalogue.table.iloc[row], catalogue.rule_of(row)
        kind = "" if subject.prompt else ", direct" if entry["direct"] else ", indirect"
        kind += " (a dot is any digit of three)" * (entry["type"] == "digit pattern")
        digit = f" for the {entry['digit']} digit" * (len(catalogue.seen) > 1)
        more = f"Type: {entry['type']}{kind}. " * bool(rule) + f"Effect {entry['effect']:.3f} logits, "
        about = _headline(name, entry["label"], entry["score"], entry["chance"], f"{more}rank {entry['rank']}{digit}.")
    elif atlas:
        label = atlas.label(layer, index)
        about = _headline(
            name, label.text, label.score, label.coverage, "It is not among the kept neurons." * bool(catalogue)
        )
    else:
        st.markdown(f"#### {name}: not among the kept neurons, so it has no rule", anchors=False)
        about = f"Neuron {name}"
    if catalogue is None:
        origin(f"{subject}.", recorded=False)
    if atlas:
        chart(activation_map(atlas.map(layer, index)), "activation-map", about=about)
    profile = catalogue.profile(row) if catalogue and row is not None else _measured(model, subject, name)
    if profile and not subject.prompt:
        chart(operand_map(profile), "activation-map", about=about)
        if row is not None and rule:
            chart(rule_fit(profile, rule), "rule-fit", about=about)
    if profile:
        _profile(subject, profile)
    return row
