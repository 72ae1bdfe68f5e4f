"""What every page starts with."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import streamlit as st

from numlens.errors import Busy, explain
from numlens.figures import style
from numlens.present.options import PromptOptions, served_model
from numlens.present.presenter import Chosen
from numlens.store.home import public
from numlens.ui import share, talk_keeping
from numlens.ui.state import State, current_link
from numlens.ui.text import collecting, literal, problem
from numlens.views.links import NAVIGATION
from numlens.views.view import View

#: Where the session keeps what its page showed last.
VIEW = "nl-view"

#: Where it keeps an event that is set once the page's script has ended.
DRAWN = "nl-drawn"

#: Choices that go along to the next page, whether they were made here or came with a link.
_CARRIED = ("a", "b", "study", *PromptOptions.model_fields)

_CSS = f"""<style>
.stMainBlockContainer {{ padding-top: 2.5rem; max-width: 1400px; }}
@media (min-width: 736px) {{ .stMainBlockContainer {{ padding-inline: 2.5rem; }} }}
@media (max-height: 800px), (max-width: 520px) {{
  .stMainBlockContainer [data-testid="stHeading"] h2 {{ font-size: 1.7rem; padding: 1.1rem 0 0.9rem; }}
  .stMainBlockContainer [data-testid="stHeading"] h3 {{ font-size: 1.3rem; padding: 0.3rem 0 0.9rem; }}
  .stMainBlockContainer [data-testid="stAlertContainer"] {{ padding-block: 0.5rem; }}
}}
@media (max-width: 520px) {{ div.nl-finding {{ font-size: 1.2rem; }} }}
[data-testid="stCaptionContainer"] {{ opacity: 0.8; }}
.nl-finding {{ font-size: 1.45rem; font-weight: 600; line-height: 1.35; overflow-wrap: anywhere; }}
[data-testid="stMarkdownContainer"]:has(> .nl-finding) {{ margin-bottom: 0; }}
.st-key-a input, [class*="st-key-"][class*="-a "] input {{ border-left: 5px solid {style.FIRST}; font-size: 1.2rem; }}
.st-key-b input, [class*="st-key-"][class*="-b "] input {{ border-left: 5px solid {style.SECOND}; font-size: 1.2rem; }}
[data-testid="stMetricValue"] {{ font-size: 1.4rem; }}
@media (max-width: 520px) {{
  .st-key-neurons [data-testid="stHorizontalBlock"] {{ border-bottom: 1px solid #8884; }}
  .st-key-neurons [data-testid="stHorizontalBlock"] > :nth-child(3) {{ display: none; }}
}}
[data-testid="stSidebarHeader"] {{ height: 0; margin: 0; position: relative; top: 1.75rem; z-index: 1; }}
[data-testid="stSidebarUserContent"] {{ padding-bottom: 2rem; }}
.st-key-nl-navigation h2 {{ padding: 1rem 0 0.5rem; }}
.st-key-nl-navigation :is([data-testid="stCaptionContainer"], [data-testid="stMarkdownContainer"], p) {{ margin: 0; }}
.st-key-nl-navigation [data-testid="stCaptionContainer"] p {{ font-size: 0.75rem; margin-top: 0.3rem; }}
.st-key-nl-navigation [data-testid="stElementContainer"]:has(.stPageLink) {{ margin: 0; flex: 0 0 auto; width: 50%; }}
.st-key-nl-navigation a {{ margin: 0; padding-right: 0; }}
div:has(> .st-key-nl-share) {{ position: absolute; }}
.st-key-nl-share {{ position: fixed; top: 0.6rem; right: 3.75rem; width: auto; z-index: 999990; }}
[data-testid="stStatusWidget"] {{ margin-right: 9.5rem; }}
/* Nothing moves while the model works: on two cores, drawing Streamlit's animations slows a pass by half. */
[data-testid="stStatusWidgetRunningIcon"] {{ display: none; }}
[data-testid="stSpinnerIcon"], [data-testid="stSkeleton"] {{ animation: none !important; }}
[data-stale], [data-stale] *, [data-testid="stExpander"] *, [data-testid="stStatusWidget"] * {{
  transition: none !important;
}}
</style>"""


def talk_owner() -> str | None:
    """Whose talk this session sees: a visitor's own, or (None) that of the machine's user."""
    return talk_keeping.visitor() if public() else None


def linked(key: str) -> dict[str, Any]:
    """Arguments that keep a widget's value in the page's link, and while the widget is out of view."""
    return {"key": key, "bind": "query-params", "persist_state": "session"}


@contextmanager
def guarded() -> Iterator[None]:
    """Show a failure as one message, and go on with the rest of the page."""
    try:
        yield
    except Exception as error:
        problem(explain(error))
        if isinstance(error, Busy):  # Enter on an unchanged field would do nothing
            st.button("Try again", key=f"again-{uuid4()}")


def _report_unused(link: dict[str, str]) -> None:
    """Streamlit silently drops a link's value that its widget does not offer. It also drops a default."""
    for key in link.keys() & st.session_state.keys() - st.query_params.keys():
        value = st.session_state[key]
        spellings = {str(value).lower(), f"{value:g}" if isinstance(value, float) else ""}
        if link[key].lower() not in spellings:
            message = f"This link's {key}={link[key][:40]} is not on offer, so the page shows its default."
            st.toast(literal(message), duration="infinite")


@contextmanager
def page(title: str) -> Iterator[None]:
    st.set_page_config(page_title=f"{title} · NumLens", layout="wide", initial_sidebar_state=260)
    st.html(_CSS)
    link = st.query_params.to_dict()
    # Named, since a link with other choices and no model means another one.
    carried = {"model": served_model(current_link(title))[0]} | {key: link[key] for key in _CARRIED if key in link}
    first_run = not st.session_state
    with st.sidebar.container(key="nl-navigation", gap=None):
        st.markdown("## NumLens", anchors=False)
        for group, pages in NAVIGATION.items():
            st.caption(group)
            with st.container(horizontal=True, gap=None):
                for label, path in pages.items():
                    st.page_link(path, label=label, query_params=carried)
    bar = st.container(key="nl-share", horizontal=True)
    view = View(title)
    st.session_state[DRAWN] = drawn = threading.Event()
    try:
        with collecting(view), guarded():
            yield
    finally:
        drawn.set()
    view.link = current_link(title).choosing(model=carried["model"])
    st.session_state[VIEW] = view
    with bar:
        share.bar(view, owner := talk_owner())
    if owner:
        talk_keeping.remember(owner)
    if first_run:
        _report_unused(link)


@contextmanager
def frame(kind: type[Chosen]) -> Iterator[State[Chosen]]:
    """Navigation, then the page, then Pin and Export for all that it drew. A failure inside is one message."""
    state = State(kind)
    with page(kind.page):
        for fault in state.faults:
            st.toast(literal(f"{fault} The page shows its default."), duration="infinite")
        yield state
