"""The Scales page: how evenly a model spaces a rating scale, and which scale and model to choose."""

import streamlit as st

from numlens.scales.analysis import analyse
from numlens.scales.catalogue import RATINGS
from numlens.scales.layers import ByLayer
from numlens.scales.ranking import Overview, Ranking
from numlens.ui import scale_inputs as inputs
from numlens.ui import scale_results as results
from numlens.ui.frame import linked, page

with page("Scales"):
    st.header("Is the rating scale even?", anchor=False)
    views = ["one model", "ranking", "all scales", "by layer"]
    view = st.segmented_control(
        "View", views, default=views[0], required=True, label_visibility="collapsed", **linked("scales_view")
    )
    with st.container():
        inputs.running()

    with st.container():  # so that the result keeps its place, however many inputs a view has
        if view == "by layer":
            measured = inputs.layer_measurements(inputs.choose_scale(thin=True))
        else:
            names = inputs.choose_embedder() if view == "one model" else inputs.choose_embedders()
            scales = list(RATINGS.values()) if view == "all scales" else [inputs.choose_scale()]
            measured = inputs.measurements(names, scales)

    if measured and view == "one model":
        results.one_model(analyse(measured[0]))
    elif measured and view == "ranking":
        results.ranked(Ranking(map(analyse, measured)))
    elif measured and view == "all scales":
        results.overview(Overview(map(analyse, measured)))
    elif measured:
        results.by_layer(ByLayer(measured[0]))
