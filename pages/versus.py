"""The Side by side page: two models, or two prompts, on one pair or one study."""

from contextlib import suppress

import streamlit as st

from numlens.comparison.study import STUDIES
from numlens.comparison.versus import StudyVersus, pairs_of
from numlens.errors import NumLensError
from numlens.present.versus import PRESENTER, Lacking
from numlens.store.home import public
from numlens.ui import sweeps, verdict
from numlens.ui.frame import frame
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import pick_saved
from numlens.ui.text import show
from numlens.views.view import Finding, Note, Origin, Table

with frame(PRESENTER.options) as state:
    options = state.options
    st.header("Do two models, or two prompts, agree?", anchor=False)
    views = ["one pair", "one study"]
    st.segmented_control("View", views, required=True, label_visibility="collapsed", **state.bind("versus_view"))
    left, right = (column.container(horizontal=True, vertical_alignment="bottom") for column in st.columns(2))
    choose_model(state, left, "Left model", other_model=options.other_model)
    choose_model(state, right, "Right model", "other_")
    choose_prompt(state, left.popover("Left prompt"))
    choose_prompt(state, right.popover("Right prompt"), "other_")

    loading = st.container()
    if options.versus_view == "one pair":
        with loading:
            for name in dict.fromkeys([options.model, options.other_model]):
                ready_model(name)
        verdict.type_pair(state)
    else:
        chosen = None
        with suppress(NumLensError):  # the page says why, and another can still be picked
            chosen = options.asked_study.name
        pick_saved(state, "pairs_of", "The pairs of", STUDIES.list(), chosen)

    with st.container(), st.spinner("Asking both…"):
        found = PRESENTER.compute(options, Served())
    view = PRESENTER.view(options, found)
    if isinstance(found, StudyVersus):
        show(view.only(Finding, Origin))
        for column, name in zip(st.columns(2, gap="medium"), view.figures, strict=True):
            with column:
                show(view[name])
        show(view.only(Note))
        with st.expander("Tables"):
            show(view.only(Table))
    else:
        show(view)
    if isinstance(found, Lacking) and options.versus_view == "one study" and not public():
        study = options.asked_study.load()
        if model := ready_model(found.side.model):
            sweeps.offer(model, found.side.prompt, pairs_of(study), study.about.n, study.about.title)
