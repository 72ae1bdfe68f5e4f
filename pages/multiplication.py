"""The Multiplication page: one product in five modalities, accuracy against load, and strategies."""

import streamlit as st

from numlens.analyses.multiplication.page import PRESENTER, VIEWS
from numlens.ui import multiplication, strategies
from numlens.ui.frame import frame

DRAW = (
    multiplication.one_product,
    multiplication.own_file,
    multiplication.study,
    strategies.probe,
    strategies.adapters,
)

with frame(PRESENTER.options) as state:
    st.header("How does the model multiply what it reads, sees or hears?", anchor=False)
    bound = state.bind("view")
    st.segmented_control("View", VIEWS, required=True, label_visibility="collapsed", **bound)
    if (draw := DRAW[VIEWS.index(state.options.view)]) is not strategies.adapters:
        multiplication.choose_models(state)
    draw(state)
