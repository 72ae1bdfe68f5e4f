"""What every page starts with."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import streamlit as st

from numlens.errors import Busy, explain
from numlens.figures import style
from numlens.present.options import Options, PromptOptions, served_model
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

_COLOURS = f":root {{ --nl-first: {style.FIRST}; --nl-second: {style.SECOND}; }}"
_CSS = f"<style>{_COLOURS}{Path(__file__).with_name('page.css').read_text()}</style>"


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
def page(title: str, options: Options | None = None) -> Iterator[None]:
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
                    onward = options and options.onward(label)
                    st.page_link(path, label=label, query_params=dict(onward.query) if onward else carried)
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
    with page(kind.page, state.options):
        for fault in state.faults:
            st.toast(literal(f"{fault} The page shows its default."), duration="infinite")
        yield state
