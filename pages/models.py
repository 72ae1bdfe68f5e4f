"""The Models page: what is downloaded, loaded and prepared, and all saved work."""

import streamlit as st

from numlens.analyses.models.inventory import Inventory
from numlens.analyses.models.page import PRESENTER
from numlens.core.home import public
from numlens.core.store import Saved
from numlens.ui import inventory, layout
from numlens.ui.frame import frame
from numlens.ui.models import Served
from numlens.ui.sidebar import choose_model
from numlens.ui.text import literal, show
from numlens.views.view import Finding, Table

with frame(PRESENTER.options) as state:
    st.header("What is on this machine?", anchor=False)
    choose_model(state)
    row = st.container(horizontal=True, vertical_alignment="center")
    if not public():
        bound = state.bind("view", open=None, kind=None)
        row.segmented_control("View", ["models", "saved work"], required=True, label_visibility="collapsed", **bound)
    if state.options.open:
        row.button("← All saved work", on_click=state.choose, kwargs={"open": None, "kind": None}, type="tertiary")

    result = PRESENTER.compute(state.options, Served())
    view = PRESENTER.view(state.options, result)
    if isinstance(result, Saved):
        row.caption(literal(f"{result.store.kind} · {result.label}"))
        layout.draw(view, {})
    else:
        show(view.only(Finding))
        if isinstance(result, Inventory):
            inventory.model_rows(result)
        else:
            inventory.saved_rows(result)
        if result:
            with st.expander("As a table"):
                show(view.only(Table))
