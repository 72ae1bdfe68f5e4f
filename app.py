"""The Compare page: two typed quantities, the model's verdict on a balance, and one panel of what is behind it."""

import streamlit as st

from numlens.analyses.compare.options import FIRST_PANEL, CompareOptions
from numlens.analyses.compare.page import NO_RESULT
from numlens.interventions.options import ONE_MODELS
from numlens.ui import balance, dials, interventions, panels, verdict
from numlens.ui.frame import frame, guarded
from numlens.ui.models import ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State
from numlens.ui.text import show
from numlens.views.view import Note


def main(state: State[CompareOptions]) -> None:
    options = state.options
    if options.open_panel != FIRST_PANEL:
        state.hold(panel=options.open_panel)  # it stays open when the choice that opened it is undone

    with st.container(gap="xsmall", key="nl-first"):
        verdict.question(state)
        template_place = st.container()
        answer_place = st.container(gap="xsmall")
        model_place = st.container(key="nl-model")
    name = choose_model(state, **dict.fromkeys([*ONE_MODELS, "neuron", "lens", "check"]))
    with model_place:
        model = ready_model(name)

    shown = None
    with answer_place, guarded():
        choose_prompt(state, template_place=template_place)
        shown = verdict.answer(state, model)
        if shown.verdict is None:
            show(Note(NO_RESULT))
        else:
            left, right = st.columns([1.75, 1], gap="large")
            with right, guarded():
                dials.controls(state, shown)
            with left:
                balance.draw(state, shown)

    with st.container(gap="xsmall", key="nl-bar"):
        interventions.in_force(state, shown)
        if shown and shown.verdict:
            panels.tabs(state)
    if shown and shown.verdict:
        panels.draw(state, shown)


with frame(CompareOptions) as page_state:
    main(page_state)
