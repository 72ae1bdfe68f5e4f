"""The Multiplication page: one product in five modalities, accuracy against load, and strategies."""

import streamlit as st

from numlens.analyses.multiplication.page import PRESENTER, VIEWS
from numlens.ui import multiplication, strategies
from numlens.ui.frame import frame

DRAW = {
    "one product": multiplication.one_product,
    "your own picture or sound": multiplication.own_file,
    "many products": multiplication.study,
    "strategy probe": strategies.probe,
    "strategy adapters": strategies.adapters,
}

with frame(PRESENTER.options) as state:
    st.header("How does the model multiply what it reads, sees or hears?", anchor=False)
    st.segmented_control("View", VIEWS, required=True, label_visibility="collapsed", **state.bind("view"))
    if state.options.view != "strategy adapters":  # that view names its model beside its own button
        multiplication.choose_models(state)
    DRAW[state.options.view](state)
