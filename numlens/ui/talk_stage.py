"""One screen at a time, moved by keys or a clicker: what the tour and a talk share."""

from collections.abc import Sequence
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


def steering(state: State[Any], name: str, places: Sequence[object], current: object) -> DeltaGenerator:
    """Back and Next, with their keys. They set the option `name` to a neighbour of `current`. Returns their row."""
    index = places.index(current)
    row = st.container(horizontal=True, vertical_alignment="center", key="nl-steering")
    for label, key, onward in (("← Back", "nl-back", index - 1), ("Next →", "nl-next", index + 1)):
        exists = 0 <= onward < len(places)
        choice = {name: places[onward]} if exists else {}
        row.button(label, key=key, on_click=state.choose, kwargs=choice, disabled=not exists)
    number = index + 1
    counter = f'<span class="nl-place" data-at="{number}" data-of="{len(places)}">{number} of {len(places)}</span>'
    row.html(counter + _KEYS, width="content", unsafe_allow_javascript=True)
    return row


def leave_button(state: State[Any], name: str) -> None:
    """Esc presses it. `name` is the option that is set while presenting."""
    st.button("Leave (Esc)", key="nl-leave", on_click=state.choose, kwargs={name: None}, type="tertiary")


def figure_place() -> DeltaGenerator:
    return st.container(key="nl-figure", height="stretch")


def large_chart(figure: go.Figure, name: str, size: int) -> None:
    chart(figure, name, drawn_as=style.enlarged(figure, size), height="stretch")
