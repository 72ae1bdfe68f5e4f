"""The Tour page: one pair's story, a screen at a time."""

import streamlit as st

from numlens.present.story.steps import STEPS
from numlens.store import tasks
from numlens.ui import talk_stage, tour
from numlens.ui.frame import guarded, page
from numlens.ui.models import KEY, choose_model, ready_model
from numlens.ui.text import literal

with page("Tour"):
    name = choose_model()
    with st.sidebar.container():
        model = ready_model(name)
    loading = any(task.running for task in tasks.beginning_with(KEY))
    bare = st.query_params.get("present") == "true"

    with talk_stage.stage(bare):
        top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="nl-top")
        title = top.container(width="stretch")
        body = st.container(key="nl-body", gap="xsmall", height="stretch")
        with top:
            compute, further = tour.inputs(STEPS[talk_stage.position("step", len(STEPS)) - 1], model)
        # Before the step is computed, so that the clicker works meanwhile.
        with talk_stage.steering("step", len(STEPS)):
            busy = st.container(width="content")
            st.space("stretch")
            st.link_button(f"Open in {further.page} ↗", f".{further.choosing(model=name)}", type="tertiary")
            if bare:
                talk_stage.leave_button("present")
            else:
                st.button("Present", on_click=st.query_params.update, args=({"present": "true"},))
        with body, guarded():
            with busy, st.spinner("Asking the model…"):
                step = compute()
            title.markdown(f"**{literal(step.title)}**")
            tour.show(step, 21 if bare else 17, "" if model else tour.how_to_go_live(loading))
