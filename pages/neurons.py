"""The Neurons page: the neurons that a task depends on, their rules, and what happens without them."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st

from numlens.analyses.families.dissociation import Dissociation
from numlens.analyses.neurons.catalogue import PAIRED, TASKS, Catalogue
from numlens.analyses.neurons.page import PRESENTER, NeuronsOptions, Shown, catalogues_of, sections
from numlens.ui import catalogues, located
from numlens.ui.frame import frame, guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.ui.text import show
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

Page = State[NeuronsOptions]

#: What a link holds about one atlas, and another has no use for.
_WITHIN: dict[str, Any] = dict.fromkeys(("neuron", "at", "layers", "type", "digit", "knockout"))
_ANEW: dict[str, Any] = _WITHIN | {"atlas": None}
_COLUMNS = {
    "label": st.column_config.TextColumn(width="large"),
    "given": st.column_config.CheckboxColumn(help="The answer's earlier digits already decide this rule."),
    "effect": st.column_config.NumberColumn(format="%.3f"),
    "link": st.column_config.LinkColumn(display_text="open"),
}


def _pick_cell(state: Page, rows: pd.DataFrame, atlas: str | None) -> None:
    cells = st.session_state["neuron-table"].selection.cells
    if cells:
        row = rows.iloc[cells[0][0]]
        state.choose(neuron=row["neuron"], at=row.get("digit"), atlas=atlas)


def _pick_point(state: Page, by_digit: bool, atlas: str | None) -> None:
    points = st.session_state["chart-neuron-effects"].selection.points
    if points:
        about = points[0]["customdata"]
        state.choose(neuron=about[0], at=about[1] if by_digit else None, atlas=atlas)


def _filters(state: Page, catalogue: Catalogue) -> None:
    chosen = state.options.choices(catalogue)
    first, end = catalogue.about.layers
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


def _browse(state: Page, catalogue: Catalogue, view: View, atlas: str | None) -> None:
    _filters(state, catalogue)
    show(view.only(Note))
    if "neurons" not in view:
        return
    on_point = partial(_pick_point, state, catalogue.by_digit, atlas)
    show(view["neuron-effects"], on_select=on_point, selection_mode="points")
    rows = view.tables["neurons"]
    show(
        view["neurons"],
        column_config=_COLUMNS,
        key="neuron-table",
        height="auto" if len(rows) < 14 else 525,
        on_select=partial(_pick_cell, state, rows, atlas),
        selection_mode="single-cell",
    )


def _choose_neuron(state: Page, catalogue: Catalogue | None, atlas: str | None) -> None:
    hint = "Any neuron, as layer.index. A click in the table or in the plot picks one too."
    default = catalogue.foremost if catalogue else None
    st.text_input("Neuron", placeholder=default, help=hint, width=200, **state.bind("neuron", atlas=atlas))


def _neuron(state: Page, model: "Model | None", catalogue: Catalogue, view: View, atlas: str | None) -> None:
    """The chosen neuron. One that is kept for several digits of the answer is shown for one at a time."""
    _choose_neuron(state, catalogue, atlas)
    if view.problems:
        catalogues.show_neuron(view)
        return
    layer, index, row = catalogue.locate(state.options.neuron, state.options.at)
    digits = catalogue.table["digit"]
    kept_at = set(digits[catalogue.rows_of(layer, index)])
    if len(kept_at) > 1:
        offered = [digit for digit in catalogue.digits if digit in kept_at]
        st.segmented_control("It matters for the", offered, required=True, **state.bind("at", digits[row]))
    catalogues.show_neuron(view)
    if row is None:
        catalogues.offer_profile(model, catalogue.about.subject, f"{layer}.{index}")


def _families(state: Page, dissociation: Dissociation, view: View) -> None:
    with st.container(border=True):
        left, right = st.columns([1, 1.1], gap="large")
        with left:
            st.markdown("#### One family for numbers, another for units?", anchors=False)
            catalogues.show_lesser(view.only(Finding))
            show(view.only(Origin, Note))
        with right:
            sets = dissociation.sets
            bound = state.bind("pairs", state.options.pairs if state.options.pairs in sets else sets[0])
            st.pills("Held-out pairs", sets, required=True, wrap=True, label_visibility="collapsed", **bound)
            show(view.only(Chart))
        with st.expander("Table"):
            show(view.only(Table))


def _without_catalogue(state: Page, model: "Model | None", shown: Shown) -> None:
    parts = sections(state.options, shown)
    if "neuron" not in parts:
        show(parts["head"])
        return
    assert shown.subject
    _choose_neuron(state, None, None)
    show(parts["neuron"].only(Finding))
    catalogues.show_neuron(parts["neuron"].only(Origin, Note, Chart))
    catalogues.offer_profile(model, shown.subject, state.options.neuron.strip())


def _with_catalogue(state: Page, model: "Model | None", shown: Shown) -> None:
    """`model` is given only if the catalogue is its own."""
    assert shown.atlas
    options = state.options
    catalogue = shown.atlas.load()
    parts = sections(options, shown)
    atlas = options.atlas if shown.is_sidebars else shown.atlas.name  # a click on another model's neuron says whose
    offered = {saved.name: saved for saved in (*catalogues_of(shown.subject), shown.atlas)}
    if len(offered) > 1:
        pick_saved(state, "atlas", "Atlas", list(offered.values()), shown.atlas.name, st.sidebar, **_WITHIN)

    show(parts["head"])
    above = st.container()
    neuron_column, list_column = st.columns([1, 1.1], gap="large")
    below = st.container()
    with neuron_column:
        _neuron(state, model, catalogue, parts["neuron"], atlas)
    with list_column:
        _browse(state, catalogue, parts["list"], atlas)
    with below, guarded():
        st.subheader("Knock them out", anchor=False)
        catalogues.offer_knockout(state, model, catalogue)
        if shown.knockout:
            catalogues.show_knockout(state, catalogue, shown.knockout, parts["knockout"])
    st.subheader("How much do they explain?", anchor=False)
    catalogues.show_findings(parts)
    if shown.dissociation:
        with below if options.neuron else above:  # a link to a neuron opens on that neuron
            _families(state, shown.dissociation, parts["dissociation"])


def main(state: Page) -> None:
    options = state.options
    st.header("Which neurons does the model rely on?", anchor=False)
    row = st.container(horizontal=True, horizontal_alignment="distribute")
    located.choose_view(state, row)
    if options.view == "locate":
        located.draw(state)
        return
    row.pills("Task", TASKS, required=True, label_visibility="collapsed", **state.bind("task", **_ANEW))
    choose_model(state, **_ANEW)
    with st.container():
        model = ready_model(options.model)
    if options.task in PAIRED:
        choose_prompt(state)
    shown = PRESENTER.compute(options, Served())
    with st.container():
        catalogues.offer_build(state, model, shown.subject, **_ANEW)
    if not shown.is_sidebars:
        model = None
    if shown.atlas:
        _with_catalogue(state, model, shown)
    else:
        _without_catalogue(state, model, shown)


with frame(PRESENTER.options) as page_state:
    main(page_state)
