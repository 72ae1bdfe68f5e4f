"""The Tour page: one pair's story, a screen at a time."""

from functools import partial
from html import escape
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.tour.others import ASKED, OPTIONS
from numlens.analyses.tour.page import DIALS, OF_MANY_PAIRS, TourOptions, compute
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.steps import STEPS
from numlens.core import tasks
from numlens.core.home import public
from numlens.fitted.subspaces import CUES
from numlens.task.results import factor
from numlens.ui import talk_stage
from numlens.ui.frame import VIEW, frame, guarded
from numlens.ui.models import KEY, Served, ready_model
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State
from numlens.ui.text import collected, finding, literal, show
from numlens.ui.verdict import example_buttons
from numlens.views import style
from numlens.views.view import Note

UNLABELLED: dict[str, Any] = {"label_visibility": "collapsed"}
choice = partial(st.segmented_control, required=True, **UNLABELLED)


def pair_inputs(state: State[TourOptions]) -> None:
    def typed() -> None:
        """The link gets both quantities, since one alone would go with Compare's default."""
        state.choose(a=state.current("a"), b=state.current("b"))

    for label, side in (("First quantity", "a"), ("Second quantity", "b")):
        st.text_input(label, width=120, **UNLABELLED, **state.bind(side) | {"on_change": typed})
    with st.popover("Examples"):
        example_buttons(state)


def inputs(state: State[TourOptions]) -> None:
    """What can be changed in this step."""
    step = state.options.step
    if step == "other":
        study = state.options.other
        choice("Study", list(ASKED), **state.bind("other"))
        if study in OPTIONS:
            st.selectbox("Show", OPTIONS[study], width=170, **UNLABELLED, **state.bind(f"tour_{study}"))
        else:
            st.text_input("Problem", width=130, **UNLABELLED, **state.bind(f"tour_{study}"))
        return
    if step not in OF_MANY_PAIRS:
        pair_inputs(state)
    if step == "neurons":
        choice("Silence", CUES, required=False, format_func=lambda cue: f"silence {cue}", **state.bind("silence"))
    elif step == "dial":
        choice("Cue", CUES, **state.bind("cue"))
        bound = state.bind("decades")
        st.selectbox("Dial", DIALS, format_func=lambda decades: factor(int(decades)), width=130, **UNLABELLED, **bound)


def how_to_go_live() -> str:
    if any(task.running for task in tasks.beginning_with(KEY)):
        return "It goes live when the model has loaded."
    return "This server has no model to go live with." if public() else "To go live, load the model in the sidebar."


class Screen:
    """Draws a step, over its own unfinished versions. Until the first of those, the step before stays on the stage."""

    def __init__(self, title: DeltaGenerator, body: DeltaGenerator, type_size: int) -> None:
        self.title = title
        self.body = body
        self.type_size = type_size
        self.versions = 0
        self._places: tuple[DeltaGenerator, ...] = ()

    def places(self, final: bool = False) -> tuple[DeltaGenerator, ...]:
        """For the title, the sentence, the notice and the figure. Places that can be drawn over start out blank."""
        if not self._places:
            with self.body:
                places = self.title, st.container(), st.container(), talk_stage.figure_place()
            self._places = places if final else tuple(place.empty() for place in places)
        return self._places

    def announce(self) -> None:
        """For a visit that has no step before it."""
        _, sentence, _, _ = self.places()
        sentence.container().text("Asking the model…")

    def words(self, step: Step, final: bool) -> DeltaGenerator:
        """Returns the figure's place."""
        title, sentence, notice, figure = self.places(final)
        title.markdown(f"**{literal(step.title)}**")
        with sentence:
            finding(step.sentence)
        if step.notice:
            notice.markdown(f":orange[{literal(step.notice)}]")
        if step.quote:
            figure.html(f'<blockquote class="nl-reply">{escape(step.quote)}</blockquote>')
        return figure

    def unfinished(self, step: Step) -> None:
        place = self.words(step, final=False)
        if step.figure:
            self.versions += 1
            place.plotly_chart(
                style.enlarged(step.figure, self.type_size), key=f"so-far-{self.versions}", height="stretch"
            )

    def finished(self, step: Step, advice: str) -> None:
        place = self.words(step, final=True)
        if step.quote:
            collected().parts.append(Note(step.quote))
        with self.body.container(gap=None):
            show(Note(step.note))
            show(step.origin, advice=advice)
        if step.figure:
            with place:
                talk_stage.large_chart(step.figure, step.name, self.type_size)


with frame(TourOptions) as page_state:
    options = page_state.options
    called = choose_model(page_state)
    with st.sidebar.container():
        model = ready_model(called)

    with talk_stage.stage(options.present):
        top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="nl-top")
        title = top.container(width="stretch")
        body = st.container(key="nl-body", gap="xsmall", height="stretch")
        with top:
            inputs(page_state)
        # These come before the step is computed, so that the clicker works meanwhile.
        with talk_stage.steering(page_state, "step", STEPS, next(iter(options.views))):
            with st.container(width="content"):
                if len(options.views) > 1:
                    choice("View", list(options.views), format_func=options.views.get, **page_state.bind("step"))
            waiting = st.container(width="content")
            st.space("stretch")
            onward = st.container(width="content")
            if options.present:
                talk_stage.leave_button(page_state, "present")
            else:
                st.button("Present", on_click=page_state.choose, kwargs={"present": True})

        screen = Screen(title, body, 21 if options.present else 17)
        last_view = st.session_state.get(VIEW)
        if model and not (last_view and last_view.title == options.page):
            screen.announce()
        with body, guarded():
            with waiting, st.spinner("Asking…"):
                shown = compute(options, Served(), screen.unfinished)
            could_be_live = model is None and options.step not in ("gate", "opened")
            screen.finished(shown, how_to_go_live() if could_be_live else "")
            onward.link_button(f"Open in {shown.further.page} ↗", f".{shown.further}", type="tertiary")
