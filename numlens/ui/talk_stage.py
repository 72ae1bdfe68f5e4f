"""One screen at a time, moved by keys or a clicker: what the tour and a talk share."""

from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.figures import style
from numlens.ui.state import State
from numlens.ui.text import chart

_KEYS = f"<script>{Path(__file__).with_name('talk_keys.js').read_text()}</script>"

# The figure takes the height that the rest leaves. On a phone the page scrolls as any other does.
_CSS = """
.stMainBlockContainer { padding-top: 3.75rem; padding-bottom: 0; max-width: none; }
.st-key-nl-stage .nl-finding { font-size: clamp(1.2rem, min(1.9vw, 3.4vh), 2.6rem); line-height: 1.25; }
.st-key-nl-stage [data-testid="stCaptionContainer"], .st-key-nl-stage [data-testid="stCaptionContainer"] p {
  margin-bottom: 0; }
.st-key-nl-top [data-testid="stMarkdownContainer"] { margin-bottom: 0; }
.st-key-nl-top [data-testid="stMarkdownContainer"] p { margin-bottom: 0; }
.st-key-nl-top input { font-size: 1rem !important; }
.nl-place { white-space: nowrap; }
.st-key-nl-figure { min-height: 22rem; }
@media (min-width: 736px) and (min-height: 560px) {
  .st-key-nl-stage { flex: none; height: calc(100vh - var(--nl-around, 4.5rem)); }
  :is(.st-key-nl-body, .st-key-nl-figure), div:has(> :is(.st-key-nl-body, .st-key-nl-figure)) {
    flex: 1 1 0; min-height: 9rem; }
}
"""
_BARE = """
[data-testid="stSidebar"], [data-testid="stHeader"], .st-key-nl-share { display: none; }
.stMainBlockContainer { padding-top: 1.5rem; --nl-around: 2rem; }
.st-key-nl-stage .nl-finding { font-size: clamp(1.3rem, min(2.5vw, 4.4vh), 3.6rem); }
.st-key-nl-stage .st-key-nl-alone .nl-finding {
  font-size: clamp(1.6rem, min(4vw, 7vh), 5rem); padding-top: 20vh; }
.st-key-nl-stage [data-testid="stCaptionContainer"] { font-size: clamp(0.875rem, 1.25vw, 1.5rem); }
.st-key-nl-steering:not(:hover, :has(:focus-visible)) { opacity: 0.65; }
"""


def stage(bare: bool) -> DeltaGenerator:
    """A container as high as the window. A bare one hides the rest of the app."""
    st.html(f"<style>{_CSS}{_BARE * bare}</style>")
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
