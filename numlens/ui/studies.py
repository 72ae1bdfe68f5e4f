"""Choose and share a study, and draw its results on the Behaviour page."""

from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.behaviour.view import PICKS, UNLINKED_EDIT, picked_parts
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

_TABLES = ("pairs", "edit-by-decider", "by-decider", "by-margin", "by-cues", "by-units", "all-columns")


def _open_shared(state: State[Any]) -> None:
    upload = st.session_state[state.key("shared")]
    if upload:
        with guarded():
            state.choose(study=Study.from_bytes(upload.getvalue(), upload.name).keep())


def pick_study(state: State[Any]) -> None:
    """With the sidebar's model, which decides the study that the page opens on."""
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
    link = state.options.onward("Side by side")
    if link:
        row.page_link("pages/versus.py", label="Side by side", query_params=dict(link.query))


def _pick(state: State[Any], name: str) -> None:
    """Write the clicked bin or cell into the link. A click on nothing clears it."""
    points = [point for point in st.session_state[f"chart-{name}"].selection.points if "customdata" in point]
    if points:
        state.choose(**dict(zip(PICKS[name], points[0]["customdata"], strict=False)))
    else:
        state.choose(**dict.fromkeys(PICKS[name]))


def _under_its_sentence(view: View, name: str) -> None:
    chart = view[name]
    assert isinstance(chart, Chart)
    st.markdown(literal(chart.about))
    show(chart)


def _show_edit(view: View) -> None:
    st.subheader("What the edit does", anchor=False)
    if "edit-by-cue" in view:
        _under_its_sentence(view, "edit-by-cue")
    _under_its_sentence(view, "edit-effects")
    if UNLINKED_EDIT in view.parts:
        show(UNLINKED_EDIT)


def _show_replies(study: Study, view: View) -> None:
    st.subheader("What it says in its own words", anchor=False)
    st.markdown(literal(reply_agreement(study).sentence))
    if "reply-accuracy" in view:
        show(view["reply-accuracy"])
    show(view["replies"])


def _show_clickable(state: State[Any], behaviour: Behaviour, view: View) -> None:
    def figure(name: str, title: str, hint: str) -> None:
        st.subheader(title, anchor=False)
        st.caption(hint)
        show(view[name], on_select=partial(_pick, state, name), selection_mode="points")

    def picked_pairs(name: str) -> None:
        show(View(name, picked_parts(behaviour, name, state.options.picked)))

    hint = "The Quantity Margin is the true difference in decades. Click a point or a cell to list its pairs."
    figure("margin-bins", "By how far apart the quantities are", hint)
    picked_pairs("margin-bins")
    left, right = st.columns([1.3, 1], gap="large")
    with left:
        hint = "Each is log₁₀ of first over second. They conflict at the top left and bottom right."
        figure("cue-grid", "By the two cues", hint)
    with right:
        figure("unit-grid", "By the two units", "Hover over a cell for its n and baselines.")
    picked_pairs("cue-grid")
    picked_pairs("unit-grid")


def show_behaviour(state: State[Any], behaviour: Behaviour, view: View) -> None:
    head, _ = view.split()
    show(head)
    if "deciding-cue" in view:
        show(view["deciding-cue"])
    if behaviour.accuracies:
        show(view["accuracies"])
        st.caption(
            "Accuracies by the sign of the margin, with 95% intervals. A cue decides where it outweighs the other, "
            "which points the other way. The last two are baselines that use one cue and no model."
        )
    if "edit-effects" in view:
        _show_edit(view)
    if "replies" in view:
        _show_replies(behaviour.study, view)
    show(View(view.title, skipped_parts("skipped-rows", behaviour.study.about.skipped)))
    if "margin-bins" in view:
        _show_clickable(state, behaviour, view)
    st.subheader("Position bias", anchor=False)
    _under_its_sentence(view, "position-bias")
    with st.expander("Tables"):
        names = [name for name in _TABLES if name in view]
        for tab, name in zip(st.tabs([label(name) for name in names]), names, strict=True):
            with tab:
                show(view[name])
