"""Where the model draws the line: one pair's tipping point and reply on Compare, and the map on Behaviour."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import streamlit as st

import numlens
from numlens.analyses.behaviour.page import MAP, BehaviourOptions, offered_maps
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.panels import NEEDS_MODEL
from numlens.analyses.compare.shown import ShownPair
from numlens.analyses.tipping import view as figures
from numlens.analyses.tipping.study import TippingPoint
from numlens.analyses.tipping_map.study import TIPPING_MAPS, expected_tokens, map_name
from numlens.core import tasks
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.interventions.options import ONE_MODELS
from numlens.progress import Progress, duration
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.replies import Run
from numlens.ui import sweeps, work
from numlens.ui.frame import guarded
from numlens.ui.models import ready_model
from numlens.ui.panel_parts import clicked_values, folded_tables, lead
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, show
from numlens.views.links import FILES
from numlens.views.options import link_to
from numlens.views.view import Chart, Note, Origin, Table, View

if TYPE_CHECKING:
    from numlens.engine.model import Model


def line_panel(state: State[CompareOptions], shown: ShownPair) -> None:
    options = state.options
    sentence_place = st.empty()
    figure_place = st.empty()
    row = st.container(horizontal=True, vertical_alignment="center")
    thinks = bool(shown.prompt.think)
    row.segmented_control(
        "Vary a numeral",
        ["first", "second"],
        format_func=lambda side: f"Vary the {side}",
        label_visibility="collapsed",
        required=not thinks,
        **state.bind("curve", options.curve if thinks else options.curve or "first"),
    )
    if shown.edits or options.curve_edited:
        row.toggle("Under the edits", **state.bind("curve_edited"))
    if options.why_no_tipping:
        sentence_place.caption(literal(options.why_no_tipping))
        return

    def so_far(result: TippingPoint) -> None:
        lead(result.sentence, sentence_place)
        key = f"tipping-{len(result.curve.points)}"
        figure_place.plotly_chart(figures.tipping_curve(result), key=key, config={"staticPlot": True})

    result = shown.tipping(so_far)
    if result is None:
        sentence_place.caption(NEEDS_MODEL)
        return
    view = result.view()
    lead(view.sentence, sentence_place)
    with figure_place:
        show(view["tipping-point"])
    link = link_to("Behaviour", result.made_for, view=MAP)
    row.page_link(FILES[link.page], label="Every pair of units →", query_params=link.query)
    folded_tables("As a table", view)


def _written(text: str) -> None:
    st.markdown("  \n".join(literal(line.strip()) for line in text.splitlines() if line.strip()))


def reply_panel(state: State[CompareOptions], shown: ShownPair) -> None:
    place = st.empty()
    texts: dict[Run, str] = {}

    def so_far(run: Run, text: str) -> None:
        texts[run] = text
        with place.container(height=330, autoscroll=True):
            _written("\n\n———\n\n".join(texts.values()) + " …")

    with st.spinner("The model is writing…"):
        replies = shown.replies(so_far)
    if replies is None:
        place.caption(NEEDS_MODEL)
        return
    with place.container(key="nl-reply"):
        lead(replies.sentence)
        for column, (opening, reply) in zip(st.columns(len(replies.each_run)), replies.each_run, strict=True):
            with column.container(border=True):
                st.caption(literal(opening))
                _written(reply.text)
    st.caption("The balance scores an answer given at once. Left to itself, a model may convert first.")
    folded_tables("As a table", replies.view())


def _offer_map(state: State[BehaviourOptions], model: "Model", prompt: Prompt) -> None:
    options = state.options
    edits = options.every_edit(patch=True)
    keywords: dict[str, Any] = {"separators": options.separators, "prompt": prompt, **edits.keywords()}
    if edits.uses_subspaces:
        keywords["subspaces"] = options.subspaces
    setting = options.recipe.setting
    name = map_name(model, setting, **keywords)

    def run(progress: Progress) -> object:
        return numlens.tipping_map(model, setting, progress=progress, **keywords)

    if work.show(tasks.find(f"map:{name}")):
        return
    if TIPPING_MAPS.get(name, Provenance(model.identity, prompt)):
        sweeps.finished("map", lambda: state.choose(map=name, new=None))
        return
    time = duration(model.seconds_for(expected_tokens(setting, bool(edits))))
    st.markdown(f"This map should take **about {time}** here. Starting again resumes.")
    work.start_button("Start", f"map:{name}", run)


def choose_map(state: State[BehaviourOptions]) -> None:
    name = choose_model(state, **dict.fromkeys(["study", "map", *ONE_MODELS]))
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = state.options.saved_map.name
    row = st.container(horizontal=True, vertical_alignment="bottom")
    pick_saved(state, "map", "Map", offered_maps(), chosen, row)
    if public() or not row.toggle("Run a new one", **state.bind("new")):
        return
    with st.container(border=True), guarded():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            sweeps.choose_units(state)
            st.toggle("Write numerals with commas", **state.bind("separators"))
        prompt = choose_prompt(state)
        model = ready_model(name)
        if model:
            sweeps.choose_edits(state, model, prompt)
            _offer_map(state, model, prompt)


def show_map(made_for: Provenance, view: View, confounds: View | None) -> None:
    """A click on a pair of units opens it in Compare."""
    head, rest = view.split()
    show(head)
    for column, chart in zip(st.columns([1.6, 1], gap="medium"), view.only(Chart).parts, strict=True):
        with column:
            clicked = show(chart, on_select="rerun", selection_mode="points")
        pair = clicked_values(clicked)
        if pair:
            first, second = pair
            link = link_to("Compare", made_for, a=first, b=second, panel="line")
            st.switch_page(FILES[link.page], query_params=dict(link.query))
    st.caption("Click a pair of units to open it in Compare.")
    show(rest.only(Note))
    if confounds:
        st.subheader("Is there a dull explanation?", anchor=False)
        lead(confounds.sentence)
        show(confounds.only(Origin, Chart, Note))
    with st.expander("Tables"):
        show(view.only(Table))
        if confounds:
            show(confounds.only(Table))
