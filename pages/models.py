"""The Models page: what is downloaded, loaded and prepared, and all saved work."""

import streamlit as st

from numlens.analyses.models.inventory import Inventory
from numlens.analyses.models.page import PRESENTER
from numlens.core.home import public
from numlens.ui import inventory
from numlens.ui.frame import frame
from numlens.ui.models import Served
from numlens.ui.sidebar import choose_model
from numlens.ui.text import show
from numlens.views.view import Finding, Table

with frame(PRESENTER.options) as state:
    st.header("What is on this machine?", anchor=False)
    choose_model(state)
    if not public():
        views = ["models", "saved work"]
        st.segmented_control("View", views, required=True, label_visibility="collapsed", **state.bind("view"))
    found = PRESENTER.compute(state.options, Served())
    view = PRESENTER.view(state.options, found)
    show(view.only(Finding))
    if isinstance(found, Inventory):
        inventory.model_rows(found)
    else:
        inventory.saved_rows(found)
    if found:
        with st.expander("As a table"):
            show(view.only(Table))
