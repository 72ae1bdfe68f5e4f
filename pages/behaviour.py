"""The Behaviour page: where a model is right and wrong, over many pairs."""

import streamlit as st

from numlens.ui import sweeps
from numlens.ui.behaviour import results
from numlens.ui.frame import linked, page, public
from numlens.ui.models import choose_model, ready_model
from numlens.ui.prompts import choose_prompt
from numlens.ui.studies import choose_study
from numlens.ui.stump import stump_panel

with page("Behaviour"):
    st.header("Where does the model fail?", anchor=False)
    views = ["results", "stump"] if public() else ["results", "new sweep", "your own pairs", "stump"]
    view = st.segmented_control(
        "View", views, default="results", required=True, label_visibility="collapsed", **linked("view")
    )
    with st.container():
        if not public():
            sweeps.running()

    if view == "results":
        results(choose_study())
    else:
        name = choose_model()
        with st.container():
            model = ready_model(name)
        prompt = choose_prompt()
        if view == "stump":
            stump_panel(model, prompt)
        elif view == "new sweep":
            recipe, n = sweeps.choose_recipe()
            if model:
                sweeps.offer(model, prompt, recipe, n)
        elif (own := sweeps.own_pairs()) and model:
            sweeps.offer(model, prompt, own[0], title=own[1])
