"""The Behaviour page: where a model is right and wrong, over many pairs."""

from contextlib import suppress
from functools import partial

import streamlit as st

from numlens.analyses.behaviour.page import FORMS, MAP, PRESENTER, BehaviourOptions, Mapped, mapped_view
from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.stump.study import STUMPS
from numlens.analyses.sweep.presets import PRESETS
from numlens.analyses.thinking.study import THINKING_STUDIES
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.interventions.options import ONE_MODELS
from numlens.ui import sweeps, tables, tipping
from numlens.ui.frame import frame
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.ui.studies import pick_study, show_behaviour
from numlens.ui.text import show

#: What another model's page does not keep.
MODELS_OWN = dict.fromkeys(["study", "stump", "thinking", *ONE_MODELS])


def tipping_points(state: State[BehaviourOptions]) -> None:
    tipping.choose_map(state)
    mapped = PRESENTER.compute(state.options, Served())
    assert isinstance(mapped, Mapped) and mapped.map.made_for
    confounds = mapped.confounds.view() if mapped.confounds else None
    tipping.show_map(mapped.map.made_for, mapped_view(state.options, mapped.map), confounds)


def results(state: State[BehaviourOptions]) -> None:
    options = state.options.but(view="results")
    pick_study(state)
    behaviour = PRESENTER.compute(options, Served())
    assert isinstance(behaviour, Behaviour)
    show_behaviour(state, behaviour, PRESENTER.view(options, behaviour))


def thinking(state: State[BehaviourOptions]) -> None:
    choose_model(state, **MODELS_OWN)
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = state.options.saved_thinking.name
    pick_saved(state, "thinking", "Study of thinking", THINKING_STUDIES.list(), chosen)
    show(PRESENTER.show(state.options, Served()))
    st.caption("To run this study on a model of your choice: `numlens thinking --model NAME`.")


def stump(state: State[BehaviourOptions]) -> None:
    name = choose_model(state, **MODELS_OWN)
    prompt = choose_prompt(state)
    with st.container():
        model = None if public() else ready_model(name)
    st.caption(
        "A surrogate picks natural-looking pairs that the model should get wrong, and the model confirms them. "
        "Confidently wrong means by half a nat or more. A setting without a study gets a small sweep first."
    )
    if not public():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            sweeps.choose_setting(state)
            if model:
                sweeps.offer_stump(state, model, prompt)
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = state.options.saved_stump.name
    pick_saved(state, "stump", "Search", STUMPS.list(), chosen)
    show(PRESENTER.show(state.options, Served()))


def sweep_form(state: State[BehaviourOptions]) -> str | None:
    """Returns the key of the sweep's task, once it can be started."""
    options = state.options
    name = choose_model(state, **MODELS_OWN)
    prompt = choose_prompt(state)
    with st.container():
        model = ready_model(name)
    show(PRESENTER.view(options, None))

    def open_study(name: str) -> None:
        state.choose(study=name, view=None)

    offer = partial(sweeps.offer, then=open_study, editing=options, replies=options.replies)
    if options.view == "new sweep":
        sweeps.choose_recipe(state)
        offer = partial(offer, source=options.recipe, n=PRESETS[options.preset])
    else:
        given = tables.own_pairs(state)
        if given is None:
            return None
        offer = partial(offer, source=given.table, title=given.title)
    if model is None:
        return None
    sweeps.choose_edits(state, model, prompt)
    sweeps.choose_replies(state)
    return offer(model, prompt)


with frame(PRESENTER.options) as state:
    views = [MAP, "results", *(() if public() else FORMS), "stump", "thinking"]
    shown = state.options.view if state.options.view in views else "results"
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.header("Where does the model fail?", anchor=False)
    top.segmented_control("View", views, required=True, label_visibility="collapsed", **state.bind("view", shown))
    other_sweeps = st.container()

    own_sweep = None
    if shown in FORMS:
        own_sweep = sweep_form(state)
    elif shown == MAP:
        tipping_points(state)
    elif shown == "stump":
        stump(state)
    elif shown == "thinking":
        thinking(state)
    else:
        results(state)
    if not public():
        with other_sweeps:
            sweeps.other_sweeps(own_sweep)
