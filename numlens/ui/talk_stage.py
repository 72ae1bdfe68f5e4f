"""One screen at a time, moved by keys or a clicker: what the tour and a talk share."""

from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.ui.state import State
from numlens.ui.text import chart
from numlens.views import style

_KEYS = f"<script>{Path(__file__).with_name('talk_keys.js').read_text()}</script>"
_STAGE_CSS = Path(__file__).with_name("stage.css").read_text()
_PRESENTING_CSS = Path(__file__).with_name("presenting.css").read_text()


def stage(bare: bool) -> DeltaGenerator:
    """A container as high as the window. A bare one hides the rest of the app."""
    css = _STAGE_CSS + _PRESENTING_CSS if bare else _STAGE_CSS
    st.html(f"<style>{css}</style>")
    return st.container(key="nl-stage", gap="xsmall")


def position(state: State[Any], name: str, count: int) -> int:
    """The step or slide in this option, counted from 1. Past either end it is that end."""
    return min(max(int(getattr(state.options, name) or 1), 1), count)


def steering(state: State[Any], name: str, count: int) -> DeltaGenerator:
    """Back and Next, with their keys. Returns their row."""
    at = position(state, name, count)
    row = st.container(horizontal=True, vertical_alignment="center", key="nl-steering")
    row.button("← Back", key="nl-back", on_click=state.choose, kwargs={name: at - 1}, disabled=at == 1)
    row.button("Next →", key="nl-next", on_click=state.choose, kwargs={name: at + 1}, disabled=at == count)
    place = f'<span class="nl-place" data-at="{at}" data-of="{count}">{at} of {count}</span>'
    row.html(place + _KEYS, width="content", unsafe_allow_javascript=True)
    return row


def leave_button(state: State[Any], name: str) -> None:
    """Esc presses it. `name` is the option that is set while presenting."""
    st.button("Leave (Esc)", key="nl-leave", on_click=state.choose, kwargs={name: None}, type="tertiary")


def figure_place() -> DeltaGenerator:
    return st.container(key="nl-figure", height="stretch")


def large_chart(figure: go.Figure, name: str, size: int) -> None:
    chart(figure, name, drawn_as=style.enlarged(figure, size), height="stretch")
