"""Choose and share a study, and draw its results on the Behaviour page."""

from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from numlens.analyses.behaviour.page import PICKS, picked_parts
from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.replies.study import reply_agreement
from numlens.analyses.sweep.own_table import skipped_parts
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.ui.frame import guarded
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, show
from numlens.views.view import Chart, View, label

_TABLES = ("pairs", "by-decider", "by-margin", "by-cues", "by-units", "all-columns")


def _open_shared(state: State[Any]) -> None:
    if upload := st.session_state[state.key("shared")]:
        with guarded():
            state.choose(study=Study.from_bytes(upload.getvalue(), upload.name).keep())


def pick_study(state: State[Any]) -> None:
    """With the sidebar's model, whose largest study is the default."""
    choose_model(state, study=None)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = state.options.saved
    pick_saved(state, "study", "Study", STUDIES.list(), chosen and chosen.name, row)
    with row.popover("Share"):
        if chosen:
            download = chosen.load().to_bytes
            st.download_button("Download this study", download, f"{chosen.name}.parquet", on_click="ignore")
        if not public():
            text = "Open a study that was shared with you"
            st.file_uploader(text, "parquet", key=state.key("shared"), on_change=_open_shared, args=(state,))
    if link := state.options.onward("Side by side"):
        row.page_link("pages/versus.py", label="Side by side", query_params=dict(link.query))


def _pick(state: State[Any], name: str) -> None:
    points = [point for point in st.session_state[f"chart-{name}"].selection.points if "customdata" in point]
    state.choose(**{column: points[0]["customdata"][i] if points else None for i, column in enumerate(PICKS[name])})


def show_behaviour(state: State[Any], found: Behaviour, view: View) -> None:
    def clickable(name: str, title: str, hint: str) -> None:
        st.subheader(title, anchor=False)
        st.caption(hint)
        show(view[name], on_select=partial(_pick, state, name), selection_mode="points")

    def picked(name: str) -> None:
        show(View(name, picked_parts(found, name, state.options.picked)))

    head, _ = view.split()
    show(head)
    if "deciding-cue" in view:
        show(view["deciding-cue"])
    if found.accuracies:
        show(view["accuracies"])
        st.caption(
            "Accuracies by the sign of the margin, with 95% intervals. A cue decides where it outweighs the other, "
            "which points the other way. The last two are baselines that use one cue and no model."
        )
    if "edit-effects" in view:
        st.subheader("What the edit does", anchor=False)
        st.markdown(literal(found.edit_sentence))
        show(view["edit-effects"])
    if "replies" in view:
        st.subheader("What it says in its own words", anchor=False)
        st.markdown(literal(reply_agreement(found.study).sentence))
        if "reply-accuracy" in view:
            show(view["reply-accuracy"])
        show(view["replies"])
    show(View(view.title, skipped_parts("skipped-rows", found.study.about.skipped)))
    if "margin-bins" in view:
        hint = "The Quantity Margin is the true difference in decades. Click a point or a cell to list its pairs."
        clickable("margin-bins", "By how far apart the quantities are", hint)
        picked("margin-bins")
        left, right = st.columns([1.3, 1], gap="large")
        with left:
            hint = "Each is log₁₀ of first over second. They conflict at the top left and bottom right."
            clickable("cue-grid", "By the two cues", hint)
        with right:
            clickable("unit-grid", "By the two units", "Hover over a cell for its n and baselines.")
        picked("cue-grid")
        picked("unit-grid")
    st.subheader("Position bias", anchor=False)
    bias = view["position-bias"]
    assert isinstance(bias, Chart)
    st.markdown(literal(bias.about))
    show(bias)
    with st.expander("Tables"):
        for tab, name in zip(st.tabs([label(name) for name in _TABLES]), _TABLES, strict=True):
            with tab:
                show(view[name])
