"""The Behaviour page: where a model is right and wrong, over many pairs."""

from functools import partial

import streamlit as st

from numlens.analyses.behaviour.page import MAP, PRESENTER, Mapped, mapped_view
from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.sweep.presets import PRESETS
from numlens.core.home import public
from numlens.interventions.options import ONE_MODELS
from numlens.ui import sweeps, tables, tipping
from numlens.ui.frame import frame
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.studies import pick_study, show_behaviour
from numlens.ui.text import show

with frame(PRESENTER.options) as state:
    views = [MAP, "results", *["new sweep", "your own pairs"] * (not public()), "stump", "thinking"]
    options = state.options if state.options.view in views else state.options.but(view="results")
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.header("Where does the model fail?", anchor=False)
    top.segmented_control(
        "View", views, required=True, label_visibility="collapsed", **state.bind("view", options.view)
    )
    others, own_sweep = st.container(), None

    def open_study(name: str) -> None:
        state.choose(study=name, view=None)

    if options.view == MAP:
        tipping.choose_map(state)
        mapped = PRESENTER.compute(options, Served())
        assert isinstance(mapped, Mapped) and mapped.map.made_for
        confounds = mapped.confounds.view() if mapped.confounds else None
        tipping.show_map(mapped.map.made_for, mapped_view(options, mapped.map), confounds)
    elif options.view == "results":
        pick_study(state)
        found = PRESENTER.compute(options, Served())
        assert isinstance(found, Behaviour)
        show_behaviour(state, found, PRESENTER.view(options, found))
    elif options.view == "thinking":
        choose_model(state, study=None)
        show(PRESENTER.show(options, Served()))
        st.caption("To run this study on a model of your choice: `numlens thinking --model NAME`.")
    else:
        name, prompt = choose_model(state, **dict.fromkeys(["study", *ONE_MODELS])), choose_prompt(state)
        with st.container():
            model = None if public() else ready_model(name)
        if options.view == "stump":
            st.caption(
                "A surrogate picks natural-looking pairs that the model should get wrong, and the model confirms "
                "them. Confidently wrong means by half a nat or more. A setting without a study gets a small sweep "
                "first."
            )
            if not public():
                with st.container(horizontal=True):
                    sweeps.choose_setting(state)
            searched = sweeps.offer_stump(state, model, prompt) if model else None
            show(PRESENTER.view(options, searched or PRESENTER.compute(options, Served())))
        else:
            heading = st.container()
            offer = partial(sweeps.offer, then=open_study, editing=options, replies=options.replies)
            if options.view == "new sweep":
                sweeps.choose_recipe(state)
                if model:
                    sweeps.choose_edits(state, model, prompt)
                    sweeps.choose_replies(state)
                    n = PRESETS[options.preset]
                    own_sweep = offer(model, prompt, options.recipe, n)
            elif (own := tables.own_pairs(state)) and model:
                sweeps.choose_edits(state, model, prompt)
                sweeps.choose_replies(state)
                own_sweep = offer(model, prompt, own[0], title=own[1])
            with heading:
                show(PRESENTER.view(options, None))
    if not public():
        with others:
            sweeps.other_sweeps(own_sweep)
