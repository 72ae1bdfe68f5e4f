"""The Neurons page: the neurons that a task depends on, their rules, and what happens without them."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from numlens.analyses.families.dissociation import Dissociation
from numlens.analyses.neurons.catalogue import CATALOGUES, PAIRED, TASKS, Catalogue
from numlens.analyses.neurons.page import PRESENTER, NeuronsOptions, locate, sections
from numlens.ui import catalogues
from numlens.ui.frame import frame, guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.ui.text import show
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

Page = State[NeuronsOptions]

#: What a link holds about one atlas, and another has no use for.
_WITHIN: dict[str, Any] = dict.fromkeys(("neuron", "at", "layers", "type", "digit"))
_ANEW: dict[str, Any] = _WITHIN | {"atlas": None}
_COLUMNS = {
    "label": st.column_config.TextColumn(width="large"),
    "given": st.column_config.CheckboxColumn(help="The answer's earlier digits already decide this rule."),
    "effect": st.column_config.NumberColumn(format="%.3f"),
    "link": st.column_config.LinkColumn(display_text="open"),
}


def _pick_cell(state: Page, rows: pd.DataFrame, atlas: str | None) -> None:
    for row, _ in st.session_state["neuron-table"].selection.cells[:1]:
        state.choose(neuron=rows["neuron"].iloc[row], at=rows.iloc[row].get("digit"), atlas=atlas)


def _pick_point(state: Page, by_digit: bool, atlas: str | None) -> None:
    for point in st.session_state["chart-neuron-effects"].selection.points[:1]:
        state.choose(neuron=point["customdata"][0], at=point["customdata"][1] if by_digit else None, atlas=atlas)


def _browse(state: Page, catalogue: Catalogue, view: View, atlas: str | None) -> None:
    chosen, (first, end) = state.options.choices(catalogue), catalogue.about.layers
    left, right = st.columns(2, gap="medium")
    types = sorted(set(catalogue.table["type"]))
    left.multiselect("Rule type", types, placeholder="Any", **state.bind("type", chosen["types"]))
    hint = "The mean change of the right token's lead, to first order, if the neuron were held at its mean."
    right.number_input("Least effect (logits)", 0.0, step=0.01, format="%.3f", help=hint, **state.bind("effect"))
    left, right = st.columns(2, gap="medium")
    if end - first > 1:
        left.slider("Layers", first, end - 1, **state.bind("layers", chosen["layers"] or (first, end - 1)))
    hint = "Where k held-out prompts satisfy a rule, the share of the neuron's top k prompts that do."
    right.slider("Least score", 0.0, 1.0, step=0.05, help=hint, **state.bind("score"))
    if catalogue.by_digit:
        st.pills("Digit of the answer", catalogue.digits, **state.bind("digit", chosen["place"]))
    show(view.only(Note))
    if "neurons" in view:
        on_point = partial(_pick_point, state, catalogue.by_digit, atlas)
        show(view["neuron-effects"], on_select=on_point, selection_mode="points")
        rows = view.tables["neurons"]
        picking = {"on_select": partial(_pick_cell, state, rows, atlas), "selection_mode": "single-cell"}
        height = "auto" if len(rows) < 14 else 525
        show(view["neurons"], column_config=_COLUMNS, key="neuron-table", height=height, **picking)


def _choose_neuron(state: Page, catalogue: Catalogue | None, atlas: str | None) -> None:
    hint = "Any neuron, as layer.index. A click in the table or in the plot picks one too."
    first = catalogue.foremost if catalogue else None
    st.text_input("Neuron", placeholder=first, help=hint, width=200, **state.bind("neuron", atlas=atlas))


def _families(state: Page, found: Dissociation, view: View) -> None:
    with st.container(border=True):
        left, right = st.columns([1, 1.1], gap="large")
        with left:
            st.markdown("#### One family for numbers, another for units?", anchors=False)
            catalogues.show_lesser(view.only(Finding))
            show(view.only(Origin, Note))
        with right:
            shown = state.options.pairs if state.options.pairs in found.sets else found.sets[0]
            bound = state.bind("pairs", shown)
            st.segmented_control("Held-out pairs", found.sets, required=True, label_visibility="collapsed", **bound)
            show(view.only(Chart))
        with st.expander("Table"):
            show(view.only(Table))


def main(state: Page) -> None:
    options = state.options
    st.header("Which neurons does the model rely on?", anchor=False)
    st.pills("Task", TASKS, required=True, label_visibility="collapsed", **state.bind("task", **_ANEW))
    choose_model(state, **_ANEW)
    with st.container():
        model = ready_model(options.model)
    if options.task in PAIRED:
        choose_prompt(state)
    found = PRESENTER.compute(options, Served())
    catalogue, subject = found.catalogue, found.subject
    with st.container():
        if not found.built:
            catalogues.offer_build(state, model, subject, **_ANEW)
    model = model if found.own else None
    if catalogue is None and not (subject and options.neuron.strip()):
        show(sections(options, found)["head"])
        return
    if catalogue is None:
        assert subject is not None
        _choose_neuron(state, None, None)
        view = sections(options, found)["neuron"]
        show(view.only(Finding))
        catalogues.show_neuron(view.only(Origin, Note, Chart))
        catalogues.offer_profile(model, subject, options.neuron.strip())
        return

    parts, name = sections(options, found), options.atlas or catalogue.about.subject.name
    atlas = options.atlas if found.own else name  # a click on another model's neuron says whose it is
    saved = {one.name: one for one in CATALOGUES.list() if subject and one.name.startswith(subject.name)}
    if len(saved := saved | {name: CATALOGUES.require(name)}) > 1:
        pick_saved(state, "atlas", "Atlas", list(saved.values()), name, st.sidebar, **_WITHIN)
    show(parts["head"])
    above, (neuron_column, list_column), below = st.container(), st.columns([1, 1.1], gap="large"), st.container()
    with neuron_column:
        _choose_neuron(state, catalogue, atlas)
        if not parts["neuron"].problems:
            layer, index, row = locate(catalogue, options.neuron, options.at)
            if len(kept := set(catalogue.table["digit"][catalogue.rows_of(layer, index)])) > 1:
                digits, bound = (
                    [d for d in catalogue.digits if d in kept],
                    state.bind("at", catalogue.table["digit"][row]),
                )
                st.segmented_control("It matters for the", digits, required=True, **bound)
        catalogues.show_neuron(parts["neuron"])
    with list_column:
        _browse(state, catalogue, parts["list"], atlas)
    if not parts["neuron"].problems:
        if row is None:
            with neuron_column:
                catalogues.offer_profile(model, catalogue.about.subject, f"{layer}.{index}")
        with below, guarded():
            st.subheader("Knock them out", anchor=False)
            rule = None if row is None else catalogue.rule_of(row)
            catalogues.offer_knockout(state, model, catalogue, f"{layer}.{index}", rule)
    st.subheader("How much do they explain?", anchor=False)
    catalogues.show_findings(parts)
    if found.dissociation:
        with below if options.neuron else above:  # a link to a neuron opens on that neuron
            _families(state, found.dissociation, parts["dissociation"])


with frame(PRESENTER.options) as page_state:
    main(page_state)
