"""The Tour page: one pair's story, a screen at a time."""

from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.tour.others import ASKED, OPTIONS
from numlens.analyses.tour.page import DIALS, TourOptions, compute
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.steps import STEPS
from numlens.core import tasks
from numlens.core.home import public
from numlens.figures import spelling_grid
from numlens.fitted.subspaces import CUES
from numlens.ui import talk_stage
from numlens.ui.frame import frame, guarded
from numlens.ui.models import KEY, Served, ready_model
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State
from numlens.ui.text import finding, literal, show
from numlens.ui.verdict import example_buttons
from numlens.views import style
from numlens.views.view import Note

UNLABELLED: dict[str, Any] = {"label_visibility": "collapsed"}


def pair_inputs(state: State[TourOptions]) -> None:
    def typed() -> None:
        """The link gets both quantities, since one alone would go with Compare's default."""
        state.choose(**{side: st.session_state[state.key(side)] for side in "ab"})

    for label, side in (("First quantity", "a"), ("Second quantity", "b")):
        st.text_input(label, width=120, **UNLABELLED, **state.bind(side) | {"on_change": typed})
    with st.popover("Examples"):
        example_buttons(state)


def inputs(state: State[TourOptions]) -> None:
    """What can be changed in this step."""
    name, study = state.options.name, state.options.other
    choice = partial(st.segmented_control, required=True, **UNLABELLED)
    if name == "other":
        choice("Study", list(ASKED), **state.bind("other"))
        if study in OPTIONS:
            st.selectbox("Show", OPTIONS[study], width=170, **UNLABELLED, **state.bind(f"tour_{study}"))
        else:
            st.text_input("Problem", width=130, **UNLABELLED, **state.bind(f"tour_{study}"))
        return
    pair_inputs(state)
    if name == "lens":
        choice("Inside", ["lens", "map"], **state.bind("inside"))
    elif name == "neurons":
        choice("Silence", CUES, required=False, format_func=lambda cue: f"silence {cue}", **state.bind("silence"))
    elif name == "dial":
        choice("Cue", CUES, **state.bind("cue"))
        choice("Decades", DIALS, **state.bind("decades"))


def how_to_go_live() -> str:
    if any(task.running for task in tasks.beginning_with(KEY)):
        return "It goes live when the model has loaded."
    return "This server has no model to go live with." if public() else "To go live, load the model in the sidebar."


def draw_cells(said: DeltaGenerator, place: DeltaGenerator, size: int, found: Respelled) -> None:
    with said:
        finding(found.sentence)
    place.plotly_chart(style.enlarged(spelling_grid(found), size), key=f"spelled-{len(found.cells)}", height="stretch")


def draw(state: State[TourOptions], busy: DeltaGenerator, advice: str) -> Step:
    size = 21 if state.options.present else 17
    said, notice = st.empty(), st.container()
    place, notes = talk_stage.figure_place().empty(), st.container(gap=None)
    more = {"each": partial(draw_cells, said, place, size)} if state.options.name == "spellings" else {}
    with busy, st.spinner("Asking the model…"):
        step = compute(state.options, Served(), **more)
    with said:
        finding(step.sentence)
    if step.notice:
        notice.markdown(f":orange[{literal(step.notice)}]")
    with notes:
        show(Note(step.note))
        show(step.origin, advice=advice)
    if step.figure:
        with place:
            talk_stage.large_chart(step.figure, step.name, size)
    return step


with frame(TourOptions) as page_state:
    called, further = choose_model(page_state), page_state.options.further
    with st.sidebar.container():
        model = ready_model(called)

    with talk_stage.stage(page_state.options.present):
        top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="nl-top")
        title = top.container(width="stretch")
        body = st.container(key="nl-body", gap="xsmall", height="stretch")
        with top:
            inputs(page_state)
        # Before the step is computed, so that the clicker works meanwhile.
        with talk_stage.steering(page_state, "step", range(1, 10), STEPS.index(page_state.options.name) + 1):
            waiting = st.container(width="content")
            st.space("stretch")
            st.link_button(f"Open in {further.page} ↗", f".{further}", type="tertiary")
            if page_state.options.present:
                talk_stage.leave_button(page_state, "present")
            else:
                st.button("Present", on_click=page_state.choose, kwargs={"present": True})
        with body, guarded():
            title.markdown(f"**{literal(draw(page_state, waiting, '' if model else how_to_go_live()).title)}**")
