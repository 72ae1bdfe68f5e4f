"""The panels under the Compare page's balance. Only the open one is computed."""

from collections.abc import Callable

import streamlit as st

from numlens.analyses.compare import figures as compare_figures
from numlens.analyses.compare import panels
from numlens.analyses.compare import view as views
from numlens.analyses.compare.effects import dial_names
from numlens.analyses.compare.options import FIRST_PANEL, TABS, CompareOptions
from numlens.analyses.compare.page import ONLY_MARGINS
from numlens.analyses.compare.panels import NEEDS_MODEL
from numlens.analyses.compare.shown import THINKS_FIRST, ShownPair
from numlens.analyses.spelling import figures as spelling_figures
from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.subspaces import library
from numlens.core.home import public
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import CUES
from numlens.task.results import DIAL_POSITIONS, DialCurve
from numlens.task.sources import default_source
from numlens.ui import inside, interventions, layer_panel, neuron_panel, tipping, vectors
from numlens.ui.frame import guarded, let_draw
from numlens.ui.panel_parts import clickable, effect_beside, folded_tables, lead, switches
from numlens.ui.state import State
from numlens.ui.text import literal, show
from numlens.views.view import Chart, Note, Readings

_SWITCHED_HEADS = 8
_STILL = {"staticPlot": True}


def tabs(state: State[CompareOptions]) -> None:
    st.segmented_control(
        "Look inside",
        list(TABS),
        format_func=lambda name: TABS[name].title,
        required=True,
        label_visibility="collapsed",
        width="stretch",
        **state.bind("panel", state.options.open_panel),
    )


def draw(state: State[CompareOptions], shown: ShownPair) -> None:
    opened = state.options.open_panel
    # Each panel has a place of its own, so that the stylesheet hides the last one while the next is computed.
    with st.container(gap=None):
        places = {name: st.container(key=f"nl-{'open' if name == opened else 'shut'}-{name}") for name in TABS}
    if opened != FIRST_PANEL:
        let_draw()
    with places[opened], guarded():
        if shown.result is None:
            show(Note(ONLY_MARGINS))
        else:
            WITH_WIDGETS.get(opened, _without_widgets)(state, shown)


def _without_widgets(state: State[CompareOptions], shown: ShownPair) -> None:
    with st.spinner("Asking the model…"):
        view = panels.PANELS[state.options.open_panel].view(shown)
    lead(view.sentence)
    show(view.only(Chart, Readings, Note))
    folded_tables("As a table", view)


def _heads_and_patches(state: State[CompareOptions], shown: ShownPair) -> None:
    if shown.prompt.think:
        show(Note(THINKS_FIRST))
        return
    with st.container(), guarded():
        _patches(state, shown)
    _heads(state, shown)


def _patches(state: State[CompareOptions], shown: ShownPair) -> None:
    assert shown.result
    live = shown.model is not None
    sentence_place = st.container()
    row = st.container(horizontal=True, vertical_alignment="bottom")
    hint = "The pair whose activations are patched in, as in 7 km vs 52 mm. By default it differs in one cue."
    default = " vs ".join(default_source(shown.pair))
    row.text_input("Source pair", placeholder=default, help=hint, disabled=not live, **state.bind("source"))
    with st.spinner("Patching the model, layer by layer…"):
        view = panels.flow_view(shown)
    if "flow" not in view:
        show(view)
        return
    lead(view.sentence, sentence_place)
    if not live:
        show(view.only(Chart, Note))
        return

    def patch(layer: int, token: str) -> None:
        state.choose(patch=f"{layer}.{token}")

    flow = shown.result.flow(state.options.source_pair)
    assert flow
    row.button("Apply the strongest patch", help="Or click any cell.", on_click=patch, args=flow.peak)
    clickable(view, "flow", patch)
    st.caption(literal(f"{view.only(Note)} Click a cell to apply its patch."))


def _heads(state: State[CompareOptions], shown: ShownPair) -> None:
    view = panels.heads_view(shown)
    if "heads" not in view:
        st.caption(literal(view.sentence))
        return
    st.subheader("Attention heads", anchor=False)
    lead(view.sentence)
    left, right = st.columns([1.7, 1], gap="medium")
    with left:
        show(view["heads"])
        folded_tables("As a table", view)
    with right:
        strongest = list(view.tables["heads"]["head"][:_SWITCHED_HEADS])
        hint = "At the decision token. The control switches off as many random heads."
        switches(state, "head", "**Switch off** a head", strongest, hint)
        effect_beside(shown, "head")


