"""The Side by side page: two models or prompts on one pair or one study, and a study along a list of models."""

from contextlib import suppress

import streamlit as st

from numlens.analyses.sweep.study import STUDIES
from numlens.analyses.versus.page import PRESENTER, Lacking
from numlens.analyses.versus.series import Series
from numlens.analyses.versus.study import StudyVersus, pairs_of
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.ui import sweeps, verdict
from numlens.ui.frame import frame
from numlens.ui.models import Served, loaded, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt, offered_models, shown_name
from numlens.ui.state import pick_saved
from numlens.ui.text import show
from numlens.views.view import Finding, Note, Origin, Table

with frame(PRESENTER.options) as state:
    options = state.options
    many = options.view == "many models"
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.header("What changes along these models?" if many else "Do two models, or two prompts, agree?", anchor=False)
    views = ["one pair", "one study", "many models"]
    top.segmented_control("View", views, required=True, label_visibility="collapsed", **state.bind("view"))
    if many:
        row = st.container(horizontal=True, vertical_alignment="bottom")
        names, hint = list(dict.fromkeys(filter(None, options.models))), "Or type NAME@REVISION, or a folder."
        row.multiselect(
            "Models or checkpoints, in order",
            list(dict.fromkeys([*offered_models(), *names])),
            format_func=shown_name,
            accept_new_options=not public(),
            help=None if public() else hint,
            **state.bind("models", names),
        )
        choose_prompt(state, row.popover("Prompt"))
    else:
        left, right = (column.container(horizontal=True, vertical_alignment="bottom") for column in st.columns(2))
        choose_model(state, left, "Left model", other_model=options.other_model)
        choose_model(state, right, "Right model", "other_")
        choose_prompt(state, left.popover("Left prompt"))
        choose_prompt(state, right.popover("Right prompt"), "other_")

    loading = st.container()
    if options.view == "one pair":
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
    if isinstance(found, StudyVersus | Series):
        show(view.only(Finding) if many else view.only(Finding, Origin))
        for column, name in zip(st.columns(2, gap="medium"), view.figures, strict=False):
            with column:
                show(view[name])
        show(view.only(Note, Origin) if many else view.only(Note))
        with st.expander("Tables"):
            show(view.only(Table))
    else:
        show(view)
    if isinstance(found, Lacking) and options.view != "one pair" and not public():
        study = options.asked_study.load()
        if many:
            lacking = [side for side, saved in zip(options.sides, options.studies, strict=True) if not saved]
            sweeps.offer_series(lacking, study, loaded())
        elif model := ready_model(found.side.model):
            sweeps.offer(model, found.side.prompt, pairs_of(study), study.about.n, study.about.title)
