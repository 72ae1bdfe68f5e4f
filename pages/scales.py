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

    if view == "by layer":
        if measurement := inputs.layer_measurement(inputs.choose_scale(thin=True)):
            results.by_layer(ByLayer(measurement))
    else:
        names = inputs.choose_embedder() if view == "one model" else inputs.choose_embedders()
        scales = list(RATINGS.values()) if view == "all scales" else [inputs.choose_scale()]
        with st.container():
            found = [analyse(measurement) for measurement in inputs.measurements(names, scales)]
        if found and view == "one model":
            results.one_model(found[0])
        elif found and view == "ranking":
            results.ranked(Ranking(found))
        elif found:
            results.overview(Overview(found))