def _spellings(state: State[CompareOptions], shown: ShownPair) -> None:
    refusal = panels.why_no_spellings(state.options)
    if refusal:
        show(Note(refusal))
        return
    sentence_place = st.empty()
    figure_place = st.empty()

    def so_far(respelled: Respelled) -> None:
        sentence_place.progress(len(respelled.cells) / len(respelled.questions), literal(respelled.sentence))
        key = f"spelled-{len(respelled.cells)}"
        figure_place.plotly_chart(spelling_figures.spelling_grid(respelled), key=key, config=_STILL)

    respelled = shown.respelled(so_far)
    if respelled is None:
        sentence_place.caption(NEEDS_MODEL)
        return
    view = respelled.view()
    lead(view.sentence, sentence_place)
    with figure_place:
        clickable(view, "spelling", lambda a, b: state.choose(a=a, b=b))
    assert shown.verdict
    opened = f"Open now: {state.options.a} against {state.options.b}. {shown.verdict.sentence}"
    st.markdown(f"The truth is the same in every cell. Click one to open it. {literal(opened)}")
    show(view.only(Note))
    folded_tables("As a table", view)


def _subspaces(state: State[CompareOptions], shown: ShownPair) -> None:
    assert shown.result
    subspaces = shown.subspaces
    about = views.subspaces_view(subspaces)
    if subspaces is None:
        show(about)
        return
    names = dial_names(subspaces)
    left, right = st.columns([1.45, 1], gap="medium")
    with right:
        for cue in CUES:
            interventions.cue_mode(state, cue, names[cue], disabled=shown.model is None)
        interventions.swap_source(state)
        effect_beside(shown, "number" if shown.in_force.changes("number") else "unit")
    if len(subspace_library.subspaces_for(shown.result.made_for)) > 1 or state.options.subspaces:
        interventions.pick_subspaces(state, shown.result.made_for)
    show(about.only(Note))
    use = library.find_use(subspaces)
    if use:
        show(Note(" ".join(map(use.sentence, CUES))))
    folded_tables("Interchange intervention accuracy (IIA) and the repair on held-out pairs, with 95% intervals", about)
    if shown.model and not state.options.subspaces:
        interventions.offer_preparation(shown.model, shown.prompt)
    with left:
        _dial_curve(state, shown, names)


def _dial_curve(state: State[CompareOptions], shown: ShownPair, names: dict[str, str]) -> None:
    cue = state.options.curve_dial
    st.segmented_control(
        "The whole range of",
        CUES,
        format_func=lambda offered: f"the {names[offered]} dial",
        required=True,
        **state.bind("dial", cue),
    )
    sentence_place = st.empty()
    figure_place = st.empty()

    def so_far(curve: DialCurve) -> None:
        done = len(curve.margins)
        sentence_place.progress(done / len(DIAL_POSITIONS), f"Turning the dial: {done} of {len(DIAL_POSITIONS)}")

    curve = shown.dial_curve(cue, so_far)
    if curve is None:
        sentence_place.caption(NEEDS_MODEL)
        return
    lead(curve.sentence, sentence_place)
    with figure_place:
        figure = compare_figures.dial_curve(curve, shown.edits.shift.get(cue, 0))
        show(Chart("dial-curve", figure, curve.sentence))


def _tools(state: State[CompareOptions], shown: ShownPair) -> None:
    if shown.model is None:
        show(Note(NEEDS_MODEL))
        return
    if not public():
        st.subheader("Your own vector", anchor=False)
        left, right = st.columns([1.25, 1], gap="medium")
        with left:
            vectors.controls(state, shown.model)
            interventions.mistakes(shown, "vector")
        with right:
            effect_beside(shown, "vector")
            st.caption(
                "Add your own steering vector to a residual stream, a layer's neurons or its heads' outputs, or put "
                "it in their place. The control moves them as far in random directions."
            )
    st.subheader("A second opinion", anchor=False)
    st.caption("Runs this view again, with its edits as hooks, on whole sequences. Export has it as a script.")
    if not state.options.check:
        st.button("Check with TransformerLens", on_click=state.choose, kwargs={"check": True})
        return
    st.button("Stop checking", on_click=state.choose, kwargs={"check": None})
    with st.spinner("Running TransformerLens…"):
        view = panels.tools_view(shown)
    lead(view.sentence)
    show(view.only(Readings))


#: By the names of `TABS`. Any other panel is drawn from its view alone.
WITH_WIDGETS: dict[str, Callable[[State[CompareOptions], ShownPair], None]] = {
    "layers": layer_panel.draw,
    "line": tipping.line_panel,
    "geometry": inside.geometry_panel,
    "neurons": neuron_panel.draw,
    "heads": _heads_and_patches,
    "spellings": _spellings,
    "reply": tipping.reply_panel,
    "subspaces": _subspaces,
    "tools": _tools,
}
